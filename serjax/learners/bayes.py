"""Naive Bayes as a learner."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.models.naive_bayes import NaiveBayesState, fit_naive_bayes, naive_bayes_log_probs
from serjax.core.resampling.weights import upsampling_weights
from serjax.learners.contract import Learner, static
from serjax.runtime import usable_cores

_COLUMNS_AT_ONCE = 32


def _distinct(columns: np.ndarray) -> np.ndarray:
    columns.sort()
    return 1 + np.count_nonzero(columns[:, 1:] != columns[:, :-1], axis=1)


class NaiveBayes(Learner):
    """Weka's naive Bayes, with every class weighted up to the largest.

    Attributes:
        weka_arithmetic: Reproduce the rounding and underflow of Weka's products.
        distinct: Each feature's number of distinct training values. `plan` counts them, for all targets at once.
    """

    log_probabilities: ClassVar[bool] = True
    random: ClassVar[bool] = False
    needs_scaling: ClassVar[bool] = False
    plan_reads_labels: ClassVar[bool] = False

    weka_arithmetic: bool = static(True)
    distinct: Any = None

    def plan(self, data: Data) -> Self:
        x, rows = np.asarray(data.x), np.flatnonzero(data.mask)
        if np.isnan(x[rows[0]]).any():
            return self
        with ThreadPoolExecutor(usable_cores()) as pool:
            blocks = np.array_split(x, -(-x.shape[1] // _COLUMNS_AT_ONCE), axis=1)
            counts = pool.map(lambda block: _distinct(np.ascontiguousarray(block[rows].T)), blocks)
            return self.replace(distinct=np.concatenate(list(counts)))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[NaiveBayesState, dict[str, Array]]:
        return fit_naive_bayes(data, upsampling_weights(data.mass.sum(axis=0)), self.distinct), {}

    def predict(self, state: NaiveBayesState, x: Array) -> Array:
        return naive_bayes_log_probs(state, x, self.weka_arithmetic)
