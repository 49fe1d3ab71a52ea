"""What to predict on: any number of sources as one corpus, with long recordings cut into windows."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import Corpus
from serjax.corpora.databases import is_database
from serjax.corpora.layouts import Folder
from serjax.corpora.load import read_corpus
from serjax.corpora.patterns import apply_pattern
from serjax.corpora.speakers import resolve_speakers
from serjax.errors import InputError
from serjax.features.extract import Dataset, clips_of
from serjax.files import PathLike

Source = PathLike | Sequence[PathLike] | Corpus | Dataset

# Here any other file is a recording, whatever its suffix.
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".arff", ".parquet", ".npz")


def as_corpus(source: Any, wanted: Wanted, pattern: str | None = None, assume_speakers: str | None = None) -> Corpus:
    """Every recording that the sources name, in their order. A folder gives all its audio, whatever its layout."""
    if isinstance(source, Corpus):
        return source
    names = [os.fspath(source)] if isinstance(source, str | os.PathLike) else [os.fspath(name) for name in source]
    parts: list[Corpus | list[str]] = []
    for name in names:
        if name.lower().endswith(_TABLES) or (is_database(name) and not os.path.isdir(name)):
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
    return resolve_speakers(apply_pattern(corpus, pattern) if pattern else corpus, assume_speakers)


def in_windows(corpus: Corpus, window: float, longer_than: float) -> Corpus:
    """Each clip over `longer_than` seconds becomes equal windows of about `window` seconds."""
    from serjax.features.audio import duration

    rows: list[int] = []
    times: list[tuple[float, float]] = []
    for row, (path, start, end) in enumerate(clips_of(corpus)):
        try:
            last = duration(path) if np.isnan(end) else end
        except InputError:
            last = start  # Extraction names every unreadable clip in one message.
        count = max(1, round((last - start) / window)) if last - start > longer_than else 1
        edges = np.linspace(start, last, count + 1).round(3)
        rows += [row] * count
        times += zip([start, *edges[1:-1]], [*edges[1:-1], end])
    if len(rows) == len(corpus):
        return corpus
    starts, ends = np.transpose(times)
    return replace(corpus, clips=corpus.clips.iloc[rows].reset_index(drop=True).assign(start=starts, end=ends))
