"""Linear learners."""

from typing import Any, ClassVar, Self

import jax
from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.models.svm import SVMInfo, SVMState, fit_svm, suits_coordinates, svm_scores
from serjax.core.resampling.weights import inverse_frequency_weights, upsampling_weights
from serjax.learners.contract import Learner, static


class LinearSVM(Learner):
    """The class-balanced linear SVM. The defaults are those of the first paper's stacker.

    Attributes:
        c: The complexity constant.
        unit_range: Scale features to a range of 1 on the training clips, as Weka does.
        upsample: Weight every class up to the largest, as copying clips would, rather than to a mean weight of 1.
        pair_clips: Room for the clips of two classes, which `plan` sets.
    """

    random: ClassVar[bool] = False

    c: Any = 1.0
    unit_range: bool = static(False)
    upsample: bool = static(False)
    pair_clips: int | None = static(None)

    @property
    def needs_scaling(self) -> bool:  # type: ignore[override]
        return not self.unit_range

    def plan(self, data: Data) -> Self:
        two_largest = sum(sorted(data.counts.tolist())[-2:])
        # Rounded up to a quarter of a power of two, so that folds share a program.
        step, (rows, features) = max(2 ** (two_largest.bit_length() - 3), 16), data.x.shape
        room = min(step * -(-two_largest // step), rows)
        # Coordinate descent needs no room, so one program then serves every training set.
        is_shared = jax.default_backend() == "cpu" and all(suits_coordinates(n, features) for n in (room, rows))
        return self.replace(pair_clips=None if is_shared else room)

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[SVMState, SVMInfo]:
        weights = (upsampling_weights if self.upsample else inverse_frequency_weights)(data.counts)
        return fit_svm(data, weights, self.c, unit_range=self.unit_range, pair_clips=self.pair_clips)

    def predict(self, state: SVMState, x: Array) -> Array:
        return svm_scores(state, x)
