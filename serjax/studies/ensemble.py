"""The study of Shih, Chen and Wu: balanced ensembles, with and without CSHE (Tables 2 to 4)."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.ensemble import member_log_probs, side_by_side
from serjax.core.fusion import FUSIONS
from serjax.core.mlp import Training
from serjax.core.subsets import GROUPINGS, member_count, subset_size
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.checkpoint import Checkpoint
from serjax.learners.contract import Learner, Normalizer, static
from serjax.learners.jobs import Job, Outcome
from serjax.learners.linear import LinearSVM
from serjax.learners.networks import MLP, Ensemble, SmoteMLP, Stacked, StackedState
from serjax.learners.normalizers import CSHE, ZScore
from serjax.learners.runner import run
from serjax.studies.ensemble_details import Members, cshe_example
from serjax.studies.record import checkpoint_for, describe_run
from serjax.studies.results import Cell, Keys, Results
from serjax.studies.within_corpus import Experiment, convergence_notes

Fusion = Callable[[Array], Array]
# A system's name and its grouping.
System = tuple[str, str]

_STACKING_FOLDS = 5
_BYTES_A_TURN = 2**30


class _Stackers(Learner):
    """Both of the paper's stackers, so that they share one ensemble."""

    mlp: MLP
    svm: LinearSVM = LinearSVM()

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Any, Any]:
        svm, info = self.svm.fit(key, data)
        return (svm, self.mlp.fit(key, data)[0]), info

    def predict(self, state: Any, x: Array) -> dict[str, Array]:
        return {"stack-svm": self.svm.predict(state[0], x), "stack-mlp": self.mlp.predict(state[1], x)}


class _AllOutputs(Learner):
    """One ensemble's answers by every member, fusion rule and stacker.

    The paper stacks only the random grouping. `stack` is traced, so that all groupings still share one program.
    """

    log_probabilities: ClassVar[bool] = True

    model: Stacked
    stack: Any
    fusions: tuple[tuple[str, Fusion], ...] = static(())

    def plan(self, data: Data) -> "_AllOutputs":
        return self.replace(model=self.model.plan(data))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[StackedState, dict[str, Array]]:
        members, info = self.model.ensemble.fit(key, data)
        fit_stackers, arguments = jax.jit(Stacked.fit_stacker), (self.model, key, data, members)
        blank = jax.tree.map(jnp.zeros_like, fit_stackers.eval_shape(*arguments))
        stackers, svm_info = jax.lax.cond(self.stack, lambda: fit_stackers(*arguments), lambda: blank)
        subsets = jnp.minimum(info.subsets, 2**16 - 1).astype(jnp.uint16)
        return StackedState(members, stackers), {"subsets": subsets, "converged": svm_info.converged | ~self.stack}

    def predict(self, state: StackedState, x: Array) -> dict[str, Any]:
        members = member_log_probs(state.members, x)
        fused = {f"ensemble-{name}": jax.nn.log_softmax(fuse(members)) for name, fuse in self.fusions}
        stacked: Any = self.model.learner.predict(state.stacker, side_by_side(members))
        return fused | stacked | {"members": members.swapaxes(0, 1)}


