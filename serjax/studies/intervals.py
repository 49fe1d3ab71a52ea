"""Confidence intervals and paired tests for UA, from the bootstrap over speakers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from serjax.core.bootstrap import bootstrap_ua
from serjax.core.metrics import mean_recall

FEW_SPEAKERS = 20
DRAWS = 2000


class Estimate(NamedTuple):
    """A UA or a difference of UAs in percent, with its standard error and degrees of freedom."""

    value: float
    error: float
    freedom: float
    speakers: int

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Student interval. With few speakers, the bootstrap's own percentiles are too narrow."""
        margin = stdtrit(self.freedom, 0.975) * self.error
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float:
        """For the two-sided test that the value is zero."""
        if self.error < 1e-4:
            return 1.0 if abs(self.value) < 1e-4 else 0.0
        return float(2 * stdtr(self.freedom, -abs(self.value) / self.error))


def speaker_counts(speakers: np.ndarray, cell: Any) -> tuple[np.ndarray, np.ndarray]:
    """Hits, averaged over seeds, and clips, for each speaker number and class."""
    shape = (speakers.max() + 1, cell.scores.shape[-1])
    slots = speakers * shape[1] + cell.truth
    hits = np.bincount(slots, (cell.predicted == cell.truth).mean(axis=0), shape[0] * shape[1])
    return hits.reshape(shape), np.bincount(slots, minlength=shape[0] * shape[1]).reshape(shape)


class Resamples:
    """Each cell's UA on shared resamples of its test speakers. Each test corpus is resampled on its own."""

    def __init__(self, clips: pd.DataFrame, cells: Sequence[Any]) -> None:
        self.values, self.draws = np.zeros(len(cells)), np.zeros((DRAWS, len(cells)))
        self.corpus_of = clips["corpus"].to_numpy(str)[[cell.rows[0] for cell in cells]]
        self.speaker_counts: dict[str, int] = {}
        groups: dict[tuple[bytes, bytes], list[int]] = {}
        for at, cell in enumerate(cells):
            groups.setdefault((cell.rows.tobytes(), cell.truth.tobytes()), []).append(at)
        for group in groups.values():
            corpus = str(self.corpus_of[group[0]])
            speakers = pd.factorize(clips["speaker"].iloc[cells[group[0]].rows], sort=True)[0]
            hits, totals = np.array([speaker_counts(speakers, cells[at]) for at in group]).swapaxes(0, 1)
            self.speaker_counts.setdefault(corpus, totals.shape[1])
            key = jax.random.key(list(self.speaker_counts).index(corpus))
            self.values[group] = 100 * mean_recall(hits.sum(axis=1), totals.sum(axis=1))
            self.draws[:, group] = 100 * np.asarray(bootstrap_ua(key, hits, totals[0], DRAWS), float)

    def estimate(self, weights: np.ndarray) -> Estimate:
        """The estimate of a weighted sum of the cells' UAs. One test speaker gives an error of NaN."""
        variances, counts = [], []
        for corpus, count in self.speaker_counts.items():
            used = (self.corpus_of == corpus) & (weights != 0)
            if used.any():
                # Resampling n speakers understates the variance by (n - 1) / n.
                variances.append(
                    (self.draws[:, used] @ weights[used]).var() * count / (count - 1) if count > 1 else np.nan
                )
                counts.append(count)
        parts = np.array(variances) + 1e-18
        # Welch and Satterthwaite's degrees of freedom for a sum over corpora.
        freedom = parts.sum() ** 2 / (parts**2 / np.maximum(np.array(counts) - 1, 1)).sum() if counts else 1.0
        return Estimate(float(self.values @ weights), float(np.sqrt(parts.sum())), float(freedom), sum(counts))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction for testing several differences at once. A NaN is not a test.

    >>> holm(np.array([0.01, 0.04, 0.03]))
    array([0.03, 0.06, 0.06])
    """
    order, tests = np.argsort(p_values), np.isfinite(p_values).sum()
    corrected = np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * (tests - np.arange(len(p_values))))
    return np.minimum(corrected, 1)
