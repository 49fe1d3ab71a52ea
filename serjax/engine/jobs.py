"""What the engine is asked to do, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PyTree

from serjax.core.data import Data
from serjax.errors import InputError
from serjax.learners.contract import Learner


@dataclass(frozen=True, eq=False)
class Task:
    """Fit on the unmasked rows of `data`, then score the rows `test`, given as indices or as a mask.

    Tasks may share one `data.x` at no cost.
    """

    data: Data
    test: np.ndarray

    def __post_init__(self) -> None:
        test, clips = np.asarray(self.test), len(self.data.x)
        if test.dtype == bool and test.shape == (clips,):
            test = np.flatnonzero(test)
        if test.ndim != 1 or (test.size and (test.dtype.kind not in "iu" or test.min() < 0 or test.max() >= clips)):
            raise InputError(f"a task's test rows must be a mask of its {clips:,} clips, or indices below that")
        object.__setattr__(self, "test", test.astype(np.int32))

    @cached_property
    def present(self) -> np.ndarray:
        """The columns of the targets that the training clips use."""
        return np.flatnonzero(self._mass.any(axis=0))

    @property
    def _mass(self) -> np.ndarray:
        return np.where(np.asarray(self.data.mask, bool)[:, None], np.asarray(self.data.targets, np.float32), 0)

    @cached_property
    def blinded(self) -> Data:
        """What a learner gets: no trace of a test label, not even a column for a class that only test clips have."""
        mask, speakers = np.asarray(self.data.mask, bool), np.asarray(self.data.speakers, np.int32)
        return self.data._replace(targets=self._mass[:, self.present], mask=mask, speakers=speakers)

    def with_every_class(self, scores: np.ndarray, log_probabilities: bool) -> np.ndarray:
        """Scores of the classes that are `present`, among those of the others, which can never win."""
        if len(self.present) == self.data.classes:
            return scores
        lowest = -np.inf if log_probabilities else scores.min(axis=-1, keepdims=True) - 1
        whole = np.full((*scores.shape[:-1], self.data.classes), lowest, scores.dtype)
        whole[..., self.present] = scores
        return whole


class Job(NamedTuple):
    """One fit of a learner on a task, for `run`."""

    learner: Learner
    task: Task
    seed: int = 0


class Outcome(NamedTuple):
    """What a job gave.

    Attributes:
        scores: Those of the task's test rows.
        info: The fit's diagnostics, under names such as `stacker/converged`.
        learner: The learner as it was planned, if states were kept.
        state: What `learner.predict` takes. Its scores are of the classes `task.present`.
        memory: The bytes that the job's compiled program needed, with the others in it.
    """

    scores: Any
    info: dict[str, np.ndarray]
    learner: Learner | None = None
    state: PyTree = None
    memory: int = 0

    @property
    def converged(self) -> bool:
        return all(value.all() for name, value in self.info.items() if name.endswith("converged"))
