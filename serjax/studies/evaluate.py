"""Learners' accuracy on speakers that they have not seen, over corpora and feature sets."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from serjax.corpora.corpus import Corpus, clip_names
from serjax.corpora.metadata import column_of
from serjax.errors import InputError, listed, listing
from serjax.features.conditions import listed_conditions, listed_copies
from serjax.features.extract import Dataset, check_same_features
from serjax.files import PathLike
from serjax.learners.contract import Learner
from serjax.learners.rated import find_target
from serjax.learners.targets import Target
from serjax.learners.training_data import labelled
from serjax.models.recipe import (
    RECOGNIZER,
    check_learner_name,
    check_modes,
    describe_recipe,
    pipelines,
)
from serjax.models.training import train
from serjax.studies.folds import Plan, cross_validated
from serjax.studies.grid import System, Trial, check_columns, grid_findings
from serjax.studies.grid_study import GridStudy, check_names
from serjax.studies.results import Results
from serjax.studies.score import scored
from serjax.studies.study import Findings, Fitter
from serjax.studies.within_corpus import Experiment, check_early


@dataclass(frozen=True, kw_only=True)
class Evaluation(GridStudy):
    """Fits what `train` would afresh in each fold, tuning included. It takes `GridStudy`'s settings too.

    Datasets whose corpora have one name are that corpus in several feature sets.

    Attributes:
        test_speakers: The speakers to test on. See `speaker_splits`.
        folds: How many folds, or `speaker`.
        hold_out: A column, such as `sentence`, whose values are kept unseen as the speakers are.
        target: `category` for the corpus's own labels, `arousal`, `valence`, or a `Target`.
        label_map: Signs of arousal and valence for further labels.
        soft_labels: Train on listeners' votes if the corpus has them. Testing uses the hard labels.
        learner: Any that `train` takes. By default, the recogniser.
        learners: Several in its place, as a list or by name. The others are tested against the first.
        augment: Train on degraded copies too: the default mix, or one copy under each of these conditions.
        learning_curve: Measure UA with 2, 4, 8, ... training speakers too.
        train_on: The positions of datasets to train on alone. All clips of the others are then tested.
        also_train_on: The positions of datasets to add to each fold's training. These are not tested.
    """

    name: ClassVar = "evaluate"
    title: ClassVar = "Accuracy on unseen speakers"
    later_settings: ClassVar = (
        *("by", "conditions", "importance", "hold_out", "learners"),
        *("augment", "learning_curve", "train_on", "also_train_on", "ratings"),
    )

    test_speakers: str | Sequence[str] | None = None
    folds: int | str | None = None
    hold_out: str | None = None
    target: str | Target = "category"
    label_map: Mapping[str, str] | None = None
    soft_labels: bool = True
    learner: str | Learner | None = None
    learners: Sequence[str | Learner] | Mapping[str, str | Learner] = ()
    augment: bool | Sequence[str] = False
    learning_curve: bool = False
    train_on: Sequence[int] = ()
    also_train_on: Sequence[int] = ()

    @property
    def recognised(self) -> Target:
        return find_target(self.target, self.label_map, self.ratings)

    def check(self, corpora: Sequence[Corpus]) -> None:
        """Refuses settings that cannot work on these test corpora, before any time goes into their features."""
        check_modes(self.modes)
        check_names([corpus.name for corpus in corpora])
        check_columns(corpora, listed(self.by))
        _ = [describe_recipe(learner, self.recognised) for learner in self._learners().values()]
        _ = listed_conditions(self.conditions), listed_copies(self.augment)
        splitting = self.test_speakers, self.folds, self.hold_out, self.learning_curve, self.also_train_on
        if self.train_on and any(splitting):
            raise InputError(
                "--train-on tests all clips, so it does not go with --test-speakers, --folds, --hold-out, "
                "--learning-curve or --also-train-on"
            )
        for corpus in () if self.train_on else corpora:
            check_early(corpus, self.test_speakers, self.folds, self.recognised)
            _ = self.hold_out and column_of(corpus, self.hold_out)

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        training = [datasets[at] for at in (*self.train_on, *self.also_train_on)]
        tested = _grid([one for at, one in enumerate(datasets) if at not in (*self.train_on, *self.also_train_on)])
        self.check([same[0].corpus for same in tested])
        if self.train_on:
            trials = self._transferred(tested, training, fitter.seeds)
        else:
            plans = [self._plan(dataset, same, training) for same in tested for dataset in same]
            trials = cross_validated(
                plans, fitter, listed_conditions(self.conditions), self.importance, self.learning_curve
            )
        return grid_findings(trials, listed(self.by), self._describe(datasets))

    def _describe(self, datasets: Sequence[Dataset]) -> str:
        recipes = {name: describe_recipe(learner, self.recognised) for name, learner in self._learners().items()}
        voted = {one.corpus.name: None for one in datasets if self.soft_labels and self._has_votes(one)}
        copies = ", ".join(listed_copies(self.augment))
        return (
            " ".join(f"The learner {name} is {recipe}." for name, recipe in recipes.items())
            + (
                f" Training uses the shares of votes in {listing(voted)}"
                if voted
                else f" Training uses each clip's {self.recognised.noun}"
            )
            + (f", and a copy of each clip under each of {copies}." if copies else ".")
        )

    def _learners(self) -> dict[str, str | Learner]:
        if self.learner is not None and self.learners:
            raise InputError("give learner or learners, not both")
        given = (
            listed(self.learners) if isinstance(self.learners, str) else self.learners or [self.learner or RECOGNIZER]
        )
        named = (
            dict(given)
            if isinstance(given, Mapping)
            else {one if isinstance(one, str) else one.describe(): one for one in given}
        )
        if len(named) < len(given):
            raise InputError("two learners have one name. List each once, or give them as a dictionary by name")
        for learner in named.values():
            check_learner_name(learner)
        return named

    def _labelled(self, dataset: Dataset) -> Dataset:
        return labelled(dataset, self.recognised)

    def _has_votes(self, dataset: Dataset) -> bool:
        return self.recognised.has_votes(self._labelled(dataset).corpus)

    def _plan(self, dataset: Dataset, same: Sequence[Dataset], training: Sequence[Dataset]) -> Plan:
        others = [one for one in _with_features_of(dataset, training) if not _is_same(one.corpus, dataset.corpus)]
        if training and not others:
            raise InputError(f"{dataset.corpus.name}: --also-train-on names no other corpus")
        soft_labels = self.soft_labels and self._has_votes(dataset)
        experiment = Experiment.of(dataset, self.test_speakers, self.folds, soft_labels, self.hold_out, self.recognised)
        offered = {
            System(name, mode): pipeline
            for name, learner in self._learners().items()
            for mode, pipeline in pipelines(learner, dataset.columns, self.recognised).items()
            if mode in self.modes
        }
        if {system.learner for system in offered} != set(self._learners()):
            raise InputError("this pipeline normalises clips by others, so its only mode is per-speaker")
        protocol = experiment.describe(same)
        return Plan(
            experiment, offered, listed_copies(self.augment), [*map(self._labelled, others)], self.soft_labels, protocol
        )

    def _transferred(self, tested: list[list[Dataset]], training: Sequence[Dataset], seeds: list[int]) -> list[Trial]:
        """Each model is trained once, whatever the number of corpora that it is tested on."""
        settings: dict[str, Any] = {"target": self.recognised, "soft_labels": self.soft_labels, "augment": self.augment}
        datasets, trials = [dataset for same in tested for dataset in same], {}
        for features in dict.fromkeys(dataset.set_name for dataset in datasets):
            own = {at: dataset for at, dataset in enumerate(datasets) if dataset.set_name == features}
            sources = _with_features_of(next(iter(own.values())), training)
            models = {
                name: [train(*sources, learner=learner, seed=seed, **settings) for seed in seeds]
                for name, learner in self._learners().items()
            }
            for at, dataset in own.items():
                check_same_features([sources[0], dataset])
                trials[at] = scored(self, models, self._labelled(dataset), sources)
        return [trials[at] for at in sorted(trials)]


def evaluate(
    *datasets: Dataset,
    train_on: Sequence[Dataset] = (),
    also_train_on: Sequence[Dataset] = (),
    resume: PathLike | None = None,
    **settings: Any,
) -> Results:
    """`Evaluation(**settings).run(*datasets, resume=resume)`, with the datasets to train on given as such."""
    first, second = len(datasets), len(datasets) + len(train_on)
    study = Evaluation(
        train_on=range(first, second), also_train_on=range(second, second + len(also_train_on)), **settings
    )
    return study.run(*datasets, *train_on, *also_train_on, resume=resume)


def _is_same(first: Corpus, second: Corpus) -> bool:
    """Two parts of a published corpus have one name too."""
    return first.name == second.name and set(first.speakers) == set(second.speakers)


def _with_features_of(dataset: Dataset, training: Sequence[Dataset]) -> list[Dataset]:
    """Of each training corpus, the dataset with this one's features."""
    by_corpus = defaultdict(list)
    for other in training:
        by_corpus[other.corpus.name].append(other)
    found = []
    for name, candidates in by_corpus.items():
        fitting = [one for one in candidates if one.columns == dataset.columns]
        if not (fitting := [one for one in fitting if one.set_name == dataset.set_name] or fitting):
            raise InputError(f"{name} does not have the features of {dataset.corpus.name} ({dataset.set_name})")
        found += fitting
    return found


