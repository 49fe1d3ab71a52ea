"""Manifests and feature tables as corpora."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from serjax.corpora.annotation import typed_metadata, typed_roles
from serjax.corpora.arff import WEIGHT
from serjax.corpora.cells import is_missing, is_number, spell
from serjax.corpora.columns import Wanted, built_column, could_be, fields_of, find_roles, only_one, squash
from serjax.corpora.corpus import DIMENSIONS, VOTES, Corpus, FeatureMatrix
from serjax.corpora.evidence import annotation_in_disguise, doubt_about
from serjax.corpora.folders import MEDIA_SUFFIXES
from serjax.corpora.labels import canonical
from serjax.corpora.locating import Locator
from serjax.corpora.repeats import refuse_frames, without_repeats
from serjax.corpora.sheets import Sheet, read_sheet
from serjax.corpora.times import read_times, refuse_unclear_times
from serjax.errors import InputError, listing

_NOTHING_TO_READ = (
    "no header names a 'file' column, and no column is known to be a feature. Start with the line file,speaker,label, "
    "or give --column file=NAME or --feature-columns NAME,NAME*"
)
_GENERIC_STEMS = ("manifest", "labels", "metadata", "data", "files", "index", "features", "wav")
_IDS = ("id", "key", "utt", "uttid", "utterance", "utteranceid", "clipid", "fileid", "audioid", "sampleid")
# How pandas, R and readr head a column of row names.
_ROW_NAMES = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|X|\.\.\.1")


def read_table(path: Path, wanted: Wanted) -> Corpus:
    return corpus_of(read_sheet(path, wanted), wanted)


def corpus_of(sheet: Sheet, wanted: Wanted, use_features: bool = True, folder: Path | None = None) -> Corpus:
    """A manifest, a feature table, or both at once where a feature table's audio is there too.

    Its files are relative to `folder`, which by default is the table's own.
    """
    path, wanted = sheet.source, wanted.with_defaults(sheet.roles)
    folder = (folder or path.parent).absolute()
    sheet, locator = _with_built_columns(sheet, wanted), Locator(str(folder))
    roles = _roles(sheet, wanted, locator)
    annotation = {role: sheet.cells[at] for role, at in roles.items()}
    nameless = all(is_missing(file) or file == "noname" for file in set(annotation.pop("file", ())))
    files = [f"{path.name}#{row + 1}" for row in range(len(sheet.lines))] if nameless else sheet.cells[roles["file"]]
    times = read_times(sheet, wanted, list(roles.values()))
    clips = typed_roles({"file": files, **annotation}, sheet.place, sheet.delimiter).assign(**times.columns)
    refuse_frames(sheet, clips, nameless)
    used = [*roles.values(), *times.used]
    if not sheet.columns:
        refuse_unclear_times(sheet, wanted, used, clips)
    is_named = wanted.features or set(wanted.known_features) & set(sheet.columns)
    disguised = [] if is_named else annotation_in_disguise(sheet.columns, sheet.values, clips)
    metadata = _metadata(sheet, used, disguised)
    columns = tuple(np.delete(np.array(sheet.columns, object), disguised))
    located = None if nameless else locator.leading_to(files)
    has_audio = any(sheet.unpacked) or located is not None
    unexplained = metadata[[name for name in metadata if not wanted.is_rating(name)]]
    doubt = "" if is_named or sheet.is_matrix else doubt_about(unexplained, columns, has_audio)
    if nameless and not columns:
        raise InputError(f"{path}: {_NOTHING_TO_READ}")
    doubt = (f"{path}: {doubt}" if doubt else sheet.flaw) if use_features else ""
    if doubt and columns and not has_audio:
        raise InputError(doubt)
    if has_audio or not (columns or doubt):
        unpacked = sheet.unpacked or [""] * len(files)
        clips["path"] = [place or (located or locator).path(file) for file, place in zip(files, unpacked)]
    name = folder.resolve().name if path.stem.casefold() in _GENERIC_STEMS or path.is_dir() else path.stem
    clips = pd.concat([clips, metadata], axis=1)
    corpus = Corpus(name, clips if wanted.ratings else _with_votes(clips), doubt=doubt)
    if columns and use_features and not doubt:
        note = f"{path.name}: {len(columns)} columns are features."
        note += f" Not features, and kept as metadata: {listing(metadata, 30)}." * bool(len(metadata.columns))
        values = np.delete(sheet.values, disguised, axis=1) if disguised else sheet.values
        corpus = replace(corpus, table=FeatureMatrix(values, columns, note)).noting(note)
    if located not in (None, locator):
        corpus = corpus.noting(f"{name}: its paths start from a folder above the manifest's.")
    if WEIGHT in metadata:
        corpus = corpus.noting(f"{path.name}: the weights of its rows are kept as metadata. Every clip counts once.")
    return without_repeats(corpus, sheet, nameless)


def _with_built_columns(sheet: Sheet, wanted: Wanted) -> Sheet:
    templates = [name for name in wanted.named.values() if fields_of(name) and name not in sheet.header]
    built = [built_column(template, sheet.header, sheet.cells, str(sheet.source)) for template in templates]
    return replace(sheet, header=[*sheet.header, *templates], cells=[*sheet.cells, *built])


def _roles(sheet: Sheet, wanted: Wanted, locator: Locator) -> dict[str, int]:
    """A column with nothing in it has no role, nor has a rating given in words."""
    present = [[cell for cell in set(cells) if cell == "NA" or not is_missing(cell)] for cells in sheet.cells]
    roles = find_roles(sheet.header, wanted, str(sheet.source), [at for at, cells in enumerate(present) if not cells])
    roles = {
        role: at
        for role, at in roles.items()
        if role not in ("start", "end", "duration")
        and (role in wanted.roles or role not in DIMENSIONS or any(map(is_number, present[at])))
    }
    free = [at for at in range(len(sheet.header)) if at not in roles.values()]
    if "file" not in wanted.roles and (found := _file_columns(sheet, free, locator)):
        roles["file"] = only_one(found, "file", sheet.header, str(sheet.source))
    return roles


def _file_columns(sheet: Sheet, free: list[int], locator: Locator) -> list[int]:
    """Of `name` and `path`, the one that leads to audio. Ids and row names serve only where nothing else does."""

    def is_id(at: int) -> bool:
        name, cells = sheet.header[at], sheet.cells[at]
        is_unique = 2 * len(set(cells)) >= len(cells) and not is_number(cells[0]) and " " not in cells[0]
        return (squash(name) in _IDS or bool(_ROW_NAMES.fullmatch(name))) and is_unique

    def merit(at: int) -> tuple[bool, ...]:
        first = sheet.cells[at][0].lower()
        exists = os.path.isfile(os.path.join(locator.folder, sheet.cells[at][0].replace("\\", "/")))
        is_own = squash(sheet.header[at]) == "file"
        return exists, is_own, first.endswith(MEDIA_SUFFIXES), not exists and ("/" in first or "\\" in first)

    found = [at for at in free if could_be("file", sheet.header[at])] or [at for at in free if is_id(at)]
    best = [at for at in found if merit(at) == max(map(merit, found))]
    return best[:1] if all(sheet.cells[at] == sheet.cells[best[0]] for at in best) else best


def _metadata(sheet: Sheet, used: list[int], disguised: list[int]) -> pd.DataFrame:
    """Every column that has neither a role nor features, except empty ones and saved row numbers."""
    columns = [
        (name, cells)
        for at, (name, cells) in enumerate(zip(sheet.header, sheet.cells))
        if at not in used
        and not all(map(is_missing, set(cells)))
        and not (_ROW_NAMES.fullmatch(name) and all(map(str.isdecimal, cells)))
    ]
    columns += [(sheet.columns[at], spell(sheet.values[:, at])) for at in disguised]
    return typed_metadata(columns, len(sheet.lines), sheet.delimiter)


def _with_votes(clips: pd.DataFrame) -> pd.DataFrame:
    """Counts in columns named after the classes are votes, if every label is among its row's winners."""
    if "label" not in clips or any(name.startswith(VOTES) for name in clips):
        return clips
    classes = {canonical(label): label for label in set(clips["label"]) if not is_missing(label)}
    found = {name: classes[canonical(name)] for name in clips.select_dtypes("number") if canonical(name) in classes}
    if len(found) < 2 or sorted(found.values()) != sorted(classes.values()) or any(map(str.isdigit, found)):
        return clips
    counts = clips[list(found)].fillna(0).to_numpy(float)
    own = np.array([canonical(label) for label in clips["label"]])[:, None] == [canonical(name) for name in found]
    wins = (counts == counts.max(axis=1, keepdims=True))[own].all()
    if not wins or (counts < 0).any() or (counts % 1).any():
        return clips
    return clips.drop(columns=list(found)).assign(**{VOTES + c: votes for c, votes in zip(found.values(), counts.T)})
