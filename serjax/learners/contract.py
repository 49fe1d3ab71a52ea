"""What a learner and a normaliser must provide. Every study and model takes any that does."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from serjax.core.arrays import AnyArray
from serjax.core.data import Data
from serjax.errors import InputError

UNPLANNED = "call learner.plan(data) outside jit first: some of its sizes depend on the data"


def static(default: Any) -> Any:
    """A setting that shapes the program. Other settings are traced, so one program serves all their values."""
    return struct.field(pytree_node=False, default=default)


class Learner(struct.PyTreeNode):
    """A classifier's or a regressor's settings. A subclass is a frozen dataclass and a pytree.

    Masked rows must change nothing, and a class without clips keeps its column of scores. `check_learner` tests one.

    Attributes:
        traceable: Whether `fit` and `predict` work under `jit` and `vmap`. If not, they get NumPy arrays.
        log_probabilities: Whether the scores are log-probabilities. If not, only their order means something.
        random: Whether `fit` uses its key. If not, one fit serves every seed.
        needs_scaling: Whether studies and `train` put a z-score before it, where no normaliser has scaled the features.
        plan_reads_labels: If not, one plan serves every labelling of the same clips.
        has_members: Whether one fit can be split among devices, as `fit_ensemble`'s is.
        votes_by_confidence: Whether a vote among such models averages their scores, rather than counting heads.
        regresses: Whether its targets and scores are ratings, in their own units. A target that is NaN is missing.
    """

    traceable: ClassVar[bool] = True
    log_probabilities: ClassVar[bool] = False
    random: ClassVar[bool] = True
    needs_scaling: ClassVar[bool] = True
    plan_reads_labels: ClassVar[bool] = True
    has_members: ClassVar[bool] = False
    votes_by_confidence: ClassVar[Any] = property(lambda learner: learner.regresses)
    regresses: ClassVar[bool] = False

    def plan(self, data: Data) -> Self:
        """This learner with whatever must be worked out on the host, such as sizes that depend on the labels.

        A stacker's features do not exist yet, and are NaN of the right shape.
        """
        return self

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, PyTree]:
        """The fitted state, and diagnostics. If these have a `converged` that is false, studies say so."""
        raise NotImplementedError

    def predict(self, state: PyTree, x: Float[AnyArray, "clips features"]) -> Any:
        """Scores shaped `(clips, classes)`, or ratings. A clip's scores do not depend on the other clips."""
        raise NotImplementedError

    def as_regressor(self) -> "Learner":
        """What stands for this learner where ratings are asked for: by default, its `LevelRegressor`."""
        from serjax.learners.levels import LevelRegressor

        if not self.regresses and not self.log_probabilities:
            raise InputError(f"{self.describe()} does not learn ratings. Use recognizer, ridge, mlp or ensemble")
        return self if self.regresses else LevelRegressor(self)

    def describe(self) -> str:
        """How reports name it."""
        return type(self).__name__


def _of_inner(trait: str) -> Any:
    return property(lambda wrapper: getattr(wrapper.learner, trait))


class Wrapper(Learner):
    """A learner built around another, in its field `learner`, whose traits it passes on."""

    if TYPE_CHECKING:

        @property
        def learner(self) -> Learner: ...

    traceable = _of_inner("traceable")
    log_probabilities = _of_inner("log_probabilities")
    random = _of_inner("random")
    needs_scaling = _of_inner("needs_scaling")
    plan_reads_labels = _of_inner("plan_reads_labels")
    has_members = _of_inner("has_members")
    votes_by_confidence = _of_inner("votes_by_confidence")
    regresses = _of_inner("regresses")

    def plan(self, data: Data) -> Self:
        return self.replace(learner=self.learner.plan(data))

    def describe(self) -> str:
        return f"{type(self).__name__}({self.learner.describe()})"


class Normalizer(struct.PyTreeNode):
    """A transform of features that is fitted on training clips and never reads a label.

    Attributes:
        within: `speaker` or `corpus` if it normalises each by their own clips. Otherwise a clip's result must not
            depend on the others.
        scales: Whether its features are of about unit size, so that no z-score need follow.
    """

    within: ClassVar[Literal["speaker", "corpus"] | None] = None
    scales: ClassVar[bool] = True

    @property
    def learns(self) -> bool:
        """Whether the training clips matter. If not, one matrix serves every fold."""
        return type(self).fit is not Normalizer.fit

    def fit(self, data: Data) -> PyTree:
        """The state, from the unmasked clips."""
        return None

    def apply(
        self, state: PyTree, x: Float[AnyArray, "clips features"], speakers: Int[AnyArray, " clips"]
    ) -> Float[Array, "clips features"]:
        """The transformed features. `speakers` numbers the corpora instead, if it works within those."""
        raise NotImplementedError

    def apply_enrolled(self, state: PyTree, x: np.ndarray, enrolment: np.ndarray) -> np.ndarray:
        """What `apply` gives each clip if it alone joins these other clips of its speaker."""
        one_speaker = np.zeros(len(enrolment) + 1, np.int32)
        return np.stack([self.apply(state, np.vstack([clip, enrolment]), one_speaker)[0] for clip in x])
