"""What `evaluate` and `score` share: their keys, their questions about a fitted model, and their outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from serjax.errors import InputError, listing
from serjax.features.conditions import CLEAN
from serjax.learners.targets import Target
from serjax.models.recipe import MODES
from serjax.studies.grid import ALL, MEAN, Row
from serjax.studies.grid_charts import grid_charts
from serjax.studies.grid_tables import grid_tables
from serjax.studies.results import Keys
from serjax.studies.study import Study


@dataclass(frozen=True, kw_only=True)
class GridStudy(Study):
    """The settings of both `Evaluation` and `Scoring`.

    Attributes:
        modes: `per-clip`, `per-speaker` or both.
        by: Columns of the clips. Each of their values gets a figure too, and the gaps between them are tested.
        conditions: Test on audio that is degraded in each of these ways too, such as `noise:10` or `telephone`.
        importance: Measure what is lost when each layer or group of features is permuted among test clips.
        ratings: Columns of numbers to learn, or to score against, in place of classes.
    """

    keys: ClassVar = Row._fields[:-1]
    paired_keys: ClassVar = ("corpus", "condition", "group", "rating")
    usual_values: ClassVar = (CLEAN, ALL)
    quiet_keys: ClassVar = ("corpus", "features", "learner", "condition", "group", "rating")
    facts: ClassVar = {"calibration_error": dict}
    tables = staticmethod(grid_tables)
    charts = staticmethod(grid_charts)

    modes: Sequence[str] = MODES
    by: str | Sequence[str] = ()
    conditions: str | Sequence[str] = ()
    importance: bool = False
    ratings: str | Sequence[str] = ()

    @property
    def recognised(self) -> Target:
        raise NotImplementedError

    @property
    def key_names(self) -> Keys:
        return (*self.keys, *self.recognised.keys)


def check_names(corpora: Sequence[str]) -> None:
    if not corpora:
        raise InputError("a corpus is needed to test on")
    if len(set(corpora)) < len(corpora) or (MEAN in corpora and len(corpora) > 1):
        raise InputError(f"the corpora need distinct names other than {MEAN!r}, but they are {listing(corpora)}")
