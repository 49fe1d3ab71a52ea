"""Joining a feature table to a corpus by file."""

import posixpath
import unicodedata
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from serjax.corpora.corpus import COPY_OF, Corpus, clip_names
from serjax.corpora.layouts import MEDIA_SUFFIXES
from serjax.errors import InputError, listing


def _parts(file: str) -> tuple[str, ...]:
    """A path's folders and stem. Only a media suffix is dropped: the stem of `a.1` is not that of `a.2`."""
    stem, suffix = posixpath.splitext(posixpath.normpath(unicodedata.normalize("NFC", file)))
    return tuple((stem if suffix.lower() in MEDIA_SUFFIXES else stem + suffix).split("/"))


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
    by_ending = defaultdict(list)
    theirs = [_parts(file) for file in features.clips["file"]]
    for row, parts in enumerate(theirs):
        for start in range(len(parts)):
            by_ending[parts[start:]].append(row)
    by_file = features.clips.groupby("file", sort=False).indices
    timed = "start" in corpus.clips
    if timed and "start" not in features.clips:
        raise InputError(f"{features.name}: the table has no start and end, but {corpus.name} lists segments")
    times = [side.clips[["start", "end"]].to_numpy() for side in (corpus, features)] if timed else []

    ours = [_parts(path.replace("\\", "/")) for path in corpus.clips.get("path", corpus.clips["file"])]
    our_folders = {parts[-2:-1] for parts in ours} - {()}
    partners, alone = [], []
    for row, (parts, file, name) in enumerate(zip(ours, corpus.clips["file"], clip_names(corpus.clips))):
        endings = (by_ending.get(parts[start:]) for start in range(len(parts)))
        found = np.asarray(by_file[file] if file in by_file else next(filter(None, endings), []), dtype=int)
        # A folder may have been renamed, but ben/1 is not anna/1 in a corpus that has both folders.
        if len(found) == 1 and theirs[found[0]][-2:-1] in our_folders and theirs[found[0]][-2:] != parts[-2:]:
            found = found[:0]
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
    clips, table = corpus.clips, replace(features.table, values=features.table.values[partners])
    if COPY_OF in features.clips:
        clips = clips.assign(**{COPY_OF: features.clips[COPY_OF].to_numpy()[partners]})
    return replace(corpus.without_table(), clips=clips, table=table).noting(*notes)
