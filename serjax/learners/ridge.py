"""Kernel ridge as a classifier and as a regressor."""

from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from serjax.core.data import Data
from serjax.core.models.ridge import RidgeInfo, fit_ridge, ridge_scores
from serjax.core.models.ridge_folds import MOST_CLIPS_EXACT, RidgeLayout
from serjax.core.models.ridge_regression import fit_ridge_regression, ridge_ratings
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
        rank: If not 0, the kernel is expanded to second order, with so many directions in its squared term. The model
            then keeps no training clip, and always averages models of at most half of `most_exact` clips.
    """

    needs_scaling: ClassVar[bool] = False

    penalties: Any = (0.1, 0.3, 1.0)
    gamma: Any = 0.2
    relevance: Any = 0.4
    emphasis: Any = 1.0
    shrinkage: Any = 40.0
    calibrated: bool = static(True)
    most_exact: int = static(MOST_CLIPS_EXACT)
    rank: int = static(0)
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
        layout = RidgeLayout.plan(int(mask.sum()), len(mask), speakers, self.most_exact, self.rank)
        if data.foreign is not None:  # Only the corpus's own clips validate, so their number says how many folds must.
            own = RidgeLayout.plan(int(home.sum()), int((~np.asarray(data.foreign)).sum()), speakers)
            layout = layout._replace(folds=own.folds, rounds=own.rounds)
        return self.replace(layout=layout)

    def _arguments(self, key: PRNGKeyArray, data: Data) -> tuple[PRNGKeyArray, Data, RidgeLayout, Any, Any, Any, Any]:
        if self.layout is None:
            raise ValueError(UNPLANNED)
        key = key if self.random else jax.random.key(0)
        return key, data, self.layout, self.penalties, self.gamma, self.relevance, self.emphasis

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, RidgeInfo]:
        return fit_ridge(*self._arguments(key, data), self.shrinkage)

    def predict(self, state: PyTree, x: Array) -> Array:
        scores = ridge_scores(state, x)
        return jax.nn.log_softmax(scores) if self.calibrated else scores

    def as_regressor(self) -> "RidgeRegressor":
        """With the settings that were changed from their defaults. It is always stretched."""
        names = ("penalties", "gamma", "relevance", "emphasis", "most_exact", "rank")
        settings = {name: getattr(self, name) for name in names}
        return RidgeRegressor(**{name: own for name, own in settings.items() if own is not getattr(KernelRidge, name)})


class RidgeRegressor(KernelRidge):
    """`KernelRidge` for ratings, with its settings. See `fit_ridge_regression`.

    With `calibrated=False` its answers are not stretched, which gives a lower RMSE and a lower CCC.
    """

    log_probabilities: ClassVar[bool] = False  # type: ignore[assignment]
    regresses: ClassVar[bool] = True

    penalties: Any = (0.025, 0.1, 0.4, 1.6, 6.4)
    gamma: Any = 0.5
    relevance: Any = 0.55

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, RidgeInfo]:
        return fit_ridge_regression(*self._arguments(key, data))

    def predict(self, state: PyTree, x: Array) -> Array:
        return ridge_ratings(state, x)

    def as_regressor(self) -> Self:
        return self
