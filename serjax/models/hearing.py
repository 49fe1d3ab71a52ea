"""Keeping clips without speech from a model."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from serjax.corpora.corpus import Corpus
from serjax.features.extract import Dataset, extract
from serjax.features.speech import LEAST_LIKENESS, SpeechCheck

NO_SPEECH = "no-speech"
# For fewer clips, looking in a large cache takes longer than extracting.
FEWEST_CLIPS_TO_CACHE = 8
_ROW = " row"


class Heard(NamedTuple):
    """All readable `clips` with their lengths, and the features of those at `rows`, which hold speech."""

    clips: pd.DataFrame
    seconds: np.ndarray
    speech: Dataset
    rows: np.ndarray
    skipped: tuple[str, ...]


def in_dataset(dataset: Dataset) -> Heard:
    """Features alone cannot tell, so without the audio every clip counts as speech."""
    clips, rows = dataset.corpus.clips, np.arange(len(dataset))
    if dataset.audio["rate"].all() and all(map(os.path.exists, clips.get("path", [""]))):
        rows = rows[_checked(dataset.corpus.without_table(), False).x[:, 0] > LEAST_LIKENESS]
    speech = dataset if len(rows) == len(dataset) else dataset.take(rows)
    return Heard(clips, dataset.audio["seconds"], speech, rows, dataset.skipped)


def in_audio(corpus: Corpus, is_empty: np.ndarray, features: Callable[[Corpus], Dataset], skip: bool) -> Heard:
    """Only speech is given to `features`. `is_empty` marks clips that are known to hold none."""
    checked = _checked(replace(corpus, clips=corpus.clips.assign(**{_ROW: np.arange(len(corpus))})), skip)
    clips = checked.corpus.clips
    spoken = (checked.x[:, 0] > LEAST_LIKENESS) & ~is_empty[clips[_ROW]]
    speech = features(checked.corpus.take(spoken)) if spoken.any() else checked.take(spoken)
    kept = ~spoken | clips[_ROW].isin(speech.corpus.clips[_ROW]).to_numpy()
    skipped = tuple(dict.fromkeys((*checked.skipped, *speech.skipped)))
    clips, seconds = clips[kept].reset_index(drop=True), checked.audio["seconds"][kept]
    return Heard(clips, seconds, speech, np.flatnonzero(spoken[kept]), skipped)


def _checked(corpus: Corpus, skip: bool) -> Dataset:
    return extract(corpus, SpeechCheck(), skip_unreadable=skip, cache=len(corpus) >= FEWEST_CLIPS_TO_CACHE)
