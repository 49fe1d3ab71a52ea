"""Confidence intervals and paired tests, from the jackknife over test speakers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from serjax.studies.measures.catalogue import MEASURES
from serjax.studies.measures.contract import Jackknife, Measure

if TYPE_CHECKING:
    from serjax.studies.results import Cell

FEWEST_SPEAKERS = 5
_ZERO = 1e-9


class Estimate(NamedTuple):
    """A figure or a difference of figures, with its standard error (NaN if unknown) and degrees of freedom."""

    value: float
    error: float
    freedom: float
    speakers: int

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Student interval."""
        margin = stdtrit(self.freedom, 0.975) * self.error
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float:
        """For the two-sided test that the value is zero."""
        return 1.0 if self.error < _ZERO else float(2 * stdtr(self.freedom, -abs(self.value) / self.error))


class _Spread(NamedTuple):
    """One cell's jackknife, with the number of speakers who carry each of its strata."""

    value: float
    influence: np.ndarray
    freedom: float
    carriers: np.ndarray
    speakers: int
    corpus: str
    folds: frozenset[str]


def _spread(found: Jackknife, corpus: str, folds: frozenset[str]) -> _Spread:
    # Speakers who carry a rare class count for more, which leaves fewer degrees of freedom (Satterthwaite).
    share = (found.clips / found.clips.sum(axis=0).clip(1) ** 2).sum(axis=1)
    freedom, carriers = share.sum() ** 2 / (share**2).sum() - 1, np.count_nonzero(found.clips, axis=0)
    return _Spread(found.value, found.influence, freedom, carriers, int(found.clips.any(axis=1).sum()), corpus, folds)


class Resamples:
    """The cells' figures with each test speaker left out in turn, by which any weighted sum of them gets its error."""

    def __init__(self, clips: pd.DataFrame, cells: Sequence["Cell"], measure: Measure = MEASURES["ua"]) -> None:
        corpora, folds = clips["corpus"].to_numpy(str), clips["fold"].to_numpy(str)
        speakers = clips.groupby(["corpus", "speaker"]).ngroup().to_numpy()
        found = (measure.jackknife(cell, speakers[cell.rows], speakers.max() + 1) for cell in cells)
        self._measure = measure
        self._spreads = [_spread(own, corpora[c.rows[0]], frozenset(folds[c.rows])) for own, c in zip(found, cells)]

    def thin_classes(self) -> dict[str, dict[int, int]]:
        """For each corpus, or for groups within it, the tested classes that too few speakers have, and how many do."""
        thin: dict[str, dict[int, int]] = {}
        rare = [np.flatnonzero((one.carriers > 0) & (one.carriers < FEWEST_SPEAKERS)).tolist() for one in self._spreads]
        has_intervals = {spread.corpus for spread, labels in zip(self._spreads, rare) if not labels}
        for spread, labels in zip(self._spreads, rare):
            place = "some groups of " * (spread.corpus in has_intervals) + spread.corpus
            for label in labels:
                thin.setdefault(place, {})[label] = int(spread.carriers[label])
        return thin

    def estimate(self, weights: np.ndarray) -> Estimate:
        """The estimate of a weighted sum of the cells' figures. Each test corpus adds a variance of its own."""
        used = [(weight, spread) for weight, spread in zip(weights, self._spreads) if weight]
        value = float(sum(weight * spread.value for weight, spread in used))
        variances, freedoms, speakers = [], [], 0
        for corpus in dict.fromkeys(spread.corpus for _, spread in used):
            own = [(weight, spread) for weight, spread in used if spread.corpus == corpus]
            variances.append(np.square(sum(weight * spread.influence for weight, spread in own)).sum())
            freedoms.append(max(min(spread.freedom for _, spread in own), 1))
            speakers += max(spread.speakers for _, spread in own)
        carriers = [spread.carriers[spread.carriers > 0] for _, spread in used]
        variance = sum(variances)
        # Speakers who all score alike show no spread. That is proof only that two systems do not differ.
        if min(map(min, carriers), default=0) < FEWEST_SPEAKERS or (variance < _ZERO < abs(value)):
            return Estimate(value, np.nan, 1.0, speakers)
        if len(frozenset().union(*(spread.folds for _, spread in used))) > 1:
            variance *= self._measure.shared_training
        parts = np.array(variances) + _ZERO**2
        return Estimate(
            value, float(np.sqrt(variance)), float(parts.sum() ** 2 / (parts**2 / freedoms).sum()), speakers
        )


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction for testing several differences at once. A NaN is not a test.

    >>> holm(np.array([0.01, 0.04, 0.03]))
    array([0.03, 0.06, 0.06])
    """
    order, tests = np.argsort(p_values), np.isfinite(p_values).sum()
    corrected = np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * (tests - np.arange(len(p_values))))
    return np.minimum(corrected, 1)
