"""What a study must provide: frozen settings, a way from datasets to findings, and its tables and charts as data."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from serjax.engine.checkpoint import Checkpoint
from serjax.engine.jobs import Job, Outcome, Task
from serjax.engine.runner import run
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.contract import Learner
from serjax.studies.layout import Chart, Figures, Table
from serjax.studies.record import checkpoint_for, describe_run
from serjax.studies.results import Cell, Keys, Results

_MOST_SYSTEMS_DRAWN = 3


@dataclass(frozen=True, eq=False)
class Findings:
    """What a study found. `Experiment.cross_validate` gives these, and `dataclasses.replace` adds to them.

    Attributes:
        classes: The names of the score columns.
        clips: The `corpus`, `file`, `speaker` and `fold` of each clip.
        cells: Each system's predictions, by its keys.
        protocol: A paragraph on how the figures came about.
        notes: What else a reader should know.
        claims: Pairs of rows whose difference is to be tested.
        means: Further rows, with the cells that each averages.
        withheld: Rows that must show no figure, with the reason.
        facts: Anything for `run.json` that the study's tables and charts need.
        details: Functions that build further tables, which are saved as parquet.
        measure: `ua` for classes, and `ccc` or `pearson` for ratings.
    """

    classes: tuple[str, ...]
    clips: pd.DataFrame
    cells: Mapping[Keys, Cell]
    protocol: str
    notes: Sequence[str] = ()
    claims: Sequence[tuple[Keys, Keys]] = ()
    means: Mapping[Keys, list[Keys]] = field(default_factory=dict)
    withheld: Mapping[Keys, str] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Callable[[], pd.DataFrame]] = field(default_factory=dict)
    measure: str = "ua"


class Fitter:
    """The engine as a study uses it, with the study's `seeds` and its checkpoints."""

    def __init__(self, seeds: list[int], checkpoint: Checkpoint | None = None) -> None:
        self.seeds, self.unconverged = seeds, 0
        self._checkpoint, self._calls = checkpoint, 0

    def run(self, jobs: Sequence[Job], strict: bool = True, keep_states: bool = False) -> list[Outcome]:
        """`serjax.run`. A checkpoint holds no states, so jobs whose states are kept do not resume."""
        self._calls += 1
        stage = (
            None if keep_states or not self._checkpoint else self._checkpoint.stage(f"{self._calls}-{_content(jobs)}")
        )
        outcomes = run(jobs, keep_states=keep_states, strict=strict, checkpoint=stage)
        self.unconverged += sum(not outcome.converged for outcome in outcomes)
        return outcomes

    def fit(
        self, pairs: Sequence[tuple[Learner, Task]], strict: bool = True, keep_states: bool = False
    ) -> list[list[Outcome]]:
        """For each learner and task, the outcome of each seed."""
        outcomes = iter(self.run([Job(*pair, seed) for pair in pairs for seed in self.seeds], strict, keep_states))
        return [[next(outcomes) for _ in self.seeds] for _ in pairs]


def _content(jobs: Sequence[Job]) -> str:
    """Metadata and recordings of noise are not in a run's fingerprint, but they change its jobs."""
    crc = 0
    arrays = (array for _, task, _ in jobs for array in (task.data.x, task.data.targets, task.data.mask, task.test))
    for array in {id(array): array for array in arrays}.values():
        crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
    return f"{crc:08x}"


@dataclass(frozen=True, kw_only=True)
class Study:
    """An experiment. A subclass is a frozen dataclass of its settings, with a `name`, its `keys` and `conduct`.

    Its results can then be printed, saved with a report, loaded and compared.

    Attributes:
        name: In `run.json`. A loaded run gets the tables of the class with this name, or else the plain ones.
        title: Of the report.
        keys: The columns that name a row of the results.
        paired_keys: Keys that say what is tested, so that `compare` pairs only rows that share them.
        usual_values: Values of keys that go without saying.
        quiet_keys: Keys that go without saying where a run has only one value of them.
        later_settings: Those that a stored run may lack, as they came after it.
        facts: The kind of each of `Findings.facts`, by which a damaged record is noticed.
        seeds: How many seeds, or which. Learners that use none are fitted once.
    """

    name: ClassVar[str] = "study"
    title: ClassVar[str] = "A study"
    keys: ClassVar[Keys] = ("system",)
    paired_keys: ClassVar[Keys] = ()
    usual_values: ClassVar[Keys] = ()
    quiet_keys: ClassVar[Keys] = ()
    later_settings: ClassVar[Keys] = ()
    facts: ClassVar[Mapping[str, Any]] = {}
    by_name: ClassVar[dict[str, type["Study"]]] = {}

    seeds: int | Sequence[int] = 1

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__
        if cls.name in Study.by_name and Study.by_name[cls.name].is_built_in():
            raise ValueError(f"there is already a study named {cls.name!r}")
        Study.by_name[cls.name] = cls

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("serjax.")

    @classmethod
    def from_record(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**settings)

    @property
    def key_names(self) -> Keys:
        """`keys`, unless they depend on the settings."""
        return self.keys

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        """Fits and tests the study's systems."""
        raise NotImplementedError

    def run(self, *datasets: Dataset, resume: PathLike | None = None) -> Results:
        """Conducts the study. A built-in one keeps its finished fits in `resume`, and finds them there again."""
        record = describe_run(self.name, datasets, {part.name: getattr(self, part.name) for part in fields(self)})
        fitter = Fitter(record["seeds"], checkpoint_for(record, resume) if self.is_built_in() else None)
        found = self.conduct(datasets, fitter)
        stopped = [f"{fitter.unconverged} fits stopped at their iteration limit before converging."]
        record |= {"protocol": found.protocol, "claims": list(found.claims), "measure": found.measure, **found.facts}
        record["notes"] = [*found.notes, *stopped * bool(fitter.unconverged)]
        results = Results(
            self.name, self.key_names, found.classes, found.clips, found.cells, record, found.means, found.details
        )
        by_reason = defaultdict(list)
        for keys, reason in found.withheld.items():
            by_reason[reason].append(keys)
        for reason, rows in by_reason.items():
            results = results.withholding(rows, reason)
        return results

    @staticmethod
    def tables(results: Results) -> list[Table]:
        """The tables to print and save. The paired differences of its claims follow them."""
        figures, count = Figures(results), len(results.key_names)
        rows = [[*keys, figures.full(keys), *figures.others(keys)] for keys in figures.rows]
        columns = [*results.key_names, *results.measure.headings]
        return [Table("results", "Results on unseen speakers", columns, rows, text_columns=count)]

    @staticmethod
    def charts(results: Results) -> list[Chart]:
        """The report's charts. By default, the class balance and the errors of the first few systems."""
        shown = {" ".join(keys): [keys] for keys in list(results.cells)[:_MOST_SYSTEMS_DRAWN]}
        return [*results.measure.balance_charts(results, shown), *results.measure.error_charts(results, shown)]
