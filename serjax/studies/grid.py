"""Figures for each corpus, feature set, learner, mode, condition and group of clips, as one set of findings."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from serjax.core.resampling.weights import inverse_frequency_weights
from serjax.core.scoring.calibration import calibration_error
from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import canonical
from serjax.corpora.metadata import column_of, groups_of, has_column
from serjax.features.conditions import CLEAN
from serjax.features.extract import Dataset
from serjax.learners.targets import Target
from serjax.studies.intervals import Resamples
from serjax.studies.measures.catalogue import MEASURES
from serjax.studies.measures.contract import Measure
from serjax.studies.probes import Asked
from serjax.studies.results import Cell, Keys
from serjax.studies.study import Findings
from serjax.studies.within_corpus import clip_table

ALL, MEAN = "all", "mean"


class Row(NamedTuple):
    """The keys of `evaluate` and `score`. A run has the last only if its target adds it."""

    corpus: str = ""
    features: str = ""
    learner: str = ""
    mode: str = ""
    condition: str = CLEAN
    group: str = ALL
    rating: str = ""

    @property
    def keys(self) -> Keys:
        return (*self[:-1], *filter(None, self[-1:]))


class System(NamedTuple):
    learner: str
    mode: str


@dataclass(eq=False)
class Trial:
    """The systems that were tested on one corpus in one feature set.

    Attributes:
        dataset: Its clips.
        target: What was learnt.
        classes: The names of the cells' score columns.
        fold: Where each clip was tested, if anywhere.
        protocol: How.
        notes: What else a reader should know.
        cells: Each system's answers to what it was asked.
        withheld: Systems without figures, and why.
        probabilities: The systems whose scores are such.
        curves: For a learner, its answers when trained on each number of speakers.
        measure: One that must take the place of the target's own.
        part: The values of the target's keys, for one of `parts`.
    """

    dataset: Dataset
    target: Target
    classes: tuple[str, ...]
    fold: np.ndarray
    protocol: str
    notes: list[str]
    cells: dict[System, dict[Asked, Cell]] = field(default_factory=dict)
    withheld: dict[System, str] = field(default_factory=dict)
    probabilities: set[System] = field(default_factory=set)
    curves: dict[str, dict[int, Cell]] = field(default_factory=dict)
    measure: str = ""
    part: Keys = ()

    @property
    def clips(self) -> pd.DataFrame:
        return clip_table(self.dataset).assign(fold=self.fold)

    def row(self, system: System) -> Row:
        return Row(self.dataset.corpus.name, self.dataset.set_name, *system, CLEAN, ALL, *self.part)

    def parts(self) -> Iterator["Trial"]:
        """A trial for each figure that its models give, such as each rating's."""

        def divided(by_system: Mapping[Any, Mapping[Any, Cell]]) -> dict[Keys, dict[Any, dict[Any, Cell]]]:
            found: dict[Keys, dict[Any, dict[Any, Cell]]] = {}
            for system, cells in by_system.items():
                for question, whole in cells.items():
                    for part, cell in whole.parts(self.target, self.classes).items():
                        found.setdefault(part, {}).setdefault(system, {})[question] = cell
            return found

        cells, curves, names = divided(self.cells), divided(self.curves), self.target.score_names(self.classes)
        for part in self.target.part_keys(self.classes):
            yield replace(self, classes=names, cells=cells.get(part, {}), curves=curves.get(part, {}), part=part)


def grid_findings(trials: Sequence[Trial], by: Sequence[str], recipe: str) -> Findings:
    """Trials of one corpus must have the same clips. Across corpora, each class gets its one name."""
    trials = [part for trial in trials for part in trial.parts()]
    measure = MEASURES[next((trial.measure for trial in trials if trial.measure), trials[0].target.measure)]
    corpora = {trial.dataset.corpus.name: trial for trial in trials}
    named = canonical if len(corpora) > 1 else str
    classes = tuple(sorted({named(label) for trial in trials for label in trial.classes}))
    offsets = dict(zip(corpora, np.cumsum([0, *(len(trial.dataset) for trial in corpora.values())])))
    groups = {name: _groups(trial, by) for name, trial in corpora.items()}
    cells: dict[Row, Cell] = {}
    withheld: dict[Keys, str] = {}
    errors: dict[Row, float] = {}
    for trial in trials:
        name, places = trial.dataset.corpus.name, [classes.index(named(label)) for label in trial.classes]
        withheld |= {trial.row(system).keys: reason for system, reason in trial.withheld.items()}
        for system, answers in trial.cells.items():
            is_probability = system in trial.probabilities
            if is_probability:
                errors[trial.row(system)] = _balanced_error(answers[Asked(CLEAN)])
            for (asked, cell), (group, members) in itertools.product(answers.items(), groups[name].items()):
                if asked.condition and (chosen := members[cell.rows]).any():
                    part = Cell(cell.rows[chosen] + offsets[name], cell.truth[chosen], cell.scores[:, chosen])
                    row = trial.row(system)._replace(condition=asked.condition, group=group)
                    cells[row] = part.among(places, len(classes), is_probability)
    means = _means([*cells, *(Row(*keys) for keys in withheld)], list(corpora))
    protocols = dict.fromkeys(trial.protocol for trial in trials)
    notes = [note for trial in trials for note in trial.notes] + _notes(list(cells), bool(errors))
    notes += [
        f"{n}: it has no column {c}." for n, t in corpora.items() for c in by if not has_column(t.dataset.corpus, c)
    ]
    facts = {
        "calibration_error": dict(zip(system_names(list(errors), list(cells)), errors.values())),
        "importance": [record for trial in trials for record in _importance(trial, measure)],
        "learning_curve": [record for trial in trials for record in _curves(trial, measure)],
    }
    return Findings(
        classes,
        pd.concat([trial.clips for trial in corpora.values()], ignore_index=True),
        {row.keys: cell for row, cell in cells.items()},
        " ".join([*protocols, recipe]),
        list(dict.fromkeys(notes)),
        _claims(list(cells), means),
        {row.keys: [part.keys for part in parts] for row, parts in means.items()},
        withheld,
        facts,
        measure=measure.name,
    )


