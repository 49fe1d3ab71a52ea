"""What results, intervals, tables and files need to know of a figure."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from serjax.studies.layout import Chart, Table

if TYPE_CHECKING:
    from serjax.studies.results import Cell, Keys, Results


class Jackknife(NamedTuple):
    """A cell's figure, and how each speaker moves it. The squares of `influence` sum to its variance.

    `clips` counts each speaker's clips in each stratum, such as a class, that the figure weights equally.
    """

    value: float
    influence: np.ndarray
    clips: np.ndarray


class Measure:
    """A main figure, which gets intervals and tests, and the figures shown beside it.

    Attributes:
        columns: Their names in `results.csv`, the main one first.
        headings: Their names in tables.
        in_own_units: Those that cannot be averaged over corpora.
        blank: Further columns that a reader expects, which stay empty.
        digits: After the point.
        bounds: Of the main figure.
        axis: Its label in a chart.
        meaning: What it is, for the legend.
        shared_training: The factor on its variance where folds train on each other.
    """

    columns: tuple[str, ...]
    headings: tuple[str, ...]
    in_own_units: tuple[str, ...] = ()
    blank: tuple[str, ...] = ()
    digits: int
    bounds: tuple[float, float]
    axis: str
    meaning: str
    shared_training: float

    @property
    def name(self) -> str:
        return self.columns[0]

    @property
    def heading(self) -> str:
        return self.headings[0]

    def text(self, figure: float | None, sign: str = "") -> str:
        return "-" if pd.isna(figure) else f"{figure:{sign}z.{self.digits}f}"

    def interval(self, low: float | None, high: float | None, sign: str = "") -> str:
        return "" if pd.isna(low) else f"[{self.text(low, sign)}, {self.text(high, sign)}]"

    def figures(self, cell: "Cell") -> np.ndarray:
        """Each of `columns` for each seed."""
        raise NotImplementedError

    def jackknife(self, cell: "Cell", speakers: np.ndarray, count: int) -> Jackknife:
        """`speakers` numbers the speaker of each of the cell's clips, below `count`."""
        raise NotImplementedError

    def chance(self, outputs: int) -> float:
        raise NotImplementedError

    def too_few(self, classes: Sequence[str], speakers: Mapping[int, int], needed: int) -> str:
        """Why there is no interval, from the number of speakers in each thin stratum."""
        raise NotImplementedError

    def are_alike(self, first: "Cell", second: "Cell") -> bool:
        """Whether the figures of two groups of clips are of the same thing."""
        return True

    def truth_columns(self, classes: Sequence[str], cells: Sequence["Cell"]) -> dict[str, Any]:
        """Those of `predictions.csv` that come before the scores, as arrays or categoricals, by cell, seed and clip."""
        raise NotImplementedError

    def score_columns(self, classes: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def read_truth(self, column: pd.Series, classes: Sequence[str]) -> np.ndarray:
        """From a categorical column of text. Raises ValueError if a cell is not valid."""
        raise NotImplementedError

    def detail_tables(self, results: "Results", cells: Mapping[str, "Cell"]) -> list[Table]:
        return []

    def balance_charts(self, results: "Results", shown: Mapping[str, list["Keys"]]) -> list[Chart]:
        return []

    def error_charts(self, results: "Results", shown: Mapping[str, list["Keys"]]) -> list[Chart]:
        """For systems of one or more cells each, of which the first is the default."""
        raise NotImplementedError
