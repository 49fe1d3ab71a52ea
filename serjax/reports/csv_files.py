"""CSV in which users' text stays text when a spreadsheet opens it."""

import pandas as pd

from serjax.corpora.cells import as_text
from serjax.files import PathLike, atomic_path


def csv_text(table: pd.DataFrame, float_format: str | None = None) -> str:
    safe = table.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell).rename(columns=as_text)
    return safe.to_csv(index=False, lineterminator="\n", float_format=float_format)


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    with atomic_path(path) as partial:
        partial.write_text(csv_text(table), encoding="utf-8")
