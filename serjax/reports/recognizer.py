"""A recogniser and its answers as the command line prints them."""

import math
from pathlib import Path

import pandas as pd

from serjax.models.model import Recognizer
from serjax.reports.csv_files import csv_text
from serjax.reports.text import format_table, paragraph
from serjax.studies.layout import Table


def format_model(model: Recognizer, path: str) -> str:
    about = model.about
    corpora = ", ".join(f"{c['name']} ({c['clips']:,} clips, {c['speakers']} speakers)" for c in about["trained_on"])
    summary = (
        f"{path}: {about['recipe']}, on {len(model.columns):,} features ({Path(model.features).name}). "
        "It was trained on "
        f"{'the votes of ' * about['soft_labels']}{corpora}{' and degraded copies' * bool(about.get('copies'))}"
        f"{', which is synthetic' * about['synthetic']}, and "
        f"{model.describe()}. Run serjax evaluate for its accuracy."
    )
    return "\n".join([paragraph(summary), *(paragraph(note, "- ") for note in about["notes"])])


def format_predictions(model: Recognizer, table: pd.DataFrame, as_csv: bool) -> str:
    """Every answer as CSV, or the gist for a person to read."""
    if as_csv:
        return csv_text(table, "%.7g")
    columns = {"file": table.iloc[:, 0].tolist(), **model.in_brief(table)}
    if list(table.columns[-2:]) == ["start", "end"]:
        columns |= {name: [f"{time:.1f}" for time in table.iloc[:, at]] for name, at in (("start", -2), ("end", -1))}
    title, rows = "Pipe this output to get every answer in full, as CSV.", list(zip(*columns.values()))
    text_columns = 1 + ("label" in columns)
    return format_table(Table("predictions", title, list(columns), rows, text_columns=text_columns), math.inf) + "\n"
