"""Kernel ridge as a learner."""

from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.models.ridge import MOST_CLIPS_EXACT, RidgeInfo, RidgeLayout, RidgeState, fit_ridge, ridge_scores
from serjax.learners.contract import UNPLANNED, Learner, static


class KernelRidge(Learner):
    """Class-balanced ridge regression with a Gaussian kernel.

    Attributes:
        penalties: Candidates for the ridge penalty.
        gamma: The kernel is `exp(-gamma * mean squared difference)` on z-scores, whose tails are drawn in.
        relevance: Each feature is weighted by its Fisher ratio to this power.
        emphasis: A further weight for each feature.
        shrinkage: How strongly calibration is held to a plain temperature. See `fit_ridge`.
        calibrated: Choose the penalty and calibrate the probabilities on held-out training speakers.
        most_exact: Past this many training clips, models of at most half as many are averaged.
    """

    needs_scaling: ClassVar[bool] = False

    penalties: Any = (0.1, 0.3, 1.0)
    gamma: Any = 0.2
    relevance: Any = 0.4
    emphasis: Any = 1.0
    shrinkage: Any = 40.0
    calibrated: bool = static(True)
    most_exact: int = static(MOST_CLIPS_EXACT)
    layout: RidgeLayout | None = static(None)

    @property
    def log_probabilities(self) -> bool:  # type: ignore[override]
        return self.calibrated

    @property
    def random(self) -> bool:  # type: ignore[override]
        """Only the dealing of clips among several parts is, which takes a plan to tell."""
        return self.layout is None or self.layout.parts > 1

    def plan(self, data: Data) -> Self:
        mask = np.asarray(data.mask)
        home = mask if data.foreign is None else mask & ~np.asarray(data.foreign)
        speakers = len(np.unique(np.asarray(data.speakers)[home])) * self.calibrated
        layout = RidgeLayout.plan(int(mask.sum()), len(mask), speakers, self.most_exact)
        if data.foreign is not None:  # Only the corpus's own clips validate, so their number says how many folds must.
            own = RidgeLayout.plan(int(home.sum()), int((~np.asarray(data.foreign)).sum()), speakers)
            layout = layout._replace(folds=own.folds, rounds=own.rounds)
        return self.replace(layout=layout)

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[RidgeState, RidgeInfo]:
        if self.layout is None:
            raise ValueError(UNPLANNED)
        settings = self.penalties, self.gamma, self.relevance, self.emphasis, self.shrinkage
        return fit_ridge(key if self.random else jax.random.key(0), data, self.layout, *settings)

    def predict(self, state: RidgeState, x: Array) -> Array:
        scores = ridge_scores(state, x)
        return jax.nn.log_softmax(scores) if self.calibrated else scores
