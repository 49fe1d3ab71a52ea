"""Tables and charts as data, before any format is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from serjax.studies.measures.contract import Measure
    from serjax.studies.results import Keys, Results

ABOVE, BELOW = "\N{UPWARDS ARROW}", "\N{DOWNWARDS ARROW}"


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
        self.measure, records = results.measure, results.table.to_dict("records")
        self.rows = {tuple(row[key] for key in results.key_names): row for row in records}

    def short(self, keys: "Keys") -> str:
        """The main figure alone."""
        return self.measure.text(self.rows[keys][self.measure.name]) if keys in self.rows else "-"

    def others(self, keys: "Keys") -> list[str]:
        """The figures that are shown beside it, such as WA and macro F1."""
        return [self.measure.text(self.rows[keys][name]) for name in self.measure.columns[1:]]

    def full(self, keys: "Keys", mark: str = "") -> str:
        """The main figure with any mark, its spread over seeds and its interval."""
        if keys not in self.rows:
            return "-"
        row, measure = self.rows[keys], self.measure
        if not row["seeds"]:
            return "withheld"
        spread, low, high = (row[f"{measure.name}_{part}"] for part in ("sd", "low", "high"))
        seeds = f" ±{measure.text(spread)}" if row["seeds"] > 1 else ""
        return f"{self.short(keys)}{mark}{seeds} {measure.interval(low, high)}".rstrip()


def difference_columns(measure: "Measure") -> list[str]:
    return ["", measure.heading, "95% interval", "p (Holm)"]


def difference_cells(pair: Any, measure: "Measure") -> list[str]:
    """A row of `compare`, under `difference_columns`."""
    p = "-" if pd.isna(pair.p_holm) else "<0.001" if pair.p_holm < 0.001 else f"{pair.p_holm:.3f}"
    interval = measure.interval(pair.low, pair.high, "+") or "-"
    return [measure.text(pair.difference, "+"), interval, p + " *"[pair.p_holm < 0.05]]
