"""The study of Shih, Chen and Wu: balanced ensembles, with and without CSHE (Tables 2 to 4)."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.models.ensemble import member_log_probs, out_of_fold_representation
from serjax.core.models.mlp import Params, Training
from serjax.core.resampling.subsets import GROUPINGS, member_count, subset_size
from serjax.core.scoring.fusion import FUSIONS
from serjax.engine.jobs import Job, Outcome, Task
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.contract import Learner, Normalizer, static
from serjax.learners.erasure import withheld_for
from serjax.learners.linear import LinearSVM
from serjax.learners.networks import MLP, Ensemble, SmoteMLP, Stacked
from serjax.learners.normalizers import CSHE, ZScore
from serjax.learners.pipeline import Pipeline
from serjax.learners.splits import Split
from serjax.studies.ensemble_details import Members, cshe_example
from serjax.studies.ensemble_tables import ensemble_charts, ensemble_tables
from serjax.studies.results import Cell, Keys, Results
from serjax.studies.study import Findings, Fitter, Study
from serjax.studies.within_corpus import Experiment

Fusion = Callable[[Array], Array]

_STACKING_FOLDS = 5
# Each fold's stackers need the members' outputs for every clip, so only so many folds are held at once.
_FOLDS_AT_ONCE = 5


class _Fused(Ensemble):
    """An ensemble that answers by every member and every rule. With `folds` it also represents its training clips."""

    rules: tuple[tuple[str, Fusion], ...] = static(())
    folds: int = static(0)

    def plan(self, data: Data) -> Self:
        stacked = Stacked(ensemble=Ensemble(members=self.members), folds=self.folds).plan(data)
        return self.replace(members=stacked.ensemble.members, folds=stacked.folds)

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Params, Any]:
        members, info = super().fit(key, data)
        found = {"subsets": jnp.minimum(info.subsets, 2**16 - 1).astype(jnp.uint16)}
        if self.folds and self.members:
            settings = self.members, self.folds, self.grouping, self.training
            found["out_of_fold"] = out_of_fold_representation(key, data, *settings)
        return members, found

    def predict(self, state: Params, x: Array) -> Any:
        members = member_log_probs(state, x)
        fused = {f"ensemble-{name}": jax.nn.log_softmax(fuse(members)) for name, fuse in self.rules}
        return fused | {"members": members.swapaxes(0, 1)}

    def describe(self) -> str:
        return "Ensemble"


@dataclass(frozen=True, kw_only=True)
class EnsembleStudy(Study):
    """Single networks, the ensemble by each grouping and fusion, and both stackers, with and without CSHE.

    Attributes:
        test_speakers: The speakers to test on. See `speaker_splits`.
        folds: How many folds, or `speaker`.
        members: Networks in each ensemble, instead of `member_count`.
        training: Every network's size and training.
        out_of_fold: Train the stackers on outputs for unseen speakers, instead of in-sample as the paper does.
        cshe_target: `pooled` for the training clips' distribution, or `normal`.
        soft_labels: Train on listeners' votes. Testing still uses the hard labels.
        learners: Further systems to run beside the paper's, by name.
        fusions: Further fusion rules, by name. They appear as `ensemble-<name>`.
    """

    name: ClassVar = "ensemble"
    title: ClassVar = "Balanced ensembles"
    keys: ClassVar = ("system", "grouping", "normalization")
    usual_values: ClassVar = ("random",)
    facts: ClassVar = {"ua_by_members": dict, "cshe_example": dict}
    tables = staticmethod(ensemble_tables)
    charts = staticmethod(ensemble_charts)

    test_speakers: str | Sequence[str] | None = None
    folds: int | str | None = None
    seeds: int | Sequence[int] = 5
    members: int | None = None
    training: Training = Training()
    out_of_fold: bool = False
    cshe_target: str = "pooled"
    soft_labels: bool = False
    learners: Mapping[str, Learner] | None = None
    fusions: Mapping[str, Fusion] | None = None

    @classmethod
    def from_record(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{**settings, "training": Training(**settings["training"])})

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        (dataset,) = datasets
        experiment = Experiment.of(dataset, self.test_speakers, self.folds, self.soft_labels)
        views: dict[str, list[Normalizer]] = {"basic": [ZScore()], "cshe": [CSHE(self.cshe_target), ZScore()]}
        if erasure := experiment.erasure():
            del views["cshe"]
        learners = self._first_stage() | {(name, "random"): stacker for name, stacker in self._stackers().items()}
        outcomes: dict[Keys, list[list[Outcome]]] = {}
        for first in range(0, len(experiment.splits.folds), _FOLDS_AT_ONCE):
            splits = experiment.splits.folds[first : first + _FOLDS_AT_ONCE]
            for keys, by_fold in self._fit(experiment, splits, views, fitter).items():
                outcomes.setdefault(keys, []).extend(by_fold)

        cells: dict[Keys, Cell] = {}
        for (system, grouping, view), by_fold in outcomes.items():
            for head in self._rules() if system == "ensemble" else [None]:
                scores = [[fit.scores[f"ensemble-{head}"] if head else fit.scores for fit in fold] for fold in by_fold]
                name = f"ensemble-{head}" if head else system
                cells[name, grouping, view] = experiment.pooled(scores, learners[system, grouping].log_probabilities)
        inside = Members(
            experiment, fitter.seeds, {k[1:]: found for k, found in outcomes.items() if k[0] == "ensemble"}
        )
        found = experiment.findings(cells)
        own = [name for name, learner in (self.learners or {}).items() if Pipeline((), learner).by_speaker]
        erased = [*((*keys[:2], "cshe") for keys in cells), *((name, "", "basic") for name in own)] * bool(erasure)
        return replace(
            found,
            protocol=f"{found.protocol} {self._describe(experiment)}",
            notes=[
                *found.notes,
                *_repeated_classes(experiment),
                *["CSHE uses each test speaker's own clips, without their labels."] * (not erasure),
            ],
            claims=self._claims(list(views)),
            withheld=dict.fromkeys(erased, withheld_for(erasure)),
            facts={"ua_by_members": inside.ua_by_count(), "cshe_example": cshe_example(experiment, views)},
            details={"subsets": inside.subsets, "members": inside.answers},
        )

    def _rules(self) -> dict[str, Fusion]:
        return FUSIONS | dict(self.fusions or {})

    def _stackers(self) -> dict[str, Learner]:
        return {"stack-svm": LinearSVM(), "stack-mlp": MLP(self.training, weighted=True)}

    def _first_stage(self) -> dict[Keys, Learner]:
        singles: dict[str, Learner] = {
            "baseline": MLP(self.training),
            "smote": SmoteMLP(self.training),
            "sub-sample": MLP(self.training, subsampled=True),
            "weighted": MLP(self.training, weighted=True),
        }
        if taken := [
            name for name in self.learners or () if name in singles or name.partition("-")[0] in ("ensemble", "stack")
        ]:
            raise InputError(f"the study already has a system named like {listing(taken)}")
        systems: dict[Keys, Learner] = {(name, ""): one for name, one in (singles | dict(self.learners or {})).items()}
        for grouping in GROUPINGS:
            folds = _STACKING_FOLDS * (self.out_of_fold and grouping == "random")
            rules = tuple(self._rules().items())
            systems["ensemble", grouping] = _Fused(self.training, self.members, grouping, rules=rules, folds=folds)
        return systems

    def _fit(
        self, experiment: Experiment, splits: list[Split], views: Mapping[str, list[Normalizer]], fitter: Fitter
    ) -> dict[Keys, list[list[Outcome]]]:
        """Every system's outcomes by fold and seed. The paper stacks only the random grouping."""
        tasks, stacked = [experiment.task(split) for split in splits], ("ensemble", "random")
        everywhere = [Task(task.data, np.arange(len(task.data.x))) for task in tasks]
        systems = {
            (*system, view): Pipeline(steps, learner)
            for system, learner in self._first_stage().items()
            for view, steps in views.items()
        }
        pairs = [
            (pipeline, t) for keys, pipeline in systems.items() for t in (everywhere if keys[:2] == stacked else tasks)
        ]
        fits = iter(fitter.fit(pairs))
        outcomes: dict[Keys, list[list[Outcome]]] = {keys: [next(fits) for _ in tasks] for keys in systems}

        above = {
            view: [[_stacking_task(task, fit) for fit in fold] for task, fold in zip(tasks, outcomes[*stacked, view])]
            for view in views
        }
        grid = list(itertools.product(self._stackers().items(), views))
        jobs = [Job(one, *pair) for (_, one), view in grid for fold in above[view] for pair in zip(fold, fitter.seeds)]
        stackers = iter(fitter.run(jobs))
        for (name, _), view in grid:
            outcomes[name, "random", view] = [[next(stackers) for _ in fitter.seeds] for _ in tasks]
        for view in views:
            for task, fold in zip(tasks, outcomes[*stacked, view]):
                fold[:] = [
                    Outcome({k: s[task.test] for k, s in fit.scores.items()}, {"subsets": fit.info["subsets"]})
                    for fit in fold
                ]
        return outcomes

    def _claims(self, views: list[str]) -> list[tuple[Keys, Keys]]:
        """The pairs whose difference the paper claims, and each of the user's systems against the ensemble."""
        ensemble = ("ensemble-avg", "random")
        pairs = [
            *((ensemble, (rival, "")) for rival in ("baseline", "smote", "sub-sample", "weighted")),
            (ensemble, ("ensemble-avg", "k-means")),
            (("stack-svm", "random"), ensemble),
            *(((name, ""), ensemble) for name in self.learners or ()),
            *(((f"ensemble-{name}", "random"), ensemble) for name in self.fusions or ()),
        ]
        claims: list[tuple[Keys, Keys]] = [((*a, view), (*b, view)) for view in views for a, b in pairs]
        return [*claims, ((*ensemble, "cshe"), (*ensemble, "basic"))]

    def _describe(self, experiment: Experiment) -> str:
        def span(values: list[int]) -> str:
            return str(values[0]) if len(set(values)) == 1 else f"{min(values)} to {max(values)}"

        counts = _fold_counts(experiment)
        return (
            f"Each ensemble has {span([self.members or member_count(fold) for fold in counts])} members with "
            f"{span([int(subset_size(fold)) for fold in counts])} clips a class, and the stackers learn from "
            f"{'out-of-fold' if self.out_of_fold else 'in-sample'} outputs. Training uses "
            f"{'the shares of votes' if self.soft_labels else 'hard labels'}."
        )


def ensemble_study(dataset: Dataset, *, resume: PathLike | None = None, **settings: Any) -> Results:
    """`EnsembleStudy(**settings).run(dataset, resume=resume)`."""
    return EnsembleStudy(**settings).run(dataset, resume=resume)


def _stacking_task(task: Task, ensemble: Outcome) -> Task:
    """The same split, with the members' probabilities side by side as its features."""
    x = np.exp(ensemble.scores["members"][..., task.present]).reshape(len(task.data.x), -1)
    x = np.where(task.data.mask[:, None], ensemble.info.get("out_of_fold", x), x)
    return Task(task.data._replace(x=x), task.test)


def _fold_counts(experiment: Experiment) -> list[np.ndarray]:
    return [np.asarray(experiment.task(split).data.counts) for split in experiment.splits.folds]


def _repeated_classes(experiment: Experiment) -> list[str]:
    rare = np.any([(counts > 0) & (counts < int(subset_size(counts))) for counts in _fold_counts(experiment)], axis=0)
    names = listing(np.array(experiment.dataset.corpus.classes)[rare], 30)
    return [f"Too rare to fill a balanced subset, and so drawn with repeats: {names}."] * bool(rare.any())
