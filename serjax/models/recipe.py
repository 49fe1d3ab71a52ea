"""The learners that `train` fits and `evaluate` measures, by name, and their two modes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from serjax.core.parallel import aligned_empty
from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import in_one_vocabulary
from serjax.errors import InputError, listing
from serjax.features.encoders import emphasis_of, penalties_for
from serjax.features.extract import Dataset, check_same_features
from serjax.learners.bayes import NaiveBayes
from serjax.learners.contract import Learner
from serjax.learners.forest import RandomForest
from serjax.learners.linear import LinearSVM
from serjax.learners.networks import MLP, Ensemble, Stacked
from serjax.learners.normalizers import CSHE
from serjax.learners.pipeline import Pipeline, scaled
from serjax.learners.ridge import KernelRidge
from serjax.learners.targets import Target

MODES = ("per-clip", "per-speaker")
RECOGNIZER = "recognizer"
# The rank of each one's kernel.
_RECOGNIZERS = {RECOGNIZER: 256, "recognizer-exact": 0}
SECOND_PAPER: dict[str, Learner] = {
    "svm": LinearSVM(0.05, unit_range=True, upsample=True),
    "rf": RandomForest(),
    "nb": NaiveBayes(),
    "ridge": KernelRidge((1.0,), gamma=0.25, relevance=0.0, calibrated=False),
}
_FIRST_PAPER: dict[str, Learner] = {
    "mlp": MLP(weighted=True),
    "ensemble": Ensemble(),
    "stack-svm": Stacked(),
    "stack-mlp": Stacked(MLP(weighted=True)),
}


def check_modes(modes: Sequence[str]) -> None:
    if not modes or not set(modes) <= set(MODES):
        raise InputError(f"the mode must be per-clip or per-speaker, not {listing(modes) or 'none'}")


def check_learner_name(learner: str | Learner) -> None:
    names = (*_RECOGNIZERS, *SECOND_PAPER, *_FIRST_PAPER)
    if isinstance(learner, str) and learner not in names:
        raise InputError(f"there is no learner {learner!r}. Choose from {listing(names, 20)}")


def pipelines(learner: str | Learner, columns: Sequence[str], target: Target) -> dict[str, Pipeline]:
    """The learner in each mode. One that normalises by other clips itself has only `per-speaker`."""
    return {mode: scaled(target.learner(pipeline)) for mode, pipeline in _by_mode(learner, columns, target).items()}


def _by_mode(learner: str | Learner, columns: Sequence[str], target: Target) -> dict[str, Pipeline]:
    check_learner_name(learner)
    if isinstance(learner, str) and learner in _RECOGNIZERS:
        clip = KernelRidge(emphasis=emphasis_of(columns), rank=_RECOGNIZERS[learner])
        if not target.learner(clip).regresses and (penalties := penalties_for(columns)):
            clip = clip.replace(penalties=penalties)
        # Equalised speakers are alike, so calibration may learn more from each.
        return dict(zip(MODES, (scaled(clip), scaled(clip.replace(shrinkage=3.0), [CSHE("normal")]))))
    equaliser = CSHE("pooled" if isinstance(learner, str) and learner in _FIRST_PAPER else "normal")
    plain = (SECOND_PAPER | _FIRST_PAPER)[learner] if isinstance(learner, str) else learner
    if any(step.within for step in scaled(plain).normalizers):
        return {"per-speaker": scaled(plain)}
    return dict(zip(MODES, (scaled(plain), scaled(plain, [equaliser]))))


def describe_recipe(learner: str | Learner, target: Target) -> str:
    if isinstance(learner, str) and learner in _RECOGNIZERS:
        kernel = "a second-order" if _RECOGNIZERS[learner] else "a Gaussian"
        return f"relevance-weighted ridge with {kernel} kernel, tuned and calibrated on held-out training speakers"
    return next(iter(pipelines(learner, (), target).values())).describe()


def combined(datasets: Sequence[Dataset]) -> Dataset:
    """One dataset in which each class has one spelling, and speakers of different corpora stay different."""
    if len(datasets) == 1:
        return datasets[0]
    check_same_features(datasets)
    corpora = [in_one_vocabulary(dataset.corpus) for dataset in datasets]
    clips = pd.concat(
        [
            corpus.clips.assign(speaker=np.char.add(f"{corpus.name}/", corpus.speakers), source=at)
            for at, corpus in enumerate(corpora)
        ],
        ignore_index=True,
    )
    notes = tuple(note for corpus in corpora for note in corpus.notes)
    corpus = Corpus("+".join(corpus.name for corpus in corpora), clips, None, notes, any(c.synthetic for c in corpora))
    x = np.concatenate([dataset.x for dataset in datasets], out=aligned_empty((len(clips), datasets[0].x.shape[1])))
    audio = np.concatenate([dataset.audio for dataset in datasets])
    return replace(next((one for one in datasets if one.extractors), datasets[0]), corpus=corpus, x=x, audio=audio)