def _grid(datasets: Sequence[Dataset]) -> list[list[Dataset]]:
    """Each corpus in each of its feature sets, with the clips that all of those have."""
    by_corpus = defaultdict(list)
    for dataset in datasets:
        by_corpus[dataset.corpus.name].append(dataset)
    for name, same in by_corpus.items():
        if len({dataset.set_name for dataset in same}) < len(same):
            raise InputError(f"{name} is given twice with the features {same[0].set_name}. Two corpora need two names")
        clips = [clip_names(dataset.corpus.clips) for dataset in same]
        counts = Counter(clip for own in clips for clip in set(own))
        kept = [np.array([counts[clip] == len(same) for clip in own]) for own in clips]
        if lost := len(counts) - kept[0].sum() if not all(mask.all() for mask in kept) else 0:
            note = f"{name}: {lost} clips that some feature set lacks are left out of all."
            same[:] = [dataset.take(mask).noting(note) for dataset, mask in zip(same, kept)]
        annotation = [dataset.corpus.clips.filter(["file", "speaker", "label", "split", "fold"]) for dataset in same]
        if not len(same[0]) or not all(annotation[0].equals(other) for other in annotation):
            raise InputError(f"{name}: its datasets differ in their clips, order or labels. Two corpora need two names")
    return list(by_corpus.values())
