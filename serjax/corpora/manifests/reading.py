"""Reading a manifest of any format, and finding those that together are a folder's corpus."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from serjax.corpora.cells import spell
from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import VOTES, Corpus
from serjax.corpora.folders import Folder, split_named_in
from serjax.corpora.labels import rename_classes
from serjax.corpora.manifests.kaldi import RECORDINGS, kaldi_sheet
from serjax.corpora.manifests.tiers import TIER_FILES, has_labels, tiers_sheet
from serjax.corpora.published.catalogue import is_published, published_sheet, published_tables
from serjax.corpora.sheets import holds_audio, names_column, read_sheet
from serjax.corpora.tables import corpus_of
from serjax.errors import InputError, listing

_HUGGING_FACE = r"([^/]+/){0,2}metadata\.(csv|jsonl|parquet)"
_EMOBOX = re.compile(r"_(train|valid|test)_fold_(\d+)\.jsonl?$")
_SPLIT_TABLE = r"(data/)?[^/]*\.(jsonl?|csv|tsv)"


def read_manifest(path: Path, wanted: Wanted, labels: str | None = None, use_features: bool = True) -> Corpus:
    if re.fullmatch(TIER_FILES, path.name, re.IGNORECASE):
        return _read_tiers(path, [path], wanted)
    sheet = kaldi_sheet(path) if path.name == RECORDINGS else read_sheet(path, wanted)
    return published_sheet(sheet, wanted, labels) or corpus_of(sheet, wanted, use_features)


def _read_tiers(source: Path, files: Sequence[Path], wanted: Wanted) -> Corpus:
    roles = {role: name for role, name in wanted.roles.items() if role != "label"}
    sheet = tiers_sheet(source, files, wanted)
    return corpus_of(sheet, replace(wanted, roles=roles), folder=source if source.is_dir() else None)


def declared_manifests(folder: Folder) -> list[str]:
    """Files whose place and name say that they are the folder's manifest: Kaldi's, or Hugging Face's."""
    if RECORDINGS in folder.others:
        return [RECORDINGS]
    tables = [file for file in folder.matching(_HUGGING_FACE) if names_column(folder.root / file, "file_name")]
    return [file for file in tables if "/" not in file] or tables


def other_manifests(folder: Folder) -> list[str]:
    """A published corpus's tables, parquet files with audio inside, or a manifest for each split or fold."""
    if found := published_tables(folder) or [
        f for f in folder.matching(r".*\.parquet") if holds_audio(folder.root / f)
    ]:
        return found
    emobox = folder.matching(rf"(fold_\d+/)?[^/]*{_EMOBOX.pattern}")
    by_split = emobox or folder.matching(rf"(data/)?[^/]+/{RECORDINGS}") or folder.matching(_SPLIT_TABLE)
    # EmoBox writes each as JSON and as JSON Lines.
    found = [file for file in by_split if split_named_in(file) and f"{file}l" not in by_split]
    return found if {"train"} < set(map(split_named_in, found)) else []


def read_tiers_below(folder: Folder, wanted: Wanted) -> Corpus | None:
    files = [folder.root / file for file in folder.matching(TIER_FILES)]
    return _read_tiers(folder.root, files, wanted) if files and has_labels(files[0], wanted) else None


def read_together(folder: Folder, files: Sequence[str], wanted: Wanted, labels: str | None) -> Corpus:
    """One corpus, whose split or folds are those that the manifests' paths name."""
    _refuse_rivals(folder, files)
    parts = {file: read_manifest(folder.root / file, wanted, labels, use_features=False) for file in files}
    folds = {file: match[2] for file in files if (match := _EMOBOX.search(file))}
    if len(set(folds.values())) > 1:
        frames = _tested_folds(folder, parts, folds)
    else:
        frames = [_placed(file, part, len(parts) > 1, "split" not in wanted.roles) for file, part in parts.items()]
    first, notes = parts[files[0]], dict.fromkeys(note for part in parts.values() for note in part.notes)
    name = first.name if is_published(first.name) else folder.root.resolve().name
    note = f"{name}: read from {listing(files, 6)}."
    corpus = replace(first, name=name, clips=_stacked(frames), notes=(note, *notes))
    return _with_label_map(corpus, folder.root / files[0]) if folds else corpus


def _refuse_rivals(folder: Folder, files: Sequence[str]) -> None:
    """Two test sets, or two configurations of a Hugging Face data set, are not one corpus."""
    splits = [split_named_in(file) for file in files]
    shards = {(own, re.sub(r"\d{4,}(-[0-9a-f]{16})?|fold_\d+", "", file)) for own, file in zip(splits, files)}
    for split in set(filter(None, splits)):
        if len(rivals := {name for own, name in shards if own == split}) > 1:
            raise InputError(
                f"{folder.root}: {listing(sorted(rivals), 4)} could each be the {split} set. Keep one there"
            )


def _placed(file: str, part: Corpus, is_one_of_several: bool, by_path: bool) -> pd.DataFrame:
    clips, folder = part.clips, os.path.dirname(file)
    if re.fullmatch(_HUGGING_FACE, file) and folder:
        clips = clips.assign(file=f"{folder}/" + clips["file"])
    elif file.endswith(".parquet") and is_one_of_several:
        clips = clips.assign(file=f"{file.removesuffix('.parquet')}/" + clips["file"])
    if "split" in clips or not by_path:
        return clips
    splits = (
        [split_named_in(file)] * len(clips)
        if is_one_of_several
        else list(map(split_named_in, map(os.path.dirname, clips["file"])))
    )
    return clips.assign(split=splits) if is_one_of_several or {"train"} < set(splits) - {""} else clips


def _tested_folds(folder: Folder, parts: dict[str, Corpus], folds: dict[str, str]) -> list[pd.DataFrame]:
    tested = {
        file: parts[file].clips.assign(fold=fold) for file, fold in folds.items() if split_named_in(file) == "test"
    }
    everything = [file for clips in tested.values() for file in clips["file"]]
    for fold in set(folds.values()):
        own = [name for file in folds if folds[file] == fold for name in parts[file].clips["file"]]
        if sorted(own) != sorted(everything):
            raise InputError(f"{folder.root}: fold {fold} does not train on the other folds. Give one fold's folder")
    return list(tested.values())


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A column that some parts lack is empty there."""
    clips = pd.concat(frames, ignore_index=True)
    zeros = {name: 0.0 for name in clips if name == "start" or name.startswith(VOTES)}
    text = {name: spell(clips[name]) for name in clips if not pd.api.types.is_numeric_dtype(clips[name])}
    clips = clips.fillna(zeros).assign(**text)
    return clips.drop(columns="split") if "split" in clips and not any(clips["split"]) else clips


def _with_label_map(corpus: Corpus, manifest: Path) -> Corpus:
    """EmoBox keeps the names of the classes beside the folders of its folds."""
    path = manifest.absolute().parent.parent / "label_map.json"
    with suppress(FileNotFoundError):
        try:
            names = {label: str(name) for label, name in json.loads(path.read_bytes()).items()}
        except (ValueError, AttributeError) as error:
            raise InputError(f"{path}: expected JSON with the name of each class") from error
        return rename_classes(corpus, {label: names.get(label, label) for label in corpus.classes})
    return corpus