def ensemble_study(
    dataset: Dataset,
    *,
    test_speakers: str | Sequence[str] | None = None,
    folds: int | str | None = None,
    seeds: int | Sequence[int] = 5,
    members: int | None = None,
    training: Training = Training(),
    out_of_fold: bool = False,
    cshe_target: str = "pooled",
    soft_labels: bool = False,
    learners: Mapping[str, Learner] | None = None,
    fusions: Mapping[str, Fusion] | None = None,
    resume: PathLike | None = None,
) -> Results:
    """Runs single networks, the ensemble by each grouping and fusion, and both stackers, with and without CSHE.

    Args:
        dataset: From `extract`.
        test_speakers: The speakers to test on. See `speaker_splits`.
        folds: How many folds, or `speaker`.
        seeds: How many seeds, or which.
        members: Networks in each ensemble, instead of `member_count`.
        training: Every network's size and training.
        out_of_fold: Train the stackers on outputs for unseen speakers, instead of in-sample as the paper does.
        cshe_target: `pooled` for the training clips' distribution, or `normal`.
        soft_labels: Train on listeners' votes. Testing still uses the hard labels.
        learners: Further systems to run beside the paper's, by name.
        fusions: Further fusion rules, by name. They appear as `ensemble-<name>`.
        resume: A folder in which finished parts are kept, and found again after an interruption.
    """
    settings = {name: value for name, value in locals().items() if name not in ("dataset", "resume")}
    experiment = Experiment.of(dataset, test_speakers, folds, soft_labels)
    record = describe_run("ensemble", [dataset], settings)
    systems = _systems(training, members, out_of_fold, learners or {}, FUSIONS | dict(fusions or {}))
    normalizers: dict[str, list[Normalizer]] = {"basic": [ZScore()], "cshe": [CSHE(cshe_target), ZScore()]}
    if erasure := experiment.erasure():
        del normalizers["cshe"]
    by_fold, example = _fit(experiment, systems, normalizers, record["seeds"], checkpoint_for(record, resume))

    cells: dict[Keys, Cell] = {}
    for ((system, grouping), name), found in by_fold.items():
        if not grouping:
            scores = [[outcome.scores for outcome in fold] for fold in found]
            cells[system, "", name] = experiment.pooled(scores, systems[system, ""].log_probabilities)
            continue
        for head in (*(f"ensemble-{rule}" for rule in FUSIONS | dict(fusions or {})), "stack-svm", "stack-mlp"):
            if grouping == "random" or head.startswith("ensemble"):
                scores = [[np.maximum(outcome.scores[head], _floor(head)) for outcome in fold] for fold in found]
                cells[head, grouping, name] = experiment.pooled(scores, head != "stack-svm")

    corpus = experiment.dataset.corpus
    record["protocol"] = _protocol(experiment, record, members)
    record["notes"] = [
        *experiment.notes(),
        *_repeated_classes(experiment),
        *["CSHE uses each test speaker's own clips, without their labels."] * (not erasure),
        *convergence_notes([outcome for found in by_fold.values() for fold in found for outcome in fold]),
    ]
    record["claims"] = _claims(list(normalizers), [*(learners or {})], [*(fusions or {})])
    ensembles = {(grouping, name): found for ((_, grouping), name), found in by_fold.items() if grouping}
    inside = Members(experiment, record["seeds"], ensembles)
    record["ua_by_members"] = inside.ua_by_count()
    record["cshe_example"] = example
    keys, details = ("system", "grouping", "normalization"), {"subsets": inside.subsets, "members": inside.answers}
    results = Results("ensemble", keys, corpus.classes, experiment.clips(), cells, record, details=details)
    equalised = [(system, grouping, "cshe") for system, grouping, _ in cells]
    return results.withholding(equalised, f"CSHE's figures are withheld: {erasure}.") if erasure else results


