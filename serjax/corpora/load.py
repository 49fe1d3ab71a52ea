"""The one way in: whatever the user points at becomes a Corpus."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from serjax.corpora.corpus import Corpus
from serjax.corpora.databases import read_audb, read_audformat
from serjax.corpora.joining import join_features
from serjax.corpora.labels import choose_classes, unify_spellings
from serjax.corpora.layouts import LABEL_SETS, LAYOUTS, MEDIA_SUFFIXES, Folder
from serjax.corpora.patterns import apply_pattern, label_by_folder
from serjax.corpora.sheets import SUFFIXES
from serjax.corpora.synthetic import MARKER
from serjax.corpora.tables import read_table
from serjax.errors import InputError, listing
from serjax.files import PathLike


def load_corpus(
    source: PathLike,
    *,
    labels: PathLike | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    merge: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    assume_speakers: str | None = None,
) -> Corpus:
    """Reads a folder, a manifest, a feature table, an audformat database or `audb:NAME`. No audio is decoded.

    Args:
        source: What to read.
        labels: Which labels: `acted` or `voice` for CREMA-D, `5` or `2` for FAU-Aibo, a table's name for an
            audformat database, or for a feature table the manifest or folder that holds its labels.
        pattern: Where speaker and label stand in each path, such as `{label}/{speaker}_*`.
        columns: A table's own name for a role, such as `{"speaker": "actor"}`.
        merge: Classes to rename, such as `{"excited": "happy"}`.
        drop: Classes to leave out, after merging.
        keep: The only classes to use, after merging.
        assume_speakers: Where speakers are unknown, `each-clip` if every clip has its own, or `one`.
    """
    corpus = _read(os.fspath(source), os.fspath(labels) if labels else None, bool(pattern), columns or {})
    corpus = with_speakers(corpus, pattern, assume_speakers)
    if not len(corpus):
        raise InputError(f"{source}: there are no clips")
    options = {"labels": labels and _absolute(labels), "pattern": pattern, "assume_speakers": assume_speakers}
    choices = {"columns": dict(columns or {}), "merge": dict(merge or {}), "drop": list(drop), "keep": list(keep)}
    origin = {"source": _absolute(source), **{name: value for name, value in (options | choices).items() if value}}
    return replace(choose_classes(unify_spellings(corpus), merge or {}, drop, keep), origin=origin)


def with_speakers(corpus: Corpus, pattern: str | None, assumed: str | None) -> Corpus:
    """Applies the pattern and then, if the speakers are still unknown, what the user said to assume."""
    corpus = apply_pattern(corpus, pattern) if pattern else corpus
    if assumed not in (None, "each-clip", "one"):
        raise InputError(f"--assume-speakers is {assumed!r}, but it must be each-clip or one")
    if not assumed or "speaker" in corpus.clips:
        return corpus
    clips = corpus.clips.assign(speaker="speaker" if assumed == "one" else corpus.clips["file"])
    return replace(corpus, clips=clips).noting(f"{corpus.name}: speakers are unknown and assumed to be {assumed}.")


def _absolute(source: PathLike) -> str:
    return os.path.abspath(source) if os.path.exists(source) else os.fspath(source)


def _read(source: str, labels: str | None, has_pattern: bool, named: Mapping[str, str]) -> Corpus:
    path = Path(source).expanduser()
    if source.startswith("audb:"):
        return read_audb(source.removeprefix("audb:"), labels, named)
    if not path.exists():
        raise InputError(f"{source}: there is no such file or folder")
    if path.name == "db.yaml" or (path / "db.yaml").is_file():
        return read_audformat(path if path.is_dir() else path.parent, labels, named)
    if path.is_dir():
        corpus = _read_folder(Folder.scan(path), labels, has_pattern, named)
    elif path.suffix.lower() in MEDIA_SUFFIXES:
        corpus = Folder.here().corpus(path.stem, [str(path)])
    elif path.suffix.lower() in SUFFIXES:
        corpus = read_table(path, {} if labels else named)
        if labels and corpus.table is not None and Path(labels).exists():
            return join_features(_read(labels, None, has_pattern, named), corpus)
    else:
        raise InputError(f"{source}: not a folder, a recording or a table ({', '.join(SUFFIXES)})")
    choices = LABEL_SETS.get(corpus.name, ()) if path.is_dir() else ()
    if labels and labels not in choices:
        if corpus.table is not None:
            raise InputError(f"--labels {labels}: there is no such file or folder")
        offer = f"its label sets are {listing(choices)}" if choices else "it has only one set of labels"
        raise InputError(f"{source}: --labels {labels} does not apply: {offer}")
    marked = (path if path.is_dir() else path.parent) / MARKER
    return replace(corpus, synthetic=marked.is_file())


def _read_folder(folder: Folder, labels: str | None, has_pattern: bool, named: Mapping[str, str]) -> Corpus:
    if not has_pattern:
        if "manifest.csv" in folder.others:
            return read_table(folder.root / "manifest.csv", named)
        for layout in LAYOUTS:
            if (corpus := layout(folder, labels)) is not None:
                return corpus
    if not folder.media:
        raise InputError(f"{folder.root}: there is no audio below this folder")
    return label_by_folder(folder.corpus(folder.root.resolve().name, folder.media))
