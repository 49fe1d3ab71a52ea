"""What a learner and a normaliser must provide. Every study, vote and recogniser takes any that does."""

from typing import Any, ClassVar, Self

from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from serjax.core.data import Data

UNPLANNED = "call learner.plan(data) outside jit first: some of its sizes depend on the data"


def static(default: Any) -> Any:
    """A setting that shapes the program. Other settings are traced, so one program serves all their values."""
    return struct.field(pytree_node=False, default=default)


class Learner(struct.PyTreeNode):
    """A classifier's settings. A subclass is a frozen dataclass and a pytree.

    Masked rows must change nothing, and a class without clips must keep its column of scores.

    Attributes:
        traceable: Whether `fit` and `predict` work under `jit` and `vmap`. If not, they get NumPy arrays.
        log_probabilities: Whether the scores are log-probabilities. If not, only their order means something.
        random: Whether `fit` uses its key. If not, one fit serves every seed.
        plan_reads_labels: If not, one plan serves every labelling of the same clips.
    """

    traceable: ClassVar[bool] = True
    log_probabilities: ClassVar[bool] = False
    random: ClassVar[bool] = True
    plan_reads_labels: ClassVar[bool] = True

    def plan(self, data: Data) -> Self:
        """This learner with whatever must be worked out on the host, such as sizes that depend on the labels."""
        return self

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Any, Any]:
        """The fitted state, and diagnostics. If these have a `converged` that is false, studies say so."""
        raise NotImplementedError

    def predict(self, state: Any, x: Float[Array, "clips features"]) -> Any:
        """Scores shaped `(clips, classes)`. A clip's scores do not depend on the other clips."""
        raise NotImplementedError


class Wrapper(Learner):
    """A learner built around another, whose kind of scores it passes on."""

    learner: Learner

    @property
    def traceable(self) -> bool:  # type: ignore[override]
        return self.learner.traceable

    @property
    def log_probabilities(self) -> bool:  # type: ignore[override]
        return self.learner.log_probabilities

    def plan(self, data: Data) -> Self:
        # The inner learner sees other features or fewer clips, so it is planned on the labels alone.
        return self.replace(learner=self.learner.plan(data._replace(x=data.x[:, :0])))


class Normalizer(struct.PyTreeNode):
    """A transform of features that is fitted on training clips and never reads a label.

    Attributes:
        by_speaker: Whether it normalises each speaker, which erases the label where speakers keep to one class.
    """

    by_speaker: ClassVar[bool] = False

    def fit(self, data: Data) -> Any:
        return None

    def apply(
        self, state: Any, x: Float[Array, "clips features"], speakers: Int[Array, " clips"]
    ) -> Float[Array, "clips features"]:
        raise NotImplementedError