def _fit(
    experiment: Experiment,
    systems: Mapping[System, Learner],
    normalizers: Mapping[str, list[Normalizer]],
    seeds: list[int],
    checkpoint: Checkpoint | None,
) -> tuple[dict[tuple[System, str], list[list[Outcome]]], dict[str, Any]]:
    """The outcomes by fold and seed, and an example of CSHE. Every fold has its own matrices, so they take turns."""
    folds, grid = experiment.splits.folds, list(itertools.product(systems, normalizers))
    by_fold: dict[tuple[System, str], list[list[Outcome]]] = {cell: [] for cell in grid}
    turns = -(-len(folds) * len(normalizers) * experiment.data.x.nbytes // _BYTES_A_TURN)
    for turn, chosen in enumerate(np.array_split(np.arange(len(folds)), min(turns, len(folds)))):
        tasks = {name: [experiment.task(folds[at], steps) for at in chosen] for name, steps in normalizers.items()}
        if turn == 0:
            example = cshe_example(experiment, {name: found[0].data.x for name, found in tasks.items()})
        jobs = [Job(systems[system], task, seed) for system, name in grid for task in tasks[name] for seed in seeds]
        outcomes = iter(run(jobs, checkpoint=checkpoint and checkpoint.stage(str(turn))))
        for cell in grid:
            by_fold[cell] += [[next(outcomes) for _ in seeds] for _ in chosen]
        del tasks, jobs
    return by_fold, example


def _floor(head: str) -> float:
    """The SVM's scores are wins, among which an absent class has -1."""
    return -1.0 if head == "stack-svm" else -np.inf


def _systems(
    training: Training,
    members: int | None,
    out_of_fold: bool,
    own: Mapping[str, Learner],
    fusions: Mapping[str, Fusion],
) -> dict[System, Learner]:
    singles: dict[str, Learner] = {
        "baseline": MLP(training),
        "smote": SmoteMLP(training),
        "sub-sample": MLP(training, subsampled=True),
        "weighted": MLP(training, weighted=True),
    }
    if taken := [name for name in own if name in singles or name.startswith(("ensemble-", "stack-"))]:
        raise InputError(f"the study already has a system named like {listing(taken)}")
    systems = {(name, ""): learner for name, learner in (singles | dict(own)).items()}
    for grouping in GROUPINGS:
        stackers = _Stackers(MLP(training, weighted=True))
        model = Stacked(stackers, Ensemble(training, members, grouping), _STACKING_FOLDS * out_of_fold)
        systems["ensemble", grouping] = _AllOutputs(model, grouping == "random", tuple(fusions.items()))
    return systems


def _claims(normalizations: list[str], learners: list[str], fusions: list[str]) -> list[tuple[Keys, Keys]]:
    """The pairs whose difference the paper claims, and each of the user's systems against the ensemble."""
    ensemble = ("ensemble-avg", "random")
    pairs = [
        *((ensemble, (rival, "")) for rival in ("baseline", "smote", "sub-sample", "weighted")),
        (ensemble, ("ensemble-avg", "k-means")),
        (("stack-svm", "random"), ensemble),
        *(((name, ""), ensemble) for name in learners),
        *(((f"ensemble-{name}", "random"), ensemble) for name in fusions),
    ]
    claims: list[tuple[Keys, Keys]] = [((*a, name), (*b, name)) for name in normalizations for a, b in pairs]
    return [*claims, ((*ensemble, "cshe"), (*ensemble, "basic"))]


def _fold_counts(experiment: Experiment) -> list[np.ndarray]:
    return [np.asarray(experiment.training_data(split).counts) for split in experiment.splits.folds]


def _repeated_classes(experiment: Experiment) -> list[str]:
    rare = np.any([(counts > 0) & (counts < subset_size(counts)) for counts in _fold_counts(experiment)], axis=0)
    names = listing(np.array(experiment.dataset.corpus.classes)[rare], 30)
    return [f"Too rare to fill a balanced subset, and so drawn with repeats: {names}."] * bool(rare.any())


def _protocol(experiment: Experiment, record: Mapping[str, Any], members: int | None) -> str:
    def span(values: list[int]) -> str:
        return str(values[0]) if len(set(values)) == 1 else f"{min(values)} to {max(values)}"

    counts, settings = _fold_counts(experiment), record["settings"]
    return (
        f"{experiment.describe()} Each ensemble has {span([members or member_count(fold) for fold in counts])} members "
        f"with {span([int(subset_size(fold)) for fold in counts])} clips a class, and the stackers learn from "
        f"{'out-of-fold' if settings['out_of_fold'] else 'in-sample'} outputs. Training uses "
        f"{'the shares of votes' if settings['soft_labels'] else 'hard labels'}."
    )
