"""What to predict on: any number of sources as one corpus, with long recordings cut into turns or windows."""

import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import Corpus
from serjax.corpora.databases import is_database
from serjax.corpora.folders import TABLE_SUFFIXES, Folder
from serjax.corpora.load import read_corpus
from serjax.corpora.published.naming import find_naming
from serjax.corpora.speakers import resolve_speakers
from serjax.errors import InputError
from serjax.features.extract import Dataset, clips_of
from serjax.features.extractor import Clip
from serjax.features.speech import find_turns
from serjax.files import PathLike

Source = PathLike | Sequence[PathLike] | Corpus | Dataset
Spans = list[tuple[float, float]]


def as_corpus(source: Any, wanted: Wanted, pattern: str | None = None, assume_speakers: str | None = None) -> Corpus:
    """Every recording that the sources name, in their order. A folder gives all its audio, whatever its layout."""
    if isinstance(source, Corpus):
        return source
    names = [os.fspath(source)] if isinstance(source, str | os.PathLike) else [os.fspath(name) for name in source]
    parts: list[Corpus | list[str]] = []
    for name in names:
        # Any other file is a recording, whatever its suffix.
        if name.lower().endswith(TABLE_SUFFIXES) or (is_database(name) and not os.path.isdir(name)):
            parts.append(read_corpus(name, None, None, wanted, None, ()))
            continue
        if not os.path.exists(name):
            raise InputError(f"{name}: there is no such file or folder")
        files = [os.path.join(name, file) for file in Folder.scan(name).media] if os.path.isdir(name) else [name]
        if not files:
            raise InputError(f"{name}: there is no audio below this folder")
        if parts and isinstance(parts[-1], list):
            parts[-1] += files
        else:
            parts.append(files)
    corpora = [Folder.here().corpus("the input", part) if isinstance(part, list) else part for part in parts]
    if len(corpora) != 1 and (not corpora or any(corpus.table for corpus in corpora)):
        raise InputError("give recordings, folders and manifests, or else one feature table")
    clips = pd.concat([corpus.clips for corpus in corpora], ignore_index=True)
    clips = clips.dropna(axis=1).assign(**{time: clips[time] for time in ("start", "end") if time in clips})
    corpus = replace(corpora[0], clips=clips.fillna({"start": 0.0}))
    return resolve_speakers(find_naming(pattern).apply(corpus) if pattern else corpus, assume_speakers)


def in_windows(corpus: Corpus, window: float) -> Corpus:
    """Each longer clip becomes equal windows of about `window` seconds."""

    def windows(clip: Clip, seconds: float) -> Spans:
        edges = np.linspace(0, seconds, round(seconds / window) + 1).round(3)
        return list(itertools.pairwise(edges))

    return _cut(corpus, window, windows)[0]


def in_turns(corpus: Corpus, longer_than: float, longest_turn: float) -> tuple[Corpus, np.ndarray]:
    """Each clip over `longer_than` seconds becomes its turns of speech. The mask is of those that have none."""
    from serjax.features.audio import read_audio

    return _cut(corpus, longer_than, lambda clip, _: find_turns(read_audio(*clip).signal, longest_turn))


def _cut(corpus: Corpus, longer_than: float, parts: Callable[[Clip, float], Spans]) -> tuple[Corpus, np.ndarray]:
    from serjax.features.audio import duration

    found, is_cut = [], False
    for row, clip in enumerate(clips_of(corpus)):
        own = [(row, clip.start, clip.end, False)]
        with suppress(InputError):  # Extraction names every unreadable clip in one message.
            seconds = (duration(clip.path) if np.isnan(clip.end) else clip.end) - clip.start
            if seconds > longer_than:
                spans = parts(clip, seconds)
                own = [(row, clip.start + a, clip.start + b, False) for a, b in spans] or [(*own[0][:3], True)]
                is_cut |= bool(spans)
        found += own
    rows, starts, ends, is_empty = map(np.array, zip(*found))
    clips = corpus.clips.iloc[rows].reset_index(drop=True).assign(start=starts, end=ends) if is_cut else corpus.clips
    return replace(corpus, clips=clips), is_empty
