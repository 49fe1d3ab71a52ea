"""What else is known of the clips: joining it from a table, and choosing or grouping clips by it."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from serjax.corpora.annotation import typed_metadata
from serjax.corpora.cells import folded, is_missing, is_number, spell, to_number
from serjax.corpora.columns import Wanted, could_be, only_one, squash
from serjax.corpora.corpus import VOTES, Corpus
from serjax.corpora.joining import rows_by_file
from serjax.corpora.labels import canonical
from serjax.corpora.sheets import read_sheet
from serjax.errors import InputError, listing

MOST_GROUPS = 200
# A column with more distinct numbers than this is cut into ranges.
_MOST_NUMBERS, _RANGES = 6, 3
_FILTER = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.+?)\s*")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def has_column(corpus: Corpus, name: str) -> bool:
    return squash(name) in map(squash, corpus.clips)


def column_of(corpus: Corpus, name: str) -> pd.Series:
    """By its name, or else by that name in any case and spacing."""
    found = [name] if name in corpus.clips else [own for own in corpus.clips if squash(own) == squash(name)]
    if len(found) != 1:
        offered = [own for own in corpus.clips if own not in ("file", "path") and not own.startswith(VOTES)]
        raise InputError(f"{corpus.name}: it has no column {name!r}, only {listing(offered, 20)}. --metadata adds more")
    return corpus.clips[found[0]]


def values_of(corpus: Corpus, name: str) -> np.ndarray:
    """Each clip's value as text, in one spelling whatever its case, and empty where it is missing."""
    cells, spellings = spell(column_of(corpus, name)), {"": ""}
    keys = {cell: "" if is_missing(cell) and name != "speaker" else folded(cell) for cell in dict.fromkeys(cells)}
    return np.array([spellings.setdefault(keys[cell], cell) for cell in cells])


def groups_of(corpus: Corpus, name: str) -> dict[str, np.ndarray]:
    """A mask for each value, or for each third of a column of many numbers. A clip without a value is in none."""
    column = column_of(corpus, name)
    if pd.api.types.is_numeric_dtype(column):
        numbers, is_many = column.to_numpy(float), column.nunique() > _MOST_NUMBERS
        edges = np.nanquantile(numbers, np.arange(1, _RANGES) / _RANGES) if is_many else np.unique(column.dropna())
        parts = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers))
        masks = [parts == part for part in np.unique(parts[parts >= 0])]
        ends = ((f"{numbers[mask].min():g}", f"{numbers[mask].max():g}") for mask in masks)
        return {"..".join(dict.fromkeys(pair)): mask for pair, mask in zip(ends, masks)}
    values = values_of(corpus, name)
    if len(names := sorted(set(values.tolist()) - {""}, key=folded)) > MOST_GROUPS:
        raise InputError(f"{corpus.name}: {name} has {len(names):,} values, past the limit of {MOST_GROUPS} groups")
    return {value: values == value for value in names}


def filtered(corpus: Corpus, where: str | Sequence[str]) -> Corpus:
    """The clips that meet every test, such as `sex=female`, `sentence!=IEO,TIE` or `age>=30`."""
    tests = [where] if isinstance(where, str) else list(where)
    if not tests:
        return corpus
    kept, text = np.logical_and.reduce([_meets(corpus, test) for test in tests]), " and ".join(tests)
    if not kept.any():
        raise InputError(f"{corpus.name}: no clip has {text}")
    corpus = replace(corpus, origin=corpus.origin | {"where": tests})
    return corpus.take(kept).noting(f"{corpus.name}: {kept.sum():,} of {len(kept):,} clips have {text}, and are used.")


