"""Linear learners."""

from typing import Any, ClassVar

from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.models.svm import SVMInfo, SVMState, fit_svm, svm_scores
from serjax.core.resampling.weights import inverse_frequency_weights, upsampling_weights
from serjax.learners.contract import Learner, static


class LinearSVM(Learner):
    """The class-balanced linear SVM. The defaults are those of the first paper's stacker.

    Attributes:
        c: The complexity constant.
        unit_range: Scale features to a range of 1 on the training clips, as Weka does.
        upsample: Weight every class up to the largest, as copying clips would, rather than to a mean weight of 1.
    """

    random: ClassVar[bool] = False

    c: Any = 1.0
    unit_range: bool = static(False)
    upsample: bool = static(False)

    @property
    def needs_scaling(self) -> bool:  # type: ignore[override]
        return not self.unit_range

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[SVMState, SVMInfo]:
        weights = (upsampling_weights if self.upsample else inverse_frequency_weights)(data.counts)
        return fit_svm(data, weights, self.c, unit_range=self.unit_range)

    def predict(self, state: SVMState, x: Array) -> Array:
        return svm_scores(state, x)
