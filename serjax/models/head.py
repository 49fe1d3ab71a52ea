"""One mode of a model: a fitted pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import PyTree

from serjax.engine.scoring import Scorer
from serjax.learners.contract import Normalizer
from serjax.learners.pipeline import Pipeline, PipelineState

# A forest gives a class that no tree chose a probability of exactly zero.
_LOWEST_SCORE = -1e30


@dataclass(frozen=True, eq=False)
class Head:
    """`scale` times the pipeline's scores are logits. It is 1 where those are log-probabilities already."""

    pipeline: Pipeline
    state: PipelineState
    scale: float = 1.0

    @cached_property
    def _grouped(self) -> int:
        """How many normalisers there are up to the last that needs other clips."""
        return max((at for at, step in enumerate(self.pipeline.normalizers, 1) if step.within), default=0)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.pipeline.learner, self.state.learner)

    def equalised(self, x: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """Features after the normalisers that need other clips. All count as one corpus."""
        return self._through(slice(self._grouped), x, speakers)

    def enrolled(self, x: np.ndarray, enrolment: np.ndarray) -> np.ndarray:
        """The same, where each clip by itself joins these others of its speaker."""
        for step, state in zip(self.pipeline.normalizers[: self._grouped], self.state.normalizers):
            x = step.apply_enrolled(state, x, enrolment) if step.within else _applied(step, state, x)
            enrolment = _applied(step, state, enrolment)
        return x

    def scores(self, x: np.ndarray) -> np.ndarray:
        """The learner's own, for features that are `equalised` or `enrolled` already."""
        return self._scorer(self._through(slice(self._grouped, None), x, np.zeros(len(x), np.int32)))

    @property
    def gives_probabilities(self) -> bool:
        return not self.pipeline.regresses

    def answers(self, x: np.ndarray, among: Sequence[int] | None = None) -> np.ndarray:
        """Probabilities among these outputs, or ratings, for features that are `equalised` or `enrolled` already."""
        scores = self.scores(x) if among is None else self.scores(x)[:, among]
        if not self.gives_probabilities:
            return scores
        scores = np.maximum(scores, _LOWEST_SCORE)
        odds = np.exp(self.scale * (scores - scores.max(axis=1, keepdims=True)))
        return odds / odds.sum(axis=1, keepdims=True)

    def _through(self, steps: slice, x: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        for step, state in zip(self.pipeline.normalizers[steps], self.state.normalizers[steps]):
            x = _applied(step, state, x, speakers if step.within == "speaker" else None)
        return x


def _applied(step: Normalizer, state: PyTree, x: np.ndarray, speakers: np.ndarray | None = None) -> np.ndarray:
    return np.asarray(step.apply(state, x, np.zeros(len(x), np.int32) if speakers is None else speakers), np.float32)
