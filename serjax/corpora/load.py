"""The one way in: whatever the user points at becomes a Corpus."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import Corpus
from serjax.corpora.databases import is_database, read_database
from serjax.corpora.joining import join_features
from serjax.corpora.labels import choose_classes, unify_spellings, without_missing_labels
from serjax.corpora.layouts import LABEL_SETS, LAYOUTS, MEDIA_SUFFIXES, Folder
from serjax.corpora.metadata import filtered, with_metadata
from serjax.corpora.patterns import apply_pattern, label_by_folder
from serjax.corpora.ratings import Scales, with_scales
from serjax.corpora.speakers import resolve_speakers
from serjax.corpora.synthetic import MARKER
from serjax.corpora.tables import read_table
from serjax.errors import InputError, listed, listing
from serjax.files import PathLike


def load_corpus(
    source: PathLike,
    *,
    labels: PathLike | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    feature_columns: Sequence[str] = (),
    merge: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    assume_speakers: str | None = None,
    metadata: PathLike | None = None,
    where: str | Sequence[str] = (),
    ratings: str | Sequence[str] = (),
    scale: Scales | None = None,
) -> Corpus:
    """Reads a folder, a manifest, a feature table, an audformat database or `audb:NAME`. No audio is decoded.

    Args:
        source: What to read.
        labels: Which labels: `acted` or `voice` for CREMA-D, `5` or `2` for FAU-Aibo, the names of tables for an
            audformat database, or for a feature table the manifest or folder that holds its labels.
        pattern: Where speaker and label stand in each path, such as `{label}/{speaker}_*`.
        columns: A table's own name for a role, such as `{"speaker": "actor"}`, or `none` to give no column that role.
        feature_columns: Exactly which of a table's columns are features, such as `["mfcc*", "pitch"]`.
        merge: Classes to rename, such as `{"excited": "happy"}`.
        drop: Classes to leave out, after merging.
        keep: The only classes to use, after merging.
        assume_speakers: Where speakers are unknown, `each-clip` if every clip has its own, or `one`.
        metadata: A table whose columns are joined to the clips, by file or else by speaker.
        where: Tests that each clip must meet, such as `["sex=female", "age>=30"]`.
        ratings: Columns of a table that are to be learnt, if they might be taken for features or classes.
        scale: The ends of the ratings' scale, such as `(1, 7)`, or those of each rating by its name.
    """
    wanted, classes = Wanted(columns or {}, feature_columns, ratings=listed(ratings)), [*(merge or ()), *keep]
    corpus = read_corpus(source, os.fspath(labels) if labels else None, pattern, wanted, assume_speakers, classes)
    corpus = choose_classes(corpus, merge or {}, drop, keep)
    corpus = with_metadata(corpus, Path(metadata)) if metadata else corpus
    return filtered(with_scales([corpus], scale)[0], where)


def read_corpus(
    source: PathLike,
    labels: str | None,
    pattern: str | None,
    wanted: Wanted,
    assume_speakers: str | None,
    classes: Collection[str],
    lenient: bool = False,
) -> Corpus:
    """A corpus with all of its classes. `classes` are classes even if they read as "missing".

    If `lenient`, the label set applies only if the corpus offers it, and the pattern only if it is needed.
    """
    source = os.fspath(source)
    if is_database(source):
        corpus, labels = read_database(source, labels, wanted, lenient)
        pattern = None if lenient else pattern
    elif lenient:
        corpus = _read(source, None, False, wanted)
        labels = labels if os.path.isdir(source) and labels in LABEL_SETS.get(corpus.name, ()) else None
        pattern = None if {"speaker", "label"} <= set(corpus.clips) else pattern
        corpus = _read(source, labels, bool(pattern), wanted) if labels or pattern else corpus
    else:
        corpus = _read(source, labels, bool(pattern), wanted)
    if not len(corpus):
        raise InputError(f"{source}: there are no clips")
    corpus = resolve_speakers(apply_pattern(corpus, pattern) if pattern else corpus, assume_speakers)
    labels = _absolute(labels) if labels and corpus.table is not None else labels
    options = {"labels": labels, "pattern": pattern, "assume_speakers": assume_speakers}
    choices = {"columns": dict(wanted.roles), "feature_columns": list(wanted.features), "ratings": list(wanted.ratings)}
    origin = {"source": _absolute(source), **{name: value for name, value in (options | choices).items() if value}}
    return replace(unify_spellings(without_missing_labels(corpus, classes)), origin=origin)


def _absolute(source: str) -> str:
    return os.path.abspath(source) if os.path.exists(source) else source


def _read(source: str, labels: str | None, has_pattern: bool, wanted: Wanted, use_features: bool = True) -> Corpus:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source}: there is no such file or folder")
    if is_database(source):
        return read_database(source, None, wanted)[0]
    if path.is_dir():
        corpus = _read_folder(Folder.scan(path), labels, has_pattern, wanted)
    elif path.suffix.lower() in MEDIA_SUFFIXES:
        corpus = Folder.here().corpus(path.stem, [str(path)])
    elif labels and Path(labels).exists():
        features = read_table(path, replace(wanted, roles={}))
        return join_features(_read(labels, None, has_pattern, replace(wanted, features=()), False), features)
    else:
        corpus = read_table(path, wanted, use_features)
    choices = LABEL_SETS.get(corpus.name, ()) if path.is_dir() else ()
    if labels and labels not in choices:
        if corpus.table is not None:
            raise InputError(f"--labels {labels}: there is no such file or folder")
        offer = f"its label sets are {listing(choices)}" if choices else "it has only one set of labels"
        raise InputError(f"{source}: --labels {labels} does not apply: {offer}")
    marked = (path if path.is_dir() else path.parent) / MARKER
    return replace(corpus, synthetic=marked.is_file())


def _read_folder(folder: Folder, labels: str | None, has_pattern: bool, wanted: Wanted) -> Corpus:
    if not has_pattern:
        if "manifest.csv" in folder.others:
            return read_table(folder.root / "manifest.csv", wanted)
        for layout in LAYOUTS:
            if (corpus := layout(folder, labels)) is not None:
                return corpus
    if not folder.media:
        raise InputError(f"{folder.root}: there is no audio below this folder")
    return label_by_folder(folder.corpus(folder.root.resolve().name, folder.media))
