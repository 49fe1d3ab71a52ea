"""Confidence intervals and paired tests for UA, from the jackknife over test speakers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

if TYPE_CHECKING:
    from serjax.studies.results import Cell

FEWEST_SPEAKERS = 5
# Folds train on each other, so a chance likeness between two raises the figure twice, once in each direction. That
# adds the share of a hit's variance that is linear in the scores, at most 2 / pi for Gaussian ones.
_SHARED_TRAINING = 1 + 2 / np.pi
_ZERO = 1e-9


class Estimate(NamedTuple):
    """A UA or a difference of UAs in percent, with its standard error (NaN if unknown) and degrees of freedom."""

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


def speaker_counts(speakers: np.ndarray, cell: "Cell") -> tuple[np.ndarray, np.ndarray]:
    """Hits, averaged over seeds, and clips, for each speaker number and class."""
    shape = (speakers.max() + 1, cell.scores.shape[-1])
    slots = speakers * shape[1] + cell.truth
    hits = np.bincount(slots, (cell.predicted == cell.truth).mean(axis=0), shape[0] * shape[1])
    return hits.reshape(shape), np.bincount(slots, minlength=shape[0] * shape[1]).reshape(shape)


class _Spread(NamedTuple):
    """One cell's UA, and how each speaker of its corpus moves it. The squares of `influence` sum to its variance."""

    ua: float
    influence: np.ndarray
    freedom: float
    carriers: np.ndarray
    speakers: int
    corpus: str
    folds: frozenset[str]


def _spread(cell: "Cell", speakers: np.ndarray, count: int, corpus: str, folds: frozenset[str]) -> _Spread:
    hits, totals = (np.pad(part, ((0, count - len(part)), (0, 0))) for part in speaker_counts(speakers, cell))
    carriers, tested = np.count_nonzero(totals, axis=0), totals.any(axis=1)
    hits, totals = hits[:, carriers > 0], totals[:, carriers > 0]
    recall, clips = hits.sum(axis=0) / totals.sum(axis=0), totals.sum(axis=0)
    # Leaving a speaker out moves each recall by this. The factor makes it unbiased for a class of few speakers.
    influence = (hits - recall * totals) / np.sqrt(clips * np.maximum(clips - totals, 1))
    # Speakers who carry a rare class count for more, which leaves fewer degrees of freedom (Satterthwaite).
    share = (totals / clips**2).sum(axis=1)
    freedom = share.sum() ** 2 / (share**2).sum() - 1
    return _Spread(
        100 * recall.mean(), 100 * influence.mean(axis=1), freedom, carriers, int(tested.sum()), corpus, folds
    )


class Resamples:
    """The cells' UAs with each test speaker left out in turn, by which any weighted sum of them gets its error."""

    def __init__(self, clips: pd.DataFrame, cells: Sequence["Cell"]) -> None:
        corpora, folds = clips["corpus"].to_numpy(str), clips["fold"].to_numpy(str)
        speakers = clips.groupby(["corpus", "speaker"]).ngroup().to_numpy()
        self._spreads = [
            _spread(cell, speakers[cell.rows], speakers.max() + 1, corpora[cell.rows[0]], frozenset(folds[cell.rows]))
            for cell in cells
        ]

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
        """The estimate of a weighted sum of the cells' UAs. Each test corpus adds a variance of its own."""
        used = [(weight, spread) for weight, spread in zip(weights, self._spreads) if weight]
        value = float(sum(weight * spread.ua for weight, spread in used))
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
            variance *= _SHARED_TRAINING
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
