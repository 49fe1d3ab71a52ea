"""The first paper's systems: single networks, the balanced ensemble, and stacking."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from serjax.core.arrays import Flag
from serjax.core.data import Data
from serjax.core.models.ensemble import (
    EnsembleInfo,
    fit_ensemble,
    member_log_probs,
    out_of_fold_representation,
    representation,
)
from serjax.core.models.mlp import Params, Training, mlp_log_probs, train_mlp
from serjax.core.resampling.oversampling import smote, smote_count
from serjax.core.resampling.subsets import GROUPINGS, Grouping, member_count, subsample, subset_mass
from serjax.core.resampling.weights import inverse_frequency_weights
from serjax.core.scoring.fusion import fuse_avg
from serjax.errors import InputError
from serjax.learners.contract import UNPLANNED, Learner, Wrapper, static
from serjax.learners.linear import LinearSVM

MEMBERS_ALLOWED = 256


class MLP(Learner):
    """One network. With neither option it is the paper's baseline.

    Attributes:
        weighted: Weight the loss by inverse class frequency.
        subsampled: Train on one balanced subset.
    """

    log_probabilities: ClassVar[bool] = True

    training: Training = Training()
    weighted: Flag = False
    subsampled: Flag = False

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Params, dict[str, Array]]:
        mass, (subset_key, training_key) = data.mass, jax.random.split(key)
        if self.subsampled is not False:
            mass = jnp.where(self.subsampled, subset_mass(data, subsample(subset_key, data)), mass)
        mass = mass * jnp.where(self.weighted, inverse_frequency_weights(mass.sum(axis=0)), 1)
        return train_mlp(training_key, data.x, mass, self.training), {}

    def predict(self, state: Params, x: Array) -> Array:
        return mlp_log_probs(state, x)


class SmoteMLP(Learner):
    """One network on data that SMOTE has balanced. `capacity` is the planned room for synthetic clips."""

    log_probabilities: ClassVar[bool] = True

    training: Training = Training()
    neighbours: int = static(5)
    capacity: int | None = static(None)

    def plan(self, data: Data) -> Self:
        # A whole multiple of the rows, so that folds nearly always share a program.
        return self.replace(capacity=len(data.x) * max(1, -(-int(smote_count(data.counts)) // len(data.x))))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Params, dict[str, Array]]:
        if self.capacity is None:
            raise ValueError(UNPLANNED)
        smote_key, training_key = jax.random.split(key)
        filled = smote(smote_key, data, self.capacity, self.neighbours)
        return train_mlp(training_key, filled.x, subset_mass(filled, filled.mask), self.training), {}

    def predict(self, state: Params, x: Array) -> Array:
        return mlp_log_probs(state, x)


class Ensemble(Learner):
    """The balanced ensemble. Its probabilities assume equally likely classes: see `shift_prior`.

    Attributes:
        members: How many networks. If None, `plan` chooses by `member_count`.
        grouping: `random`, `k-means` or `k-means-b`.
        fusion: A rule such as `fuse_avg`, from the members' log-probabilities to the ensemble's.
    """

    log_probabilities: ClassVar[bool] = True
    has_members: ClassVar[bool] = True

    training: Training = Training()
    members: int | None = static(None)
    grouping: str | Grouping = "random"
    fusion: Callable[[Array], Array] = static(fuse_avg)

    def __post_init__(self) -> None:
        if self.members is not None and not 1 <= self.members <= MEMBERS_ALLOWED:
            raise InputError(f"members is {self.members:,}, but it must be from 1 to {MEMBERS_ALLOWED:,}")
        # As two flags, the grouping can be traced.
        if isinstance(self.grouping, str):
            if self.grouping not in GROUPINGS:
                raise InputError(f"the grouping is {self.grouping!r}, but it must be one of {', '.join(GROUPINGS)}")
            object.__setattr__(self, "grouping", GROUPINGS[self.grouping])

    def plan(self, data: Data) -> Self:
        return self.replace(members=self.members or member_count(data.counts))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Params, EnsembleInfo]:
        if self.members is None:
            raise ValueError(UNPLANNED)
        return fit_ensemble(key, data, self.members, self.grouping, self.training)

    def predict(self, state: Params, x: Array) -> Array:
        return self.fusion(member_log_probs(state, x))


def stacker_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """Apart from the members' keys, which are those of an `Ensemble` with the same seed."""
    return jax.random.fold_in(key, MEMBERS_ALLOWED + 1)


class StackedState(NamedTuple):
    members: Params
    stacker: Any


class Stacked(Wrapper):
    """A second learner on the ensemble's concatenated outputs (Shih et al., section 3.4).

    Attributes:
        learner: The stacker.
        folds: With 0 the stacker learns from in-sample outputs, as in the paper. Otherwise it learns from the
            outputs of ensembles that did not see the clip's speaker, in this many folds.
    """

    random: ClassVar[bool] = True
    needs_scaling: ClassVar[bool] = True
    plan_reads_labels: ClassVar[bool] = True
    has_members: ClassVar[bool] = True
    regresses: ClassVar[bool] = False

    learner: Learner = LinearSVM()
    ensemble: Ensemble = Ensemble()
    folds: int = static(0)

    def plan(self, data: Data) -> Self:
        speakers = len(np.unique(np.asarray(data.speakers)[np.asarray(data.mask)]))
        if self.folds and min(speakers, self.folds) < 2:
            raise InputError("out-of-fold stacking needs at least two training speakers and two folds")
        ensemble = self.ensemble.plan(data)
        outputs = np.broadcast_to(np.float32(np.nan), (len(data.x), (ensemble.members or 0) * data.classes))
        return super().plan(data._replace(x=outputs)).replace(ensemble=ensemble, folds=min(self.folds, speakers))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[StackedState, dict[str, Any]]:
        members, ensemble_info = self.ensemble.fit(key, data)
        first = self.ensemble
        if self.folds and first.members:
            x = out_of_fold_representation(key, data, first.members, self.folds, first.grouping, first.training)
        else:
            x = representation(members, data.x)
        stacker, stacker_info = self.learner.fit(stacker_key(key), data._replace(x=x))
        return StackedState(members, stacker), {"ensemble": ensemble_info, "stacker": stacker_info}

    def predict(self, state: StackedState, x: Array) -> Array:
        return self.learner.predict(state.stacker, representation(state.members, x))
