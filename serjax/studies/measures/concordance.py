"""Ratings are judged by the concordance correlation coefficient or, where the units differ, by Pearson's r."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from serjax.core.scoring.agreement import Moments
from serjax.corpora.ratings import Units
from serjax.studies.layout import Chart
from serjax.studies.measures.contract import Jackknife, Measure

if TYPE_CHECKING:
    from serjax.studies.results import Cell, Keys, Results

# Of the ratings' variance. Below it, what sums leave of a constant is rounding.
_ROUNDING = 1e-12


def _terms(cell: "Cell") -> np.ndarray:
    """What is summed over clips to give the moments, as `(6, seeds, clips)`."""
    centre = cell.truth.mean(dtype=float)
    t, a = np.broadcast_arrays(cell.truth.astype(float) - centre, cell.scores[..., 0].astype(float) - centre)
    return np.stack([np.ones_like(t), t, a, t * t, a * a, t * a])


@jax.jit
def _correlations(moments: Moments) -> tuple[jax.Array, jax.Array]:
    return moments.ccc, moments.pearson


def _figures(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Sums make leaving out each speaker cheap, where the core's functions would go over all clips again."""
    t, a, tt, aa, ta = sums[1:] / np.maximum(sums[0], 1)
    variances = [np.where(v > _ROUNDING * (tt + aa), v, 0) for v in (tt - t * t, aa - a * a)]
    with jax.enable_x64():
        ccc, pearson = _correlations(Moments(a - t, *variances, ta - t * a))  # type: ignore[call-arg,arg-type]
    return {"ccc": np.asarray(ccc), "pearson": np.asarray(pearson), "rmse": np.sqrt((tt + aa - 2 * ta).clip(0))}


class Concordance(Measure):
    columns, headings, in_own_units = ("ccc", "pearson", "rmse"), ("CCC", "r", "RMSE"), ("rmse",)
    digits, bounds, axis = 3, (-1, 1), "CCC"
    meaning = "concordance correlation coefficients (CCC)"
    # As for recall, but a correlation is wholly linear in the answers.
    shared_training = 2.0

    def figures(self, cell: "Cell") -> np.ndarray:
        found = _figures(_terms(cell).sum(axis=-1))
        return np.array([found[name] for name in self.columns])

    def jackknife(self, cell: "Cell", speakers: np.ndarray, count: int) -> Jackknife:
        sums = np.apply_along_axis(lambda term: np.bincount(speakers, term, count), -1, _terms(cell))
        whole, clips = sums.sum(axis=-1, keepdims=True), np.bincount(speakers, minlength=count)
        *without, value = _figures(np.concatenate([whole - sums, whole], axis=-1))[self.name].mean(axis=0)
        return Jackknife(value, (value - np.array(without)) * np.sqrt(1 - clips / clips.sum()), clips[:, None])

    def chance(self, outputs: int) -> float:
        return 0

    def too_few(self, classes: Sequence[str], speakers: Mapping[int, int], needed: int) -> str:
        return f"a rating needs {needed}, but one has {speakers[0]}"

    def truth_columns(self, classes: Sequence[str], cells: Sequence["Cell"]) -> dict[str, Any]:
        return {"truth": np.concatenate([np.tile(cell.truth, len(cell.scores)) for cell in cells], dtype=np.float32)}

    def score_columns(self, classes: Sequence[str]) -> list[str]:
        return list(classes)

    def read_truth(self, column: pd.Series, classes: Sequence[str]) -> np.ndarray:
        if not np.isfinite(truth := column.cat.categories.to_numpy(float)[column.cat.codes].astype(np.float32)).all():
            raise ValueError("a truth is not a number")
        return truth

    def error_charts(self, results: "Results", shown: Mapping[str, list["Keys"]]) -> list[Chart]:
        points = {}
        for name, parts in shown.items():
            if cells := [results.cells[keys] for keys in parts if keys in results.cells]:
                points[name] = np.hstack([np.stack([cell.truth, cell.scores[0, :, 0]]) for cell in cells])
        caption = "Answers against ratings, with the mean answer for each tenth of the ratings"
        return [Chart("answers", caption, "scatter", {"x": "rating", "y": "answer", "series": points})]


class Correlation(Concordance):
    """For answers that are in other units than the ratings."""

    columns, headings, in_own_units = ("pearson",), ("r",), ()  # type: ignore[assignment]
    blank = ("ccc", "ccc_low", "ccc_high", "rmse")
    axis, meaning = "Pearson's r", "Pearson's correlation coefficients (r)"


def across_scales(corpus: str, trained: Mapping[str, Units], tested: Mapping[str, Units]) -> tuple[str, list[str]]:
    """The measure that must take the place of the target's own, if any, and notes on scales that were not stated."""
    unstated = [name for name in tested if name in trained and not (tested[name].scale and trained[name].scale)]
    unlike = [name for name in unstated if not tested[name].is_like(trained[name])]
    notes = [
        f"CCC and RMSE are withheld, as the scales seem to differ: {name} runs from {tested[name].low:g} to "
        f"{tested[name].high:g} in {corpus}, and from {trained[name].low:g} to {trained[name].high:g} in training. "
        "State each corpus's with --scale."
        if name in unlike
        else f"{corpus}'s {name} is taken to have the scale of training. If it has another, state both with --scale."
        for name in unstated
    ]
    return "pearson" * bool(unlike), notes
