"""Trials by cross-validation: every system is fitted afresh in each fold of its corpus."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from serjax.core.data import Data
from serjax.corpora.labels import in_one_vocabulary
from serjax.engine.jobs import Task
from serjax.errors import InputError, listing
from serjax.features.conditions import CLEAN
from serjax.features.extract import Dataset, check_same_features
from serjax.learners.additions import Enlarged
from serjax.learners.normalizers import CorpusAlignment
from serjax.learners.pipeline import Pipeline
from serjax.learners.splits import without_shared_recordings
from serjax.learners.training_data import in_one_scale, numbered, usable
from serjax.models.head import Head
from serjax.models.provenance import provenance_of, seen_clips
from serjax.studies.grid import System, Trial
from serjax.studies.probes import Asked, Probe
from serjax.studies.results import Cell
from serjax.studies.study import Fitter
from serjax.studies.within_corpus import Experiment

# Fitted states are large, so only those of so many folds are held at once.
_FOLDS_AT_ONCE = 5


@dataclass(frozen=True, eq=False)
class Plan:
    """What to fit on one corpus in one feature set. `others` are further corpora to train on."""

    experiment: Experiment
    offered: Mapping[System, Pipeline]
    copies: Sequence[str]
    others: Sequence[Dataset]
    soft_labels: bool
    protocol: str

    @cached_property
    def _withheld(self) -> dict[System, str]:
        return self.experiment.erased(self.offered)

    @cached_property
    def systems(self) -> dict[System, Pipeline]:
        first = [CorpusAlignment()] * bool(self.others)
        return {system: Pipeline(first, one) for system, one in self.offered.items() if system not in self._withheld}

    @cached_property
    def _foreign(self) -> list[tuple[Data, str]]:
        return [_as_foreign(other, self.experiment, self.soft_labels) for other in self.others]

    @cached_property
    def _rows(self) -> Enlarged:
        experiment = self.experiment
        ever_trained = np.flatnonzero(np.any([split.train for split in experiment.splits.folds], axis=0))
        rows = Enlarged.of(experiment.data).with_copies(experiment.dataset, self.copies, ever_trained)
        return rows.with_corpora([data for data, _ in self._foreign])

    @cached_property
    def tasks(self) -> list[Task]:
        return [self._task(split.train, split.test) for split in self.experiment.splits.folds]

    def _task(self, train: np.ndarray, test: np.ndarray) -> Task:
        home, corpora = self.experiment, [one.corpus for one in (self.experiment.dataset, *self.others)]
        return Task(in_one_scale(self._rows.trained_on(train), home.target, home.outputs, corpora)[0], test)

    def smaller_tasks(self) -> Iterator[tuple[int, list[Task]]]:
        """Each fold's task with 2, 4, 8, ... of its training speakers, in one random order."""
        home = self.experiment
        speakers, folds = home.data.speakers, home.splits.folds
        orders = [np.random.default_rng(at).permutation(np.unique(speakers[f.train])) for at, f in enumerate(folds)]
        for count in (2**power for power in range(1, (min(map(len, orders)) - 1).bit_length())):
            masks = [split.train & np.isin(speakers, order[:count]) for split, order in zip(folds, orders)]
            if not any(home.target.lacking(home.outputs, home.truth[mask]) for mask in masks):
                yield count, [self._task(mask, split.test) for mask, split in zip(masks, folds)]

    def empty_trial(self) -> Trial:
        found = self.experiment.findings({})
        return Trial(
            self.experiment.dataset,
            self.experiment.target,
            self.experiment.outputs,
            found.clips["fold"].to_numpy(),
            self.protocol,
            [*found.notes, *(note for _, note in self._foreign)],
            withheld=self._withheld,
            probabilities={system for system, one in self.systems.items() if one.log_probabilities},
        )

    def cell(self, system: System, scores: Sequence[Any]) -> Cell:
        return self.experiment.pooled(scores, self.systems[system].log_probabilities)

    def is_first_mode(self, system: System) -> bool:
        return system == next(other for other in self.systems if other.learner == system.learner)


