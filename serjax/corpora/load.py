"""The one way in: whatever the user points at becomes a Corpus."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from serjax.corpora.columns import Wanted, fields_of
from serjax.corpora.corpus import Corpus
from serjax.corpora.databases import is_database, read_database
from serjax.corpora.folders import MEDIA_SUFFIXES, Folder
from serjax.corpora.joining import join_features
from serjax.corpora.labels import choose_classes, unify_spellings, without_missing_labels
from serjax.corpora.manifests.reading import (
    declared_manifests,
    other_manifests,
    read_manifest,
    read_tiers_below,
    read_together,
)
from serjax.corpora.metadata import filtered, with_metadata
from serjax.corpora.patterns import label_by_folder, split_by_folder, with_named_roles
from serjax.corpora.published.catalogue import published_dialogue, published_folder
from serjax.corpora.published.naming import Naming, find_naming
from serjax.corpora.ratings import Scales, with_scales
from serjax.corpora.speakers import allowing_shared_speakers, resolve_speakers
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
    allow_shared_speakers: bool = False,
) -> Corpus:
    """Reads a folder, a manifest, a feature table, an audformat database or `audb:NAME`. No audio is decoded.

    Args:
        source: What to read.
        labels: Which labels: `acted` or `voice` for CREMA-D, `5` or `2` for FAU-Aibo, `all` or `4` for IEMOCAP, the
            test set for MSP-Podcast, the names of tables for an audformat database, or for a feature table the manifest
            or folder that holds its labels.
        pattern: Where speaker and label stand in each path, such as `{label}/{speaker}_*`, or a naming rule: a TOML
            file, or the name of a published corpus.
        columns: A table's own name for a role, such as `{"speaker": "actor"}`, several as in `{session}{sex}`, or
            `none` to give no column that role.
        feature_columns: Exactly which of a table's columns are features, such as `["mfcc*", "pitch"]`.
        merge: Classes to rename, such as `{"excited": "happy"}`.
        drop: Classes to leave out, after merging.
        keep: The only classes to use, after merging.
        assume_speakers: Where speakers are unknown, `each-clip` if every clip has its own, or `one`.
        metadata: A table whose columns are joined to the clips, by file or else by speaker.
        where: Tests that each clip must meet, such as `["sex=female", "age>=30"]`.
        ratings: Columns of a table that are to be learnt, if they might be taken for features or classes.
        scale: The ends of the ratings' scale, such as `(1, 7)`, or those of each rating by its name.
        allow_shared_speakers: Use the corpus's own split even if it puts speakers on both sides, or they are unknown.
            Every output then says that its figures are not speaker-independent.
    """
    wanted, classes = Wanted(columns or {}, feature_columns, ratings=listed(ratings)), [*(merge or ()), *keep]
    corpus = read_corpus(source, os.fspath(labels) if labels else None, pattern, wanted, assume_speakers, classes)
    corpus = choose_classes(corpus, merge or {}, drop, keep)
    corpus = with_metadata(corpus, Path(metadata)) if metadata else corpus
    corpus = filtered(with_scales([corpus], scale)[0], where)
    return allowing_shared_speakers(corpus) if allow_shared_speakers else corpus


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
    source, naming = os.fspath(source), find_naming(pattern) if pattern else None
    if is_database(source):
        naming = None if lenient else naming
        corpus, labels = _read_database(source, labels, naming, wanted, lenient)
    elif lenient:
        corpus = _read(source, None, None, wanted)
        labels = labels if labels in corpus.label_sets else None
        naming = None if {"speaker", "label"} <= set(corpus.clips) else naming
        corpus = _read(source, labels, naming, wanted) if labels or naming else corpus
    else:
        corpus = _read(source, labels, naming, wanted)
    if not len(corpus):
        raise InputError(f"{source}: there are no clips")
    corpus = resolve_speakers(corpus, assume_speakers)
    pattern = pattern if naming else None
    pattern = _absolute(pattern) if pattern and pattern.lower().endswith(".toml") else pattern
    labels = _absolute(labels) if labels and corpus.table is not None else labels
    options = {"labels": labels, "pattern": pattern, "assume_speakers": assume_speakers}
    choices = {"columns": dict(wanted.roles), "feature_columns": list(wanted.features), "ratings": list(wanted.ratings)}
    origin = {"source": _absolute(source), **{name: value for name, value in (options | choices).items() if value}}
    return replace(unify_spellings(without_missing_labels(corpus, classes)), origin=origin)


def _absolute(source: str) -> str:
    return os.path.abspath(source) if os.path.exists(source) else source


def _named(corpus: Corpus, naming: Naming | None) -> Corpus:
    return naming.apply(corpus) if naming else corpus


def _read_database(
    source: str, labels: str | None, naming: Naming | None, wanted: Wanted, lenient: bool = False
) -> tuple[Corpus, str]:
    """Its columns lie in several tables, so one that is built from others is built once they are joined."""
    built = {role: name for role, name in wanted.roles.items() if fields_of(name)}
    plain = replace(wanted, roles={role: name for role, name in wanted.roles.items() if role not in built})
    corpus, labels = read_database(source, labels, plain, lenient)
    return with_named_roles(_named(corpus, naming), Wanted(built)), labels


def _read(source: str, labels: str | None, naming: Naming | None, wanted: Wanted, use_features: bool = True) -> Corpus:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source}: there is no such file or folder")
    if is_database(source):
        return _read_database(source, None, naming, wanted)[0]
    if path.is_dir():
        corpus = _read_folder(Folder.scan(path), labels, naming, wanted)
    elif path.suffix.lower() in MEDIA_SUFFIXES:
        corpus = _named(Folder.here().corpus(path.stem, [str(path)]), naming)
    elif labels and Path(labels).exists():
        features = read_table(path, replace(wanted, roles={}))
        return join_features(_read(labels, None, naming, replace(wanted, features=()), False), features)
    else:
        corpus = _named(published_dialogue(path, labels) or read_manifest(path, wanted, labels, use_features), naming)
    if labels and labels not in corpus.label_sets:
        if corpus.table is not None:
            raise InputError(f"--labels {labels}: there is no such file or folder")
        offer = f"its label sets are {listing(corpus.label_sets)}"
        offer = offer if corpus.label_sets else "it has only one set of labels"
        raise InputError(f"{source}: --labels {labels} does not apply: {offer}")
    marked = (path if path.is_dir() else path.parent) / MARKER
    return replace(corpus, synthetic=marked.is_file())


def _read_folder(folder: Folder, labels: str | None, naming: Naming | None, wanted: Wanted) -> Corpus:
    """A pattern that gives labels overrules whatever else lies beside the recordings."""
    if not (naming and naming.gives_labels and folder.media):
        if not naming and "manifest.csv" in folder.others:
            return read_manifest(folder.root / "manifest.csv", wanted, labels)
        if not (files := declared_manifests(folder)) and not naming and (corpus := published_folder(folder, labels)):
            return with_named_roles(corpus, wanted)
        if files := files or other_manifests(folder):
            return _named(read_together(folder, files, wanted, labels), naming)
        if corpus := read_tiers_below(folder, wanted):
            return _named(corpus, naming)
    if not folder.media:
        raise InputError(f"{folder.root}: there is no audio below this folder")
    if naming and naming.name and naming.gives_labels:
        return with_named_roles(naming.read(folder), wanted)
    corpus = label_by_folder(folder.corpus(folder.root.resolve().name, folder.media))
    return with_named_roles(naming.apply(corpus) if naming else split_by_folder(corpus), wanted)
