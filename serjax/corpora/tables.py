"""Manifests and feature tables as corpora, and joining features to labels by file."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from serjax.corpora.annotation import typed_clips
from serjax.corpora.columns import FEWEST_FEATURES
from serjax.corpora.corpus import VOTES, Corpus, FeatureMatrix, clip_names
from serjax.corpora.labels import canonical
from serjax.corpora.layouts import MEDIA_SUFFIXES
from serjax.corpora.sheets import Sheet, read_sheet
from serjax.errors import InputError, listing

_GENERIC_STEMS = ("manifest", "labels", "metadata", "data", "files", "index", "features")


def read_table(path: Path, named: Mapping[str, str], as_features: bool = False) -> Corpus:
    """A manifest or a feature table. A table with few numeric columns is a manifest if its audio exists."""
    sheet = read_sheet(path, named)
    files = sheet.annotation.get("file", [])
    nameless = not files or set(files) <= {"unknown", "noname"}
    if nameless:
        sheet.annotation["file"] = [f"{path.name}#{row + 1}" for row in range(len(sheet.lines))]
    clips = typed_clips(sheet.annotation, sheet.place, sheet.delimiter)
    folder = path.absolute().parent
    name = folder.name if path.stem.casefold() in _GENERIC_STEMS else path.stem
    paths = [os.path.normpath(os.path.join(folder, os.path.expanduser(file))) for file in clips["file"]]
    has_features = as_features or nameless or len(sheet.columns) >= FEWEST_FEATURES
    if sheet.columns and not has_features:
        binary = path.suffix.lower() in (".npz", ".arff")
        has_features = binary or not any(Path(file).suffix.lower() in MEDIA_SUFFIXES for file in paths)
    if has_features:
        return _without_repeats(_with_features(Corpus(name, clips), sheet), sheet, clips["file"], nameless)
    corpus = Corpus(name, clips.assign(path=paths))
    return _without_repeats(_take_votes_from_numeric(corpus, sheet)[0], sheet, paths, nameless)


def _take_votes_from_numeric(corpus: Corpus, sheet: Sheet) -> tuple[Corpus, list[int]]:
    """Numeric columns named after the classes hold votes. Returns their positions too."""
    classes = {canonical(label): label for label in corpus.classes} if "label" in corpus.clips else {}
    found = {at: classes[canonical(name)] for at, name in enumerate(sheet.columns) if canonical(name) in classes}
    # With classes 0, 1, 2 and an embedding whose columns are 0, 1, 2, ... the names mean nothing.
    found = {at: label for at, label in found.items() if not label.isdigit()}
    if len(found) == len(classes) and not any(name.startswith(VOTES) for name in corpus.clips):
        votes = {VOTES + label: np.nan_to_num(sheet.values[:, at]).astype(float) for at, label in found.items()}
        corpus = replace(corpus, clips=corpus.clips.assign(**votes))
    return corpus, list(found)


def _recodings(corpus: Corpus, values: np.ndarray) -> list[int]:
    """Whole-number columns that only spell the label or the speaker another way."""
    whole = np.flatnonzero((values[:100] == np.round(values[:100])).all(axis=0)).tolist()
    found = []
    for role in {"label", "speaker"} & set(corpus.clips):
        _, first, codes = np.unique(corpus.clips[role].to_numpy(str), return_index=True, return_inverse=True)
        if len(first) > 1 and len(codes) >= 5 * len(first):
            code_books = ((at, values[first, at]) for at in whole)
            found += [
                at for at, book in code_books if len(set(book)) == len(book) and (book[codes] == values[:, at]).all()
            ]
    return found


def _with_features(corpus: Corpus, sheet: Sheet) -> Corpus:
    if sheet.flaw:
        raise InputError(sheet.flaw)
    corpus, votes = _take_votes_from_numeric(corpus, sheet)
    unwanted = sorted({*votes, *_recodings(corpus, sheet.values)})
    values = np.delete(sheet.values, unwanted, axis=1) if unwanted else sheet.values
    columns = tuple(name for at, name in enumerate(sheet.columns) if at not in unwanted)
    if not columns:
        raise InputError(f"{sheet.source}: there is no numeric column to use as a feature")
    aside = listing([*sheet.set_aside, *(sheet.columns[at] for at in unwanted)], 30) or "none"
    note = f"{sheet.source.name}: {len(columns)} columns are features. Set aside: {aside}."
    return replace(corpus, table=FeatureMatrix(values, columns)).noting(note)


def _without_repeats(corpus: Corpus, sheet: Sheet, identities: list[str], nameless: bool) -> Corpus:
    """Drops rows that repeat an earlier one, as a second openSMILE run leaves them, and refuses contradictions."""
    clips, table = corpus.clips, corpus.table
    if nameless:
        if table is None:
            return corpus
        identities = [str(hash(row.tobytes())) for row in table.values]
    keys = pd.DataFrame({"clip": list(identities), **{time: clips[time] for time in ("start", "end") if time in clips}})
    facts = pd.concat([keys, clips.drop(columns=["file", "path", "start", "end"], errors="ignore")], axis=1)
    if nameless:
        # Without names, only a table that is whole copies of itself is known to repeat.
        repeats = facts.duplicated().to_numpy()
        half = len(repeats) - repeats.sum()
        repeats = repeats & (not repeats[:half].any() and len(repeats) % half == 0)
    else:
        repeats = keys.duplicated().to_numpy()
        group = keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
        first = np.flatnonzero(~repeats)[group]
        same_facts = facts.duplicated().to_numpy()
        for row in np.flatnonzero(repeats).tolist():
            clip = f"{sheet.place(row)}: {clips['file'][row]} is already listed at {sheet.lines[first[row]]}"
            if table is not None and not np.array_equal(table.values[row], table.values[first[row]]):
                raise InputError(f"{clip} with other features. One row a clip is needed, not one a frame")
            if not same_facts[row]:
                raise InputError(f"{clip} with another speaker, label or split")
    if table is not None and "start" in clips and (clips["end"] - clips["start"]).median() < 0.1:
        raise InputError(f"{sheet.source}: the rows are frames of under 0.1 s. One row a clip is needed")
    if not repeats.any():
        return corpus
    return corpus.take(~repeats).noting(f"{sheet.source.name}: {repeats.sum()} repeated rows are used once.")


def _parts(file: str) -> tuple[str, ...]:
    """A path's folders and stem. Only a media suffix is dropped: the stem of `a.1` is not that of `a.2`."""
    stem, suffix = posixpath.splitext(posixpath.normpath(file))
    return tuple((stem if suffix.lower() in MEDIA_SUFFIXES else stem + suffix).split("/"))


def join_features(corpus: Corpus, features: Corpus) -> Corpus:
    """The corpus with each clip's row of a feature table, found by path or else by a unique end of the path."""
    assert features.table is not None
    by_ending = defaultdict(list)
    for row, file in enumerate(features.clips["file"]):
        parts = _parts(file)
        for start in range(len(parts)):
            by_ending[parts[start:]].append(row)
    by_file = features.clips.groupby("file", sort=False).indices
    timed = "start" in corpus.clips
    if timed and "start" not in features.clips:
        raise InputError(f"{features.name}: the table has no start and end, but {corpus.name} lists segments")
    times = [side.clips[["start", "end"]].to_numpy() for side in (corpus, features)] if timed else []

    partners, alone = [], []
    for row, (file, name) in enumerate(zip(corpus.clips["file"], clip_names(corpus.clips))):
        parts = _parts(corpus.clips["path"].iat[row].replace("\\", "/") if "path" in corpus.clips else file)
        endings = (by_ending.get(parts[start:]) for start in range(len(parts)))
        found = np.asarray(by_file[file] if file in by_file else next(filter(None, endings), []), dtype=int)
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
    return replace(corpus, table=replace(features.table, values=features.table.values[partners])).noting(*notes)
