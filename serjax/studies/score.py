"""A trained model against the labels of corpora that it has not seen."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from serjax.core.models.kernel import gaussian_kernel
from serjax.core.models.ridge import RidgeState
from serjax.corpora.corpus import DIMENSIONS, Corpus
from serjax.corpora.labels import canonical, in_one_vocabulary
from serjax.errors import InputError, listing
from serjax.features.conditions import CLEAN, listed_conditions
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.erasure import label_erasure
from serjax.learners.targets import find_target
from serjax.learners.training_data import usable
from serjax.models.head import Head
from serjax.models.model import Recognizer
from serjax.models.provenance import refuse_seen
from serjax.models.recipe import MODES, check_modes
from serjax.models.storage import load_model
from serjax.studies.grid import System, Trial, check_columns, grid_findings
from serjax.studies.grid_study import GridStudy, check_names, names_of
from serjax.studies.probes import Asked, Probe
from serjax.studies.results import Cell, Results
from serjax.studies.study import Findings, Fitter

# A forest gives a class that no tree chose a probability of exactly zero.
_LOWEST_SCORE = -1e4


@dataclass(frozen=True, kw_only=True)
class Scoring(GridStudy):
    """Tests a model on all clips of the classes that it and each corpus have. Its training clips are refused.

    Attributes:
        model: From `train` or `load_model`, or the path of its file.
        label_map: For a model of arousal or valence, their signs for further labels.
    """

    name: ClassVar = "score"
    title: ClassVar = "A trained model"

    model: Recognizer | str
    label_map: Mapping[str, str] | None = None

    @cached_property
    def recognizer(self) -> Recognizer:
        return self.model if isinstance(self.model, Recognizer) else load_model(self.model)

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        model, about = self.recognizer, self.recognizer.about
        if len(fitter.seeds) > 1:
            raise InputError("a trained model has one set of answers, so it takes no seeds")
        check_modes(self.modes)
        check_names([dataset.corpus.name for dataset in datasets])
        check_columns([dataset.corpus for dataset in datasets], names_of(self.by))
        target = find_target(about["target"] if about["target"] in DIMENSIONS else "category", self.label_map)
        models = {about.get("learner", "recognizer"): [model]}
        labelled = [replace(one, corpus=target.labelled(one.corpus)) for one in map(model.dataset_of, datasets)]
        trials = [scored(self, models, dataset) for dataset in labelled]
        return grid_findings(trials, names_of(self.by), f"The recipe is {about['recipe']}.")


def score(
    model: Recognizer | PathLike, *corpora: Corpus | Dataset, skip_unreadable: bool = False, **settings: Any
) -> Results:
    """`Scoring(model=model, **settings).run(...)` on corpora, whose features it extracts, or on datasets."""
    study = Scoring(model=model if isinstance(model, Recognizer) else os.path.abspath(model), **settings)
    return study.run(*(study.recognizer.dataset_of(corpus, skip_unreadable) for corpus in corpora))


def scored(
    study: GridStudy, models: Mapping[str, Sequence[Recognizer]], dataset: Dataset, voices: Sequence[Dataset] = ()
) -> Trial:
    """Each learner's models, one a seed, which were trained on the same clips. Babble is made of `voices`."""
    dataset = usable(replace(dataset, corpus=in_one_vocabulary(dataset.corpus)), ["speaker"])
    corpus, first = dataset.corpus, next(iter(models.values()))[0]
    known = [canonical(label) for label in first.classes]
    classes = tuple(label for label in corpus.classes if label in known)
    if len(classes) < 2:
        raise InputError(
            f"{corpus.name} has {listing(corpus.classes, 12)}, and the model {listing(first.classes, 12)}: fewer than "
            "two are shared. --merge renames classes"
        )
    test = np.flatnonzero(np.isin(corpus.labels, classes))
    truth, fold = np.searchsorted(classes, corpus.labels[test]), np.where(np.isin(corpus.labels, classes), "test", "")
    trial = Trial(dataset, classes, fold, _protocol(first, dataset, classes, test), _notes(first, dataset, classes))
    probe = Probe(dataset, test, listed_conditions(study.conditions), lambda: voices)
    erasure = label_erasure(corpus.name, corpus.speakers[test], truth)
    for learner, seeds in models.items():
        for mode in (mode for mode in MODES if mode in study.modes):
            if mode not in seeds[0].heads or (erasure and seeds[0].heads[mode].pipeline.by_speaker):
                reason = f"Figures that normalise speakers are withheld: {erasure}."
                trial.withheld[System(learner, mode)] = (
                    reason if mode in seeds[0].heads else f"The model has no {mode} mode."
                )
                continue
            answer = partial(_answer, [model.heads[mode] for model in seeds], [known.index(c) for c in classes])
            permute = study.importance and all(system.learner != learner for system in trial.cells)
            found = {Asked(CLEAN): probe.clean(answer), **probe.scores(answer, permute)}
            trial.cells[System(learner, mode)] = {asked: Cell(test, truth, scores) for asked, scores in found.items()}
    trial.probabilities = set(trial.cells)
    return trial


def _answer(heads: Sequence[Head], shared: list[int], x: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Probabilities among the shared classes alone."""
    scores = (head.scores(head.equalised(x, speakers))[:, shared] for head in heads)
    return np.stack([head.softmax(np.maximum(found, _LOWEST_SCORE)) for head, found in zip(heads, scores)])


def _protocol(model: Recognizer, dataset: Dataset, classes: tuple[str, ...], test: np.ndarray) -> str:
    corpus, sources = dataset.corpus, [one["name"] for one in model.about["trained_on"]]
    return (
        f"{corpus.name}: {len(test):,} clips of {len(set(corpus.speakers[test]))} speakers are tested after training "
        f"on {listing(sources, 20)}. UA is over the {len(classes)} classes that both sides have "
        f"({listing(classes, 30)}), so chance is {100 / len(classes):.1f}%."
    )


def _notes(model: Recognizer, dataset: Dataset, classes: tuple[str, ...]) -> list[str]:
    """It refuses what the model was trained on."""
    corpus, notes = dataset.corpus, [*model.about["notes"], *dataset.corpus.notes]
    if model.provenance is not None:
        refuse_seen(model.provenance, dataset)
    else:
        if corpus.name in [one["name"] for one in model.about["trained_on"]] or _holds_features_of(model, dataset):
            raise InputError(f"{corpus.name}: the model was trained on this corpus, or on recordings of it")
        notes.append("This model holds no record of its training clips, so copies of them may go unnoticed.")
    if untested := (~np.isin(corpus.labels, classes)).sum():
        others = listing([label for label in corpus.classes if label not in classes], 30) or "no label"
        notes.append(f"{corpus.name}: {untested:,} clips are not tested, as the model lacks their class: {others}.")
    if unused := [label for label in model.classes if canonical(label) not in classes]:
        notes.append(f"{corpus.name} has no {listing(unused, 30)}, so the model may not answer that.")
    return notes + ["The model was trained on synthetic audio."] * model.about["synthetic"]


def _holds_features_of(model: Recognizer, dataset: Dataset) -> bool:
    """A model of format 1 is kernel ridge, whose kernel is 1 between a training clip and itself."""
    state = next(iter(model.heads.values())).state.learner
    if not isinstance(state, RidgeState):
        return False
    some = dataset.x[:: max(len(dataset) // 256, 1)]
    return bool(gaussian_kernel(state.space(some), state.support, 1.0).max() > 0.999)
