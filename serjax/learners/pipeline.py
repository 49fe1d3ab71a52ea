"""Normalisers followed by a learner, which together are a learner again."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from serjax.core.data import Data
from serjax.errors import InputError
from serjax.learners.contract import Learner, Normalizer, Wrapper
from serjax.learners.normalizers import ZScore


class PipelineState(NamedTuple):
    normalizers: tuple[PyTree, ...]
    learner: PyTree


class Pipeline(Wrapper):
    """Normalisers in turn, and then a learner. `run` normalises once for all the jobs that can share the result.

    >>> from serjax import CSHE, MLP, ZScore
    >>> Pipeline([CSHE(), ZScore()], MLP()).describe()
    'MLP after CSHE and ZScore'
    """

    normalizers: Sequence[Normalizer]
    learner: Learner

    def __post_init__(self) -> None:
        normalizers, learner = tuple(self.normalizers), self.learner
        if isinstance(learner, Pipeline):
            normalizers, learner = (*normalizers, *learner.normalizers), learner.learner
        object.__setattr__(self, "normalizers", normalizers)
        object.__setattr__(self, "learner", learner)

    @property
    def needs_scaling(self) -> bool:  # type: ignore[override]
        return self.learner.needs_scaling and not any(step.scales for step in self.normalizers)

    @property
    def by_speaker(self) -> bool:
        """Whether it normalises each speaker, which erases the label where speakers keep to one class."""
        return any(step.within == "speaker" for step in self.normalizers)

    def normalize(self, data: Data) -> tuple[tuple[PyTree, ...], Data]:
        """Each normaliser's state from the unmasked clips, and the data with all its rows normalised."""
        states = []
        for step in self.normalizers:
            states.append(step.fit(data))
            data = data._replace(x=step.apply(states[-1], data.x, _groups(step, data)))
        return tuple(states), data

    def plan(self, data: Data) -> Self:
        return super().plan(self.normalize(data)[1])

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PipelineState, PyTree]:
        states, data = self.normalize(data)
        state, info = self.learner.fit(key, data)
        return PipelineState(states, state), info

    def predict(self, state: PipelineState, x: Array, speakers: Any = None) -> Any:
        """Scores. `speakers` is needed if a normaliser works within each. All clips count as one corpus."""
        if speakers is None and self.by_speaker:
            raise InputError(f"{self.describe()} needs to know the speakers, so it cannot stand inside another learner")
        for step, fitted in zip(self.normalizers, state.normalizers):
            x = step.apply(fitted, x, speakers if step.within == "speaker" else np.zeros(len(x), np.int32))
        return self.learner.predict(state.learner, x)

    def as_regressor(self) -> Self:
        return self.replace(learner=self.learner.as_regressor())

    def describe(self) -> str:
        steps = " and ".join(type(step).__name__ for step in self.normalizers)
        return self.learner.describe() + f" after {steps}" * bool(steps)


def _groups(step: Normalizer, data: Data) -> Array:
    """A speaker's degraded copies are normalised apart, as a test speaker's clips under one condition are."""
    if step.within == "corpus":
        return 0 * data.speakers if data.corpora is None else data.corpora
    return data.speakers if data.copies is None else data.speakers * (data.copies.max() + 1) + data.copies


def scaled(learner: Learner, normalizers: Sequence[Normalizer] = ()) -> Pipeline:
    """The learner after these normalisers and its own, and after a z-score if it still needs one."""
    pipeline = Pipeline(normalizers, learner)
    return pipeline.replace(normalizers=(*pipeline.normalizers, ZScore())) if pipeline.needs_scaling else pipeline


class Standardized(Wrapper):
    """A learner behind a z-score that is fitted on its training clips, within the compiled program."""

    needs_scaling: ClassVar[bool] = False

    learner: Learner

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PipelineState, PyTree]:
        return Pipeline([ZScore()], self.learner).fit(key, data)

    def predict(self, state: PipelineState, x: Array) -> Any:
        return Pipeline([ZScore()], self.learner).predict(state, x)

    def as_regressor(self) -> Self:
        return self.replace(learner=self.learner.as_regressor())
