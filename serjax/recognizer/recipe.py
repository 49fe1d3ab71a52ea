"""The one recipe that `train` fits and `evaluate` measures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from serjax.core.data import Data
from serjax.core.equalisation import cshe
from serjax.corpora.corpus import VOTES, Corpus
from serjax.corpora.dimensions import with_dimension
from serjax.corpora.labels import canonical, rename_classes
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset, check_same_features
from serjax.learners.ridge import KernelRidge

RECIPE_NAME = "relevance-weighted kernel ridge, tuned and calibrated on held-out training speakers"
MODES = ("per-clip", "per-speaker")


def check_modes(modes: Sequence[str]) -> None:
    if not modes or not set(modes) <= set(MODES):
        raise InputError(f"the mode must be per-clip or per-speaker, not {listing(modes) or 'none'}")


def recipe(columns: Sequence[str], mode: str) -> KernelRidge:
    """The learner for these features.

    Whisper's layer 0 has seen no context, and tells speakers apart better than emotions, so it gets no weight.
    Equalised speakers are alike, so calibration may then learn more from each.
    """
    emphasis = np.array([not re.match(r"whisper\d+_layer0_", name.rpartition(".")[2]) for name in columns], np.float32)
    return KernelRidge(
        emphasis=emphasis if emphasis.any() else 1 + emphasis, shrinkage=40.0 if mode == "per-clip" else 3.0
    )


def in_mode(data: Data, mode: str) -> Data:
    """Per speaker, each speaker's features are equalised onto the normal distribution. Nothing is fitted for that."""
    return data._replace(x=cshe(data.x, data.speakers)) if mode == "per-speaker" else data


def has_votes(corpus: Corpus) -> bool:
    return any(VOTES + label in corpus.clips for label in corpus.classes)


def for_target(corpus: Corpus, target: str, label_map: Mapping[str, str] | None) -> Corpus:
    """The corpus with its own categories as labels, or with binary arousal or valence."""
    return corpus if target == "category" else with_dimension(corpus, target, label_map)


def combined(datasets: Sequence[Dataset]) -> Dataset:
    """One dataset in which each class has one spelling, and speakers of different corpora stay different."""
    if len(datasets) == 1:
        return datasets[0]
    check_same_features(datasets)
    corpora = [
        rename_classes(dataset.corpus, {label: canonical(label) for label in dataset.corpus.classes})
        for dataset in datasets
    ]
    clips = pd.concat(
        [
            corpus.clips.assign(speaker=np.char.add(f"{corpus.name}/", corpus.speakers), source=at)
            for at, corpus in enumerate(corpora)
        ],
        ignore_index=True,
    )
    notes = tuple(note for corpus in corpora for note in corpus.notes)
    corpus = Corpus("+".join(corpus.name for corpus in corpora), clips, None, notes, any(c.synthetic for c in corpora))
    x, audio = (np.concatenate([getattr(dataset, part) for dataset in datasets]) for part in ("x", "audio"))
    return replace(datasets[0], corpus=corpus, x=x, audio=audio)
