"""audformat databases, from a folder or by name through audb.

The folder is read without audformat, which prefers pickles to tables and lets the header's YAML run code.
"""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from serjax.corpora.annotation import typed_metadata, typed_roles
from serjax.corpora.cells import spell
from serjax.corpora.columns import Wanted, find_roles, squash
from serjax.corpora.corpus import DIMENSIONS, Corpus, is_role
from serjax.corpora.times import checked_times
from serjax.errors import InputError, listing

_INDEX = ["file", "start", "end"]
_SPLIT_WORD = re.compile(r"(^|[._-])(train|training|dev|devel|development|val|valid|validation|test)(?=$|[._-])")


@dataclass(frozen=True, eq=False)
class _Table:
    """`frame` has the index, then each column as text, under its role's name where it has one."""

    frame: pd.DataFrame
    split: str
    has_ratings: bool

    @property
    def is_labelled(self) -> bool:
        return self.has_ratings or bool({"label", *DIMENSIONS} & set(self.frame))


def is_database(source: str) -> bool:
    return (
        source.startswith("audb:") or Path(source).name == "db.yaml" or Path(source, "db.yaml").expanduser().is_file()
    )


def read_database(source: str, labels: str | None, wanted: Wanted, lenient: bool = False) -> tuple[Corpus, str]:
    """A folder with `db.yaml`, or `audb:NAME[@VERSION]`, and the part of `labels` that applied to it.

    `labels` lists tables, each as `TABLE` or `DATABASE=TABLE`. If `lenient`, they may be another database's.
    """
    import yaml

    root = _download(source) if source.startswith("audb:") else Path(source).expanduser().absolute()
    root = root if root.is_dir() else root.parent
    try:
        header = yaml.load((root / "db.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        name = str(header["name"])
        tables = {str(key): _read_table(root, key, header, wanted) for key in header.get("tables") or ()}
    except InputError:
        raise
    except (yaml.YAMLError, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source}: cannot be read as an audformat database: {error}") from error
    items = [item.strip().rpartition("=") for item in (labels or "").split(",") if item]
    own = [table for database, _, table in items if database in (name, root.name)]
    patterns = own or [table for base, _, table in items if not base and (not lenient or _matching(table, tables))]
    chosen = _choose(tables, patterns, source)
    note = f"{name}: read from the tables {listing(chosen)}."
    return Corpus(name, _clips(root, tables, chosen, wanted, source), notes=(note,)), ",".join(patterns)


def _download(source: str) -> Path:
    try:
        import audb
    except ImportError:
        raise InputError(f"{source} needs the audb package: pip install audb") from None
    from unittest.mock import patch

    import yaml

    name, _, version = source.removeprefix("audb:").partition("@")
    try:
        with patch("audformat.core.database.Loader", yaml.SafeLoader):
            return Path(audb.load(name, version=version or None, full_path=False, verbose=False).root)
    except Exception as error:  # Each of audb's storage back ends has its own exceptions.
        raise InputError(f"{source} cannot be loaded: {error}") from error


def _read_table(root: Path, name: str, header: Mapping[str, Any], wanted: Wanted) -> _Table:
    stem, description = os.path.join(root, f"db.{name}"), header["tables"][name] or {}
    if os.path.isfile(f"{stem}.parquet"):
        frame = pd.read_parquet(f"{stem}.parquet")
    elif os.path.isfile(f"{stem}.csv"):
        frame = pd.read_csv(f"{stem}.csv", dtype=str, keep_default_na=False)
    else:
        raise InputError(
            f"{root}: the table {name} is not there as parquet or CSV. Pickles can run code, and are never loaded: "
            "save the database with storage_format='parquet'"
        )
    index = {"file": frame["file"].astype(str).tolist()}
    for time, default in (("start", 0.0), ("end", float("nan"))):
        index[time] = pd.to_timedelta(frame[time]).dt.total_seconds().round(7).tolist() if time in frame else default
    names = [column for column in frame if column not in _INDEX]
    roles = {role: own for role, own in wanted.roles.items() if squash(own) in ("", "none", *map(squash, names))}
    roles |= {role: "" for role in wanted.roles if role not in roles}
    role_of = {
        at: role
        for role, at in find_roles(names, Wanted(roles, ratings=wanted.ratings), f"{root}, table {name}").items()
    }
    columns = {}
    for at, column in enumerate(names):
        scheme = ((description.get("columns") or {}).get(column) or {}).get("scheme_id")
        labels = ((header.get("schemes") or {}).get(scheme) or {}).get("labels")
        words = (
            {str(code): word for code, word in labels.items() if isinstance(word, str)}
            if isinstance(labels, dict)
            else {}
        )
        cells = [words.get(cell, cell) if cell.isdigit() else cell for cell in spell(frame[column].astype(object))]
        columns[role_of.get(at, f"original_{column}" if is_role(column) else column)] = [c or None for c in cells]
    split = ((header.get("splits") or {}).get(description.get("split_id")) or {}).get("type")
    split = split if split in ("train", "dev", "test") else ""
    return _Table(pd.DataFrame(index | columns), split, any(map(wanted.is_rating, names)))


def _family(name: str, table: _Table) -> str:
    """The name that a table shares with those of the other splits."""
    return (_SPLIT_WORD.sub("", name).strip("._-") or "splits") if table.split else name


def _matching(pattern: str, tables: Mapping[str, _Table]) -> list[str]:
    labelled = {name: table for name, table in tables.items() if table.is_labelled}
    return [n for n, table in labelled.items() if fnmatch.fnmatchcase(n, pattern) or _family(n, table) == pattern]


def _choose(tables: Mapping[str, _Table], patterns: list[str], source: str) -> list[str]:
    families: dict[str, list[str]] = defaultdict(list)
    for name, table in tables.items():
        families[_family(name, table)] += [name] * table.is_labelled
    offer = listing((family for family, names in families.items() if names), 30)
    if unknown := [pattern for pattern in patterns if not _matching(pattern, tables)]:
        raise InputError(f"{source}: --labels {unknown[0]} is not one of its tables of labels: {offer}")
    if patterns:
        return list(dict.fromkeys(name for pattern in patterns for name in _matching(pattern, tables)))
    if not tables:
        raise InputError(f"{source}: the database has no tables")
    files = [{file for name in names for file in tables[name].frame["file"]} for names in families.values() if names]
    if files and set().union(*files) not in files:
        raise InputError(
            f"{source}: its tables of labels cover different recordings, which may be different signals. "
            f"Choose one or several with --labels: {offer}"
        )
    return [name for names in families.values() for name in names] or list(tables)


def _clips(root: Path, tables: Mapping[str, _Table], chosen: list[str], wanted: Wanted, source: str) -> pd.DataFrame:
    rows = pd.concat(tables[name].frame for name in chosen).groupby(_INDEX, dropna=False, sort=False)
    varying = (rows.nunique() > 1).any()
    if any(map(is_role, varying.index[varying])):
        families = listing(dict.fromkeys(_family(name, tables[name]) for name in chosen), 30)
        raise InputError(f"{source}: its tables disagree about some clips. Choose one with --labels: {families}")
    clips = rows.first().drop(columns=varying.index[varying]).reset_index()
    others = [table.frame for name, table in tables.items() if not table.is_labelled and name not in chosen]
    holders = {column: [frame for frame in others if column in frame] for frame in others for column in frame}
    holders |= {role: [t.frame for t in tables.values() if role in t.frame] for role in ("speaker", *wanted.named)}
    for column, frames in holders.items():
        if frames and column not in clips:
            clips[column] = _look_up(clips, pd.concat(frames), column)
        elif not frames and column in wanted.named and column not in _INDEX:
            raise InputError(f"{source}: no table has a column {wanted.named[column]!r}")
    # The chosen tables' own splits come first. Otherwise the database's, where its tables agree on them.
    parts = [tables[name] for name in chosen if tables[name].split] or [t for t in tables.values() if t.split]
    if parts and "split" not in clips and "split" not in wanted.roles:
        clips["split"] = _look_up(clips, pd.concat(part.frame.assign(split=part.split) for part in parts), "split")
    files = clips["file"].tolist()

    def place(row: int) -> str:
        return f"{source}, {files[row]}"

    text = {column: spell(clips[column]) for column in clips if column not in _INDEX and clips[column].notna().any()}
    typed = typed_roles({"file": files} | {role: cells for role, cells in text.items() if is_role(role)}, place)
    typed = typed.assign(**checked_times(clips["start"].to_numpy(), clips["end"].to_numpy(), place))
    metadata = typed_metadata(((name, cells) for name, cells in text.items() if not is_role(name)), len(files))
    return pd.concat([typed.assign(path=[os.path.join(root, file) for file in typed["file"]]), metadata], axis=1)


def _look_up(clips: pd.DataFrame, table: pd.DataFrame, column: str) -> pd.Series:
    """Each clip's value: its segment's, or else its file's. Where there are several, it has none."""
    table = table[[*_INDEX, column]].dropna(subset=column).drop_duplicates()
    by_segment = clips[_INDEX].merge(table.drop_duplicates(_INDEX, keep=False), on=_INDEX, how="left")[column]
    by_file = table.drop_duplicates(["file", column]).drop_duplicates("file", keep=False).set_index("file")[column]
    return by_segment.where(by_segment.notna(), clips["file"].map(by_file))
