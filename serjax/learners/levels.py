"""Any classifier that gives probabilities, as a regressor."""

from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from serjax.core.arrays import matmul
from serjax.core.data import Data, set_aside
from serjax.core.models.ratings import Spread, mean_where, rating_levels, spread_of, stretch
from serjax.errors import InputError
from serjax.learners.contract import UNPLANNED, Learner, Wrapper, static


class LevelState(NamedTuple):
    """For one rating. Its z-score is `probabilities @ worths`."""

    learner: PyTree
    worths: Array


class LevelRegressor(Wrapper):
    """For each rating, a classifier of its `rating_levels`, whose answer is the expected level.

    A classifier that balances its classes thus balances the rating's range. Answers are centred on the training
    ratings' mean, and stretched to their deviation by a further fit that holds out every fourth speaker.

    Attributes:
        learner: A classifier with probabilities.
        levels: How many.
        planned: The learner as `plan` fits it to each rating.
    """

    log_probabilities: ClassVar[bool] = False
    plan_reads_labels: ClassVar[bool] = True
    votes_by_confidence: ClassVar[bool] = True
    regresses: ClassVar[bool] = True

    learner: Learner
    levels: int = static(5)
    planned: tuple[Learner, ...] = ()

    def plan(self, data: Data) -> Self:
        if not self.learner.log_probabilities or self.levels < 2:
            raise InputError(f"{self.describe()} needs two levels or more, and a classifier that gives probabilities")
        by_rating = (self._as_classes(data, ratings, data.mask)[1] for ratings in data.targets.T)
        return self.replace(planned=tuple(map(self.learner.plan, by_rating)))

    def _as_classes(self, data: Data, ratings: Array, mask: Array) -> tuple[Array, Data]:
        levels, targets = jax.jit(rating_levels, static_argnums=1)(ratings, self.levels, mask)
        return levels, data._replace(targets=targets, mask=targets.any(axis=1))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[tuple[list[LevelState], Spread], list[Any]]:
        if not self.planned:
            raise ValueError(UNPLANNED)
        spread = spread_of(data)
        fits = [self._fit_one(key, data, *own) for own in zip(self.planned, data.targets.T, spread.deviation)]
        return ([state for state, _ in fits], spread), [info for _, info in fits]

    def _fit_one(
        self, key: PRNGKeyArray, data: Data, learner: Learner, ratings: Array, deviation: Array
    ) -> tuple[LevelState, Any]:
        rated = data.mask & ~jnp.isnan(ratings)
        home = rated if data.foreign is None else rated & ~data.foreign
        held_out = set_aside(data.speakers, home)

        def fit_on(mask: Array) -> tuple[LevelState, Any, Array]:
            levels, classes = self._as_classes(data, ratings, mask)
            state, info = learner.fit(key, classes)
            worths = levels / jnp.where(deviation > 0, deviation, 1)
            answers = matmul(jnp.exp(learner.predict(state, jnp.where(rated[:, None], data.x, 0))), worths)
            centre = mean_where(answers, mask & home)
            return LevelState(state, worths - centre), info, answers - centre

        masks = jnp.stack([rated & ~held_out, rated])
        if learner.traceable:  # Mapped, so that the fit is compiled once.
            both = jax.lax.map(fit_on, masks)
            inner, whole = (jax.tree.map(lambda leaf, at=at: leaf[at], both) for at in range(2))
        else:
            inner, whole = map(fit_on, masks)
        state, info, _ = whole
        return state._replace(worths=state.worths * stretch(inner[2], held_out)), info

    def predict(self, state: tuple[list[LevelState], Spread], x: Array) -> Array:
        by_rating, spread = state
        z = [matmul(jnp.exp(one.predict(own.learner, x)), own.worths) for one, own in zip(self.planned, by_rating)]
        return spread.restored(jnp.stack(z, axis=-1))