def cross_validated(
    plans: Sequence[Plan], fitter: Fitter, conditions: Sequence[str], importance: bool, learning_curve: bool
) -> list[Trial]:
    trials = [plan.empty_trial() for plan in plans]
    if conditions or importance:
        for plan, trial in zip(plans, trials):
            trial.cells = _probed(plan, fitter, conditions, importance)
    else:
        wanted = [(at, system, plan.tasks) for at, plan in enumerate(plans) for system in plan.systems]
        for (at, system, _), cell in zip(wanted, _cells(plans, wanted, fitter)):
            trials[at].cells[system] = {Asked(CLEAN): cell}
    for at, plan in enumerate(plans) if learning_curve else ():
        smaller, speakers = dict(plan.smaller_tasks()), plan.experiment.data.speakers
        most = round(np.mean([len(np.unique(speakers[split.train])) for split in plan.experiment.splits.folds]))
        for system in filter(plan.is_first_mode, plan.systems):
            cells = _cells(plans, [(at, system, tasks) for tasks in smaller.values()], fitter)
            trials[at].curves[system.learner] = dict(zip(smaller, cells)) | {
                most: trials[at].cells[system][Asked(CLEAN)]
            }
    return trials


def _cells(plans: Sequence[Plan], wanted: Sequence[tuple[int, System, list[Task]]], fitter: Fitter) -> list[Cell]:
    """All in one call, so that programs compile while others run."""
    fits = iter(fitter.fit([(plans[at].systems[system], task) for at, system, tasks in wanted for task in tasks]))
    return [plans[at].cell(system, [[o.scores for o in next(fits)] for _ in tasks]) for at, system, tasks in wanted]


def _probed(plan: Plan, fitter: Fitter, conditions: Sequence[str], importance: bool) -> dict[System, dict[Asked, Cell]]:
    dataset, folds = plan.experiment.dataset, plan.experiment.splits.folds
    scores: dict[System, dict[Asked, list[np.ndarray]]] = {system: {} for system in plan.systems}
    for first in range(0, len(folds), _FOLDS_AT_ONCE):
        tasks, splits = plan.tasks[first : first + _FOLDS_AT_ONCE], folds[first : first + _FOLDS_AT_ONCE]
        probes = [Probe(dataset, s.test, conditions, partial(_taken, dataset, s.train)) for s in splits]
        for system, pipeline in plan.systems.items():
            for task, probe, seeds in zip(tasks, probes, fitter.fit([(pipeline, t) for t in tasks], keep_states=True)):
                heads = [Head(seed.learner, seed.state) for seed in seeds]  # type: ignore[arg-type]
                answers = probe.scores(partial(_answer, task, heads), importance and plan.is_first_mode(system))
                for asked, found in {Asked(CLEAN): np.stack([seed.scores for seed in seeds]), **answers}.items():
                    scores[system].setdefault(asked, []).append(found)
    return {system: {a: plan.cell(system, found) for a, found in own.items()} for system, own in scores.items()}


def _taken(dataset: Dataset, rows: np.ndarray) -> list[Dataset]:
    return [dataset.take(rows)]


def _answer(task: Task, heads: Sequence[Head], x: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    found = np.stack([head.scores(head.equalised(x, speakers)) for head in heads])
    return task.with_every_class(found, heads[0].pipeline.log_probabilities)


def _as_foreign(other: Dataset, home: Experiment, soft_labels: bool) -> tuple[Data, str]:
    """Another corpus's clips of the home corpus's outputs, less any speaker who is in both."""
    check_same_features([home.dataset, other])
    other, target, name, home_name = usable(other, None), home.target, other.corpus.name, home.dataset.corpus.name
    speakers, outputs = other.corpus.speakers, [target.spelling(output) for output in home.outputs]
    is_shared = np.isin(speakers, speakers[np.logical_or(*seen_clips(provenance_of([home.dataset]), other))])
    if is_shared.mean() > 0.5:
        raise InputError(f"{name}: most of its speakers are in {home_name} too, so it cannot add to training")
    corpus = in_one_vocabulary(other.corpus)
    common = [own for own, spelled in zip(home.outputs, outputs) if spelled in target.outputs(corpus)]
    if len(common) < target.fewest_outputs:
        raise InputError(f"{name} has {listing(target.outputs(corpus), 12)}, and too few of {home_name}'s classes")
    other = replace(other, corpus=corpus).take(target.known(target.truth(corpus, outputs)) & ~is_shared)
    corpus, nobody = other.corpus, np.zeros(len(other), bool)
    targets = target.targets(corpus, outputs, soft_labels and target.has_votes(corpus))
    mask = without_shared_recordings(other.recordings, corpus.speakers, ~nobody, nobody)
    note = f"{home_name}: {name} adds {mask.sum():,} clips of {listing(common, 30)} to every fold's training."
    note += f" {is_shared.sum()} more are left out, as their speakers are in both." * bool(is_shared.any())
    return Data(other.x, targets, mask, numbered(corpus.speakers)), note
