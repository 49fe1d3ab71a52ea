"""Joining a feature table to a corpus by file."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from serjax.corpora.corpus import COPY_OF, FEATURE_SET, Corpus, clip_names
from serjax.corpora.folders import MEDIA_SUFFIXES
from serjax.errors import InputError, listing


def _parts(file: str) -> tuple[str, ...]:
    """A path's folders and stem. Only a media suffix is dropped: the stem of `a.1` is not that of `a.2`."""
    stem, suffix = posixpath.splitext(posixpath.normpath(unicodedata.normalize("NFC", file.replace("\\", "/"))))
    return tuple((stem if suffix.lower() in MEDIA_SUFFIXES else stem + suffix).split("/"))


def rows_by_file(corpus: Corpus, files: Sequence[str]) -> list[list[int]]:
    """For each clip, the rows that name its file: exactly, or else by the longest end of its path that any has."""
    theirs, by_file, by_ending = [_parts(file) for file in files], defaultdict(list), defaultdict(list)
    for row, (file, parts) in enumerate(zip(files, theirs)):
        by_file[file].append(row)
        for start in range(len(parts)):
            by_ending[parts[start:]].append(row)
    ours = [_parts(path) for path in corpus.clips.get("path", corpus.clips["file"])]
    our_folders, partners = {parts[-2:-1] for parts in ours} - {()}, []
    for parts, file in zip(ours, corpus.clips["file"]):
        endings = (by_ending.get(parts[start:]) for start in range(len(parts)))
        found = by_file.get(file) or next(filter(None, endings), [])
        # A folder may have been renamed, but ben/1 is not anna/1 in a corpus that has both folders.
        is_anothers = len(found) == 1 and theirs[found[0]][-2:-1] in our_folders and theirs[found[0]][-2:] != parts[-2:]
        partners.append([] if is_anothers else found)
    return partners


def join_features(corpus: Corpus, features: Corpus) -> Corpus:
    """The corpus with each clip's row of a feature table, found by path or else by a unique end of the path."""
    if features.table is None:
        raise InputError(
            features.doubt or f"{features.name}: no column is known to be a feature. Give --feature-columns"
        )
    if features.clips["file"].str.contains(r"#\d+$").all():
        raise InputError(
            f"{features.name}: the table's clips have no names, and rows are never joined by position. Add a file "
            "column, or give openSMILE -instname"
        )
    timed = "start" in corpus.clips
    if timed and "start" not in features.clips:
        raise InputError(f"{features.name}: the table has no start and end, but {corpus.name} lists segments")
    times = [side.clips[["start", "end"]].to_numpy() for side in (corpus, features)] if timed else []

    partners, alone = [], []
    named = rows_by_file(corpus, features.clips["file"].tolist())
    for row, (found, name) in enumerate(zip((np.array(rows, int) for rows in named), clip_names(corpus.clips))):
        if timed:
            found = found[~(abs(times[1][found] - times[0][row]) > 1e-3).any(axis=1)]
        if len(found) > 1:
            rivals = listing(clip_names(features.clips.iloc[found]))
            raise InputError(f"{features.name}: {name} could be any of the rows {rivals}")
        partners += found.tolist()
        alone += [] if len(found) else [name]
    if alone:
        raise InputError(f"{features.name}: no row of features for {len(alone)} clips: {listing(alone)}")
    shared = np.flatnonzero(pd.Series(partners).duplicated(keep=False))
    if len(shared):
        raise InputError(f"{features.name}: one row would serve several clips: {listing(corpus.clips['file'][shared])}")
    unused = np.setdiff1d(np.arange(len(features)), partners)
    notes = features.notes
    if len(unused):
        names = listing(clip_names(features.clips.iloc[unused]))
        notes += (f"{features.name}: {len(unused)} rows belong to no clip of {corpus.name} and are unused: {names}.",)
    clips, table = corpus.without_table().clips, replace(features.table, values=features.table.values[partners])
    for name in {COPY_OF, FEATURE_SET} & set(features.clips):
        clips = clips.assign(**{name: features.clips[name].to_numpy()[partners]})
    return replace(corpus.without_table(), clips=clips, table=table).noting(*notes)
