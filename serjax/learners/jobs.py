"""What the runner is asked to do, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from serjax.core.data import Data
from serjax.learners.contract import Learner


@dataclass(frozen=True, eq=False)
class Task:
    """Fit on the unmasked rows of `data`, then score its rows `test`. Tasks may share one `data.x` at no cost."""

    data: Data
    test: np.ndarray

    @cached_property
    def present(self) -> np.ndarray:
        """The classes that have training clips."""
        return np.flatnonzero(np.asarray(self.data.mass).sum(axis=0) > 0)

    @cached_property
    def blinded(self) -> Data:
        """What a learner gets: no trace of a test label, not even a column for a class that only test clips have."""
        x, _, mask, speakers, corpora = self.data
        targets = np.asarray(self.data.mass, np.float32)[:, self.present]
        return Data(x, targets, np.asarray(mask, bool), np.asarray(speakers, np.int32), corpora)


class Job(NamedTuple):
    """One fit of a learner on a task, for `run`."""

    learner: Learner
    task: Task
    seed: int = 0


class Outcome(NamedTuple):
    """The scores of a task's test rows, and the fit's diagnostics under names such as `stacker/converged`."""

    scores: Any
    info: dict[str, np.ndarray]

    @property
    def converged(self) -> bool:
        return all(value.all() for name, value in self.info.items() if name.endswith("converged"))
