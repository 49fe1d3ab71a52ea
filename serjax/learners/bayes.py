"""Naive Bayes as a learner."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.models.naive_bayes import NaiveBayesState, fit_naive_bayes, naive_bayes_log_probs
from serjax.core.normalization.sorting import count_distinct
from serjax.core.resampling.weights import upsampling_weights
from serjax.learners.contract import Learner, static


class NaiveBayes(Learner):
    """Weka's naive Bayes, with every class weighted up to the largest.

    Attributes:
        weka_arithmetic: Reproduce the rounding and underflow of Weka's products.
        distinct: Each feature's number of distinct training values. `plan` counts them, as the host sorts faster.
    """

    log_probabilities: ClassVar[bool] = True
    random: ClassVar[bool] = False
    needs_scaling: ClassVar[bool] = False
    plan_reads_labels: ClassVar[bool] = False

    weka_arithmetic: bool = static(True)
    distinct: Any = None

    def plan(self, data: Data) -> Self:
        x, mask = np.asarray(data.x), np.asarray(data.mask)
        return self.replace(distinct=None if np.isnan(x[mask.argmax()]).any() else count_distinct(x, mask))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[NaiveBayesState, dict[str, Array]]:
        return fit_naive_bayes(data, upsampling_weights(jnp.asarray(data.mass).sum(axis=0)), self.distinct), {}

    def predict(self, state: NaiveBayesState, x: Array) -> Array:
        return naive_bayes_log_probs(state, x, self.weka_arithmetic)