def _meets(corpus: Corpus, test: str) -> np.ndarray:
    """A clip without a value meets no test."""
    if not (match := _FILTER.fullmatch(test)):
        raise InputError(f"--where {test}: expected a column and a value, as in sex=female or 'age>=30'")
    name, sign, text = match.groups()
    column, wanted = column_of(corpus, name), [value.strip() for value in text.split(",")]
    is_numeric = pd.api.types.is_numeric_dtype(column) and all(map(is_number, wanted))
    if sign in _ORDERS:
        if not is_numeric or len(wanted) > 1:
            raise InputError(f"{corpus.name}: --where {test} needs a column of numbers, and one number")
        return _ORDERS[sign](column.to_numpy(float), to_number(text))
    values = values_of(corpus, name)
    key = to_number if is_numeric else canonical if column.name == "label" else folded
    present = {value: key(value) for value in set(values.tolist()) - {""}}
    if absent := [value for value in wanted if key(value) not in present.values()]:
        raise InputError(f"{corpus.name}: no {name} is {absent[0]!r}. There are {listing(sorted(present), 12)}")
    return np.isin(values, [value for value, own in present.items() if (own in map(key, wanted)) != (sign == "!=")])


def with_metadata(corpus: Corpus, path: Path, among_others: bool = False) -> Corpus:
    """The corpus with a table's columns, joined by file or else by speaker. Its column `corpus` may say whose rows."""
    if not path.is_file():
        raise InputError(f"--metadata {path}: there is no such file")
    sheet = read_sheet(path, Wanted())
    columns = [*zip(sheet.header, sheet.cells), *((n, spell(v)) for n, v in zip(sheet.columns, sheet.values.T))]
    header = [name for name, _ in columns]
    keys = {role: [at for at, name in enumerate(header) if could_be(role, name)] for role in ("file", "speaker")}
    # Beside a column of speakers, `name` is a person's.
    keys["file"] = [at for at in keys["file"] if squash(header[at]) != "name" or not keys["speaker"]]
    if not (role := next((role for role, found in keys.items() if found), "")):
        raise InputError(f"{path}: a column named file or speaker must say whose each row is")
    key, owners = only_one(keys[role], role, header, str(path)), [c for n, c in columns if squash(n) == "corpus"]
    if among_others and not owners:
        raise InputError(f"{path}: with several corpora, a column named corpus must say whose each row is")
    own = [at for at in range(len(sheet.lines)) if not owners or folded(owners[0][at]) == folded(corpus.name)]
    if among_others and not own:
        return corpus
    unused = {key, *keys["speaker"], *(at for at, name in enumerate(header) if squash(name) in ("", "corpus"))}
    others = ((name, [cells[row] for row in own]) for at, (name, cells) in enumerate(columns) if at not in unused)
    table, ids = typed_metadata(others, len(own), sheet.delimiter), [columns[key][1][row] for row in own]
    distinct = table.assign(**{"": ids}).drop_duplicates()
    table, ids = distinct.drop(columns="").reset_index(drop=True), distinct[""].tolist()
    found = rows_by_file(corpus, ids) if role == "file" else _rows_by_speaker(corpus, ids)
    if rivals := next((rows for rows in found if len(rows) > 1), None):
        raise InputError(f"{path}: the rows of {listing(dict.fromkeys(ids[row] for row in rivals))} differ")
    if not any(found):
        raise InputError(f"{path}: none of its {role}s, such as {listing(ids, 3)}, is one of {corpus.name}'s")
    joined = table.reindex([rows[0] if rows else -1 for rows in found]).reset_index(drop=True)
    joined = joined.fillna({name: "" for name in table if not pd.api.types.is_numeric_dtype(table[name])})
    kept = corpus.clips.drop(columns=[name for name in corpus.clips if squash(name) in map(squash, table)])
    note = f"{corpus.name}: {listing(table, 12)} joined by {role} from {path.name}."
    note += f" {missing} clips have no row there." if (missing := found.count([])) else ""
    origin = corpus.origin | {"metadata": str(path.absolute())}
    return replace(corpus, clips=pd.concat([kept, joined], axis=1), origin=origin).noting(note)


def _rows_by_speaker(corpus: Corpus, ids: list[str]) -> list[list[int]]:
    """A spreadsheet drops the zero of `03`, so that is ignored where it tells no two speakers apart."""

    def bare(name: str) -> str:
        return str(int(name)) if name.isdecimal() else folded(name)

    names = set(corpus.speakers.tolist())
    key = bare if len(set(map(bare, names))) == len(names) else folded
    rows = pd.Series(ids, dtype=object).groupby([key(name) for name in ids]).indices
    by_name = {name: list(rows.get(key(name), ())) if name else [] for name in names}
    return [by_name[name] for name in corpus.speakers.tolist()]
