"""A recogniser and its answers as the command line prints them."""

import math
from pathlib import Path

import pandas as pd

from serjax.errors import listing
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
        f"tells {len(model.classes)} classes: {listing(model.classes, 30)}. Run serjax evaluate for its accuracy."
    )
    return "\n".join([paragraph(summary), *(paragraph(note, "- ") for note in about["notes"])])


def format_predictions(table: pd.DataFrame, as_csv: bool) -> str:
    """All probabilities as CSV, or each clip's label and its probability for a person to read."""
    if as_csv:
        return csv_text(table, "%.7g")
    timed = list(table.columns[-2:]) == ["start", "end"]
    rows = [
        [file, label, f"{max(rest[: -2 if timed else None]):.2f}", *(f"{time:.1f}" for time in rest[-2:] * timed)]
        for file, label, *rest in table.itertuples(index=False)
    ]
    columns = ["file", "label", "probability", *["start", "end"] * timed]
    return (
        format_table(
            Table("predictions", "Pipe this output to get every probability as CSV.", columns, rows, text_columns=2),
            math.inf,
        )
        + "\n"
    )