def system_names(rows: Sequence[Row], among: Sequence[Row]) -> list[str]:
    """Each row's mode, after whichever of its rating, corpus, features and learner vary."""
    varying = [
        key for key in ("rating", "corpus", "features", "learner") if len({getattr(row, key) for row in among}) > 1
    ]
    return [" ".join(getattr(row, key) for key in (*varying, "mode")) for row in rows]


def check_columns(corpora: Sequence[Corpus], columns: Sequence[str]) -> None:
    """Each column must be in some corpus."""
    for name in columns:
        groups_of(next((corpus for corpus in corpora if has_column(corpus, name)), corpora[0]), name)


def _groups(trial: Trial, by: Sequence[str]) -> dict[str, np.ndarray]:
    corpus, groups = trial.dataset.corpus, {ALL: np.ones(len(trial.dataset), bool)}
    for name in (name for name in by if has_column(corpus, name)):
        masks = groups_of(corpus, name)
        groups |= {f"{column_of(corpus, name).name}={value}": mask for value, mask in masks.items()}
        if unknown := len(corpus) - sum(mask.sum() for mask in masks.values()):
            trial.notes.append(f"{corpus.name}: {unknown} clips have no {name}, and are in none of its groups.")
    return groups


def _means(rows: Sequence[Row], corpora: Sequence[str]) -> dict[Row, list[Row]]:
    """The mean over corpora, of what all of them have."""
    means = {row._replace(corpus=MEAN): [row._replace(corpus=name) for name in corpora] for row in rows}
    known = set(rows)
    return {row: parts for row, parts in means.items() if len(parts) > 1 and row.group == ALL and known >= set(parts)}


def _claims(cells: Sequence[Row], means: dict[Row, list[Row]]) -> list[tuple[Keys, Keys]]:
    """Each system against the first or, with one system, the modes. And each condition against clean audio."""
    rows = [row for row in (*cells, *means) if row.group == ALL]
    systems = list(dict.fromkeys((row.features, row.learner) for row in rows))

    def rival(row: Row) -> Row:
        if row.condition != CLEAN:
            return row._replace(condition=CLEAN) if row.corpus == MEAN or not means else row
        features, learner = systems[0]
        return row._replace(features=features, learner=learner) if len(systems) > 1 else row._replace(mode="per-clip")

    known = set(rows)
    return [(row.keys, rival(row).keys) for row in rows if rival(row) != row and rival(row) in known]


def _notes(rows: Sequence[Row], has_probabilities: bool) -> list[str]:
    notes = {
        "per-speaker equalises each test speaker by their own clips, without their labels. per-clip does not.": any(
            row.mode == "per-speaker" for row in rows
        ),
        "Probabilities assume equally likely classes, and the calibration error weights clips likewise.": (
            has_probabilities
        ),
    }
    return [note for note, applies in notes.items() if applies]


def _balanced_error(cell: Cell) -> float:
    weights = np.asarray(inverse_frequency_weights(np.bincount(cell.truth)))[cell.truth]
    return float(np.mean([calibration_error(scores, cell.truth, weights) for scores in cell.scores]))


def _records(
    trial: Trial, system: System, measure: Measure, cells: Sequence[Cell], weights: np.ndarray
) -> Iterator[dict[str, Any]]:
    """The estimate of each weighted sum of the cells, for `run.json`."""
    for estimate in map(Resamples(trial.clips, cells, measure).estimate, weights):
        figures = zip(("value", "low", "high"), (estimate.value, *estimate.interval))
        yield trial.row(system)._asdict() | {name: None if np.isnan(x) else round(float(x), 4) for name, x in figures}


def _importance(trial: Trial, measure: Measure) -> Iterator[dict[str, Any]]:
    """How much of the figure is lost when each group of features is permuted."""
    for system, answers in trial.cells.items():
        permuted = {asked.permuted: cell for asked, cell in answers.items() if asked.permuted}
        losses = np.hstack([np.ones((len(permuted), 1)), -np.eye(len(permuted))])
        records = _records(trial, system, measure, [answers[Asked(CLEAN)], *permuted.values()], losses)
        yield from (record | {"permuted": name} for name, record in zip(permuted, records))


def _curves(trial: Trial, measure: Measure) -> Iterator[dict[str, Any]]:
    for learner, cells in trial.curves.items():
        system = next(system for system in trial.cells if system.learner == learner)
        records = _records(trial, system, measure, list(cells.values()), np.eye(len(cells)))
        yield from (record | {"speakers": count} for count, record in zip(cells, records))
