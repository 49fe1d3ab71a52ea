"""Tables and charts as data, before any format is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from serjax.studies.results import Keys, Results

ABOVE, BELOW = "\N{UPWARDS ARROW}", "\N{DOWNWARDS ARROW}"
DIFFERENCE_COLUMNS = ("UA", "95% interval", "p (Holm)")


@dataclass(frozen=True)
class Table:
    """Cells as text. A row of one cell is a heading. `groups` are labels over runs of columns, with their widths."""

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    groups: Sequence[tuple[str, int]] = field(default_factory=tuple)
    text_columns: int = 1
    footer: str = ""


class Chart(NamedTuple):
    """What to draw. `name` is the stem of its files.

    The kind `bars` takes `{"labels": [...], "series": {name: values}, "unit": text}`, and `curves` takes
    `{"x": text, "y": text, "series": {name: the values of each seed, for x = 1, 2, ...}}`.
    """

    name: str
    caption: str
    kind: str
    data: Any


class Figures:
    """The rows of a results table as text, by their keys."""

    def __init__(self, results: "Results") -> None:
        self.rows = {tuple(row[: len(results.key_names)]): row for row in results.table.itertuples(index=False)}

    def short(self, keys: "Keys") -> str:
        """UA alone."""
        return f"{self.rows[keys].ua:.1f}" if keys in self.rows and self.rows[keys].seeds else "-"

    def others(self, keys: "Keys") -> list[str]:
        """WA and macro F1."""
        row = self.rows[keys]
        return [f"{figure:.1f}" if row.seeds else "-" for figure in (row.wa, row.macro_f1)]

    def full(self, keys: "Keys", mark: str = "") -> str:
        """UA with any mark, its spread over seeds and its interval."""
        if keys not in self.rows:
            return "-"
        row = self.rows[keys]
        if not row.seeds:
            return "withheld"
        seeds = f" ±{row.ua_sd:.1f}" if row.seeds > 1 else ""
        return f"{row.ua:.1f}{mark}{seeds}" + ("" if pd.isna(row.ua_low) else f" [{row.ua_low:.1f}, {row.ua_high:.1f}]")


def difference_cells(pair: Any) -> list[str]:
    """A row of `compare`, under `DIFFERENCE_COLUMNS`."""
    interval = "-" if pd.isna(pair.low) else f"[{pair.low:+z.1f}, {pair.high:+z.1f}]"
    p = "-" if pd.isna(pair.p_holm) else "<0.001" if pair.p_holm < 0.001 else f"{pair.p_holm:.3f}"
    return ["-" if pd.isna(pair.difference) else f"{pair.difference:+z.1f}", interval, p + " *"[pair.p_holm < 0.05]]
