"""audformat databases, from a folder or by name through audb."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from serjax.corpora.annotation import typed_clips
from serjax.corpora.columns import find_roles, squash
from serjax.corpora.corpus import DIMENSIONS, Corpus
from serjax.corpora.sheets import spell
from serjax.errors import InputError, listing

_TIMES = ["file", "start", "end"]


def read_audformat(root: Path, table: str | None, named: Mapping[str, str]) -> Corpus:
    """The database in a folder with `db.yaml`. `table` picks one table of labels."""
    import audformat

    try:
        database = audformat.Database.load(str(root), load_data=True)
    except Exception as error:  # audformat passes on whatever YAML, pandas and pyarrow raise.
        raise InputError(f"{root}: cannot be read as an audformat database: {error}") from error
    return _as_corpus(database, str(root), table, named)


def read_audb(name: str, table: str | None, named: Mapping[str, str]) -> Corpus:
    """A published database, given as `NAME` or `NAME@VERSION`."""
    try:
        import audb
    except ImportError:
        raise InputError(f"audb:{name} needs the audb package: pip install audb") from None
    name, _, version = name.partition("@")
    try:
        database = audb.load(name, version=version or None, full_path=False, verbose=False)
    except Exception as error:  # Each of audb's storage back ends has its own exceptions.
        raise InputError(f"audb:{name} cannot be loaded: {error}") from error
    return _as_corpus(database, f"audb:{name}", table, named)


def _columns_by_role(table: Any, named: Mapping[str, str], source: str) -> pd.DataFrame:
    import audformat

    frame = audformat.utils.to_segmented_index(table.df)
    header = [str(name) for name in frame]
    present = {role: name for role, name in named.items() if squash(name) in map(squash, header)}
    roles = find_roles(header, present, source)
    wanted = {role: at for role, at in roles.items() if role not in _TIMES and (role in present or role not in named)}
    return frame.iloc[:, list(wanted.values())].set_axis(list(wanted), axis=1).astype(object).reset_index()


def _as_corpus(database: Any, source: str, wanted: str | None, named: Mapping[str, str]) -> Corpus:
    frames = {
        name: _columns_by_role(table, named, f"{source}, table {name}") for name, table in database.tables.items()
    }
    labelled = [name for name, frame in frames.items() if {"label", *DIMENSIONS} & set(frame)]
    if wanted is not None and wanted not in labelled:
        raise InputError(f"{source}: --labels {wanted} is not one of its tables of labels: {listing(labelled, 30)}")
    chosen = [wanted] if wanted else labelled or list(frames)
    if not chosen:
        raise InputError(f"{source}: the database has no tables")
    splits = {name: database.splits[split].type for name in chosen if (split := database[name].split_id)}
    rows = pd.concat(
        frames[name].assign(split=splits[name]) if splits.get(name) in ("train", "dev", "test") else frames[name]
        for name in chosen
    )
    grouped = rows.groupby(_TIMES, dropna=False, sort=False)
    if (grouped.nunique() > 1).any(axis=None):
        raise InputError(
            f"{source}: its tables disagree about some clips. Choose one with --labels: {listing(chosen, 30)}"
        )
    clips = grouped.first().reset_index()
    if "split" in clips and clips["split"].isna().any():
        clips = clips.drop(columns="split")
    for role in {"speaker", *named} - set(clips):
        holders = [frame for frame in frames.values() if role in frame]
        if holders:
            clips[role] = _look_up(clips, pd.concat(holders).dropna(subset=role), role)
        elif role in named:
            raise InputError(f"{source}: no table has a column {named[role]!r}")
    for time in ("start", "end"):
        clips[time] = clips[time].dt.total_seconds()
    files = list(clips["file"])
    clips = typed_clips({role: spell(clips[role]) for role in clips}, lambda row: f"{source}, {files[row]}")
    paths = [os.path.join(database.root, file) for file in clips["file"]]
    note = f"{database.name}: read from the tables {listing(chosen)}."
    return Corpus(database.name, clips.assign(path=paths), notes=(note,))


def _look_up(clips: pd.DataFrame, table: pd.DataFrame, role: str) -> pd.Series:
    """Each clip's value: its segment's, or else its file's where the whole file has just one."""
    by_segment = clips[_TIMES].merge(table.drop_duplicates(_TIMES), on=_TIMES, how="left")[role]
    by_file = table.drop_duplicates(["file", role]).drop_duplicates("file", keep=False).set_index("file")[role]
    return by_segment.where(by_segment.notna(), clips["file"].map(by_file))
