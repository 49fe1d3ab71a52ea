"""Manifests and feature tables as corpora."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from serjax.corpora.annotation import typed_clips
from serjax.corpora.cells import is_number, to_number
from serjax.corpora.columns import FEWEST_FEATURES
from serjax.corpora.corpus import VOTES, Corpus, FeatureMatrix
from serjax.corpora.labels import canonical
from serjax.corpora.layouts import MEDIA_SUFFIXES
from serjax.corpora.sheets import Sheet, read_sheet
from serjax.errors import InputError, listing

_LONGEST_FRAME = 0.1
_FRAMES = f"the rows are frames of under {_LONGEST_FRAME} s. One row a clip is needed"
_GENERIC_STEMS = ("manifest", "labels", "metadata", "data", "files", "index", "features")


def read_table(path: Path, named: Mapping[str, str], as_features: bool = False) -> Corpus:
    """A manifest or a feature table. A table with few numeric columns is a manifest if its audio exists."""
    sheet = read_sheet(path, named)
    files = sheet.annotation.get("file", [])
    nameless = not files or set(files) <= {"unknown", "noname"}
    if nameless:
        sheet.annotation["file"] = [f"{path.name}#{row + 1}" for row in range(len(sheet.lines))]
    frame_times = [to_number(cell) for cell in sheet.annotation.pop("frametime", [])[:1000] if is_number(cell)]
    steps = np.diff(frame_times)
    if len(steps) and 0 < np.median(steps) < _LONGEST_FRAME and np.isclose(steps, np.median(steps), 0.01).mean() > 0.8:
        raise InputError(f"{path}: {_FRAMES}")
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
    if table is not None and "start" in clips and (clips["end"] - clips["start"]).median() < _LONGEST_FRAME:
        raise InputError(f"{sheet.source}: {_FRAMES}")
    if not repeats.any():
        return corpus
    return corpus.take(~repeats).noting(f"{sheet.source.name}: {repeats.sum()} repeated rows are used once.")
