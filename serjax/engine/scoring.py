"""Applying a fitted learner to any number of clips."""

import jax
import numpy as np
from jaxtyping import PyTree

from serjax.learners.contract import Learner
from serjax.programs import compiled

_CLIPS_A_BLOCK = 128


@jax.jit
def _predict(learner: Learner, state: PyTree, x: jax.Array) -> jax.Array:
    return learner.predict(state, x)


class Scorer:
    """Holds the state on a device, and scores clips in blocks, so that two compiled shapes serve every input."""

    def __init__(self, learner: Learner, state: PyTree) -> None:
        placed: tuple[Learner, PyTree] = jax.device_put((learner, state)) if learner.traceable else (learner, state)
        self._learner, self._state = placed
        self._programs: dict[tuple[object, ...], jax.stages.Compiled] = {}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if not self._learner.traceable:
            return np.asarray(self._learner.predict(self._state, x))
        size = 1 if len(x) == 1 else _CLIPS_A_BLOCK
        blocks = (x[start : start + size] for start in range(0, max(len(x), 1), size))
        scores = [self._scores(np.pad(b, ((0, size - len(b)), (0, 0)))) for b in blocks]
        return np.concatenate(scores)[: len(x)]

    def _scores(self, block: np.ndarray) -> jax.Array:
        arguments, shape = (self._learner, self._state, block), (block.shape, block.dtype)
        if shape not in self._programs:
            self._programs[shape] = compiled(_predict, arguments, list(jax.device_put(0).devices()))
        return self._programs[shape](*arguments)
