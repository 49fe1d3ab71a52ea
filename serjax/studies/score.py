"""A trained model against the labels of corpora that it has not seen."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from serjax.core.models.kernel import gaussian_kernel
from serjax.core.models.ridge import RidgeState
from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import in_one_vocabulary
from serjax.corpora.ratings import in_units
from serjax.errors import InputError, listed, listing
from serjax.features.conditions import CLEAN, listed_conditions
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.erasure import withheld_for
from serjax.learners.targets import Target
from serjax.learners.training_data import labelled, usable
from serjax.models.head import Head
from serjax.models.model import Recognizer
from serjax.models.provenance import refuse_seen
from serjax.models.recipe import MODES, check_modes
from serjax.models.storage import load_model
from serjax.studies.grid import System, Trial, check_columns, grid_findings
from serjax.studies.grid_study import GridStudy, check_names
from serjax.studies.measures.concordance import across_scales
from serjax.studies.probes import Asked, Probe
from serjax.studies.results import Cell, Results
from serjax.studies.study import Findings, Fitter


@dataclass(frozen=True, kw_only=True)
class Scoring(GridStudy):
    """Tests a model on all clips of the classes or ratings that both sides have. Its training clips are refused.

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

    @property
    def recognised(self) -> Target:
        return self.recognizer.target(self.label_map, self.ratings)

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        model, about = self.recognizer, self.recognizer.about
        if len(fitter.seeds) > 1:
            raise InputError("a trained model has one set of answers, so it takes no seeds")
        check_modes(self.modes)
        check_names([dataset.corpus.name for dataset in datasets])
        check_columns([dataset.corpus for dataset in datasets], listed(self.by))
        models = {about.get("learner", "recognizer"): [model]}
        trials = [scored(self, models, labelled(model.dataset_of(dataset), self.recognised)) for dataset in datasets]
        return grid_findings(trials, listed(self.by), f"The recipe is {about['recipe']}.")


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
    dataset, target = usable(replace(dataset, corpus=in_one_vocabulary(dataset.corpus)), None), study.recognised
    corpus, first = dataset.corpus, next(iter(models.values()))[0]
    known = [target.spelling(output) for output in first.classes]
    outputs = tuple(output for output in target.outputs(corpus) if output in known)
    truth = target.truth(corpus, outputs)
    if len(outputs) < target.fewest_outputs or not (is_tested := target.known(truth)).any():
        raise InputError(
            f"{corpus.name} has {listing(target.outputs(corpus), 12)}, and the model {listing(first.classes, 12)}: too "
            "few are shared. --merge renames classes"
        )
    test, truth = np.flatnonzero(is_tested), truth[is_tested]
    units = target.units(corpus, outputs, truth)
    measure, on_scales = across_scales(corpus.name, first.units, units)
    sources = listing([one["name"] for one in first.about["trained_on"]], 20)
    protocol = (
        f"{corpus.name}: {len(test):,} clips of {len(set(corpus.speakers[test]))} speakers are tested after training "
        f"on {sources}. {target.describe(outputs, truth, ' that both sides have')}"
    )
    notes = [*on_scales, *_notes(first, dataset), *_unshared(target, corpus, known, (~is_tested).sum())]
    trial = Trial(dataset, target, outputs, np.where(is_tested, "test", ""), protocol, notes, measure=measure)
    probe = Probe(dataset, test, listed_conditions(study.conditions), lambda: voices)
    erasure, shared = target.erasure(corpus.name, corpus.speakers[test], truth), [known.index(o) for o in outputs]

    def answer(heads: Sequence[Head], x: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        found = np.stack([head.answers(head.equalised(x, speakers), shared) for head in heads])
        return in_units(found, outputs, first.units, units, by_moments=False)

    for learner, seeds in models.items():
        for system in (System(learner, mode) for mode in MODES if mode in study.modes):
            heads = [model.heads[system.mode] for model in seeds if system.mode in model.heads]
            if not heads or (erasure and heads[0].pipeline.by_speaker):
                trial.withheld[system] = withheld_for(erasure) if heads else f"The model has no {system.mode} mode."
                continue
            permute = study.importance and all(other.learner != learner for other in trial.cells)
            found = {Asked(CLEAN): probe.clean(partial(answer, heads)), **probe.scores(partial(answer, heads), permute)}
            trial.cells[system] = {asked: Cell(test, truth, scores) for asked, scores in found.items()}
            trial.probabilities |= {system} if heads[0].gives_probabilities else set()
    return trial


def _notes(model: Recognizer, dataset: Dataset) -> list[str]:
    """It refuses what the model was trained on."""
    corpus, notes = dataset.corpus, [*model.about["notes"], *dataset.corpus.notes]
    if model.provenance is not None:
        refuse_seen(model.provenance, dataset)
    else:
        if corpus.name in [one["name"] for one in model.about["trained_on"]] or _holds_features_of(model, dataset):
            raise InputError(f"{corpus.name}: the model was trained on this corpus, or on recordings of it")
        notes.append("This model holds no record of its training clips, so copies of them may go unnoticed.")
    return notes + ["The model was trained on synthetic audio."] * model.about["synthetic"]


def _unshared(target: Target, corpus: Corpus, known: Sequence[str], untested: int) -> list[str]:
    notes, own = [], target.outputs(corpus)
    if untested:
        others = listing([output for output in own if output not in known], 30)
        cause = f"the model lacks their class: {others}" if others else f"they have no {target.noun}"
        notes.append(f"{corpus.name}: {untested:,} clips are not tested, as {cause}.")
    if unused := [output for output in known if output not in own]:
        notes.append(f"{corpus.name} is not tested on {listing(unused, 30)}, so the model may not answer that.")
    return notes


def _holds_features_of(model: Recognizer, dataset: Dataset) -> bool:
    """A model of format 1 is kernel ridge, whose kernel is 1 between a training clip and itself."""
    state = next(iter(model.heads.values())).state.learner
    if not isinstance(state, RidgeState):
        return False
    some = dataset.x[:: max(len(dataset) // 256, 1)]
    return bool(gaussian_kernel(state.space(some), state.support, 1.0).max() > 0.999)
