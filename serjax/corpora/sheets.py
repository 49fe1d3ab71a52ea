"""A table of any supported format, split into annotation columns and a feature matrix."""

import itertools
import operator
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from serjax.corpora.cells import from_text, is_number, to_floats
from serjax.corpora.columns import find_roles, possible_features
from serjax.corpora.text_rows import open_rows
from serjax.errors import InputError, listing

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".arff", ".parquet", ".npz")
MOST_BYTES = 32 * 2**30
MOST_VALUES = 4 * 10**9
MOST_COLUMNS = 200_000

_ROWS_THAT_DECIDE_TYPE = 100
_MISSING = ("", "?", "na", "n/a", "nan", "nat", "none", "null")


@dataclass
class Sheet:
    """Annotation as text by role, and the numeric columns that could be features.

    `flaw` describes the first unusable cell among those columns. It matters only if they are used as features.
    """

    source: Path
    lines: Sequence[int]
    annotation: dict[str, list[str]]
    values: np.ndarray
    columns: list[str]
    set_aside: list[str]
    delimiter: str = ","
    flaw: str = ""

    def place(self, row: int) -> str:
        unit = "line" if self.source.suffix.lower() not in (".parquet", ".npz", ".xlsx") else "row"
        return f"{self.source}, {unit} {self.lines[row]}"


def read_sheet(path: Path, named: Mapping[str, str]) -> Sheet:
    """Reads a table. `named` maps roles to the user's column names."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: larger than the limit of {MOST_BYTES >> 30} GiB for a table")
    binary = {".parquet": _parquet, ".npz": _npz}.get(path.suffix.lower())
    try:
        with np.errstate(over="ignore"):
            sheet = (binary or _text)(path, named)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read as {path.suffix.lower()[1:]}: {error}") from error
    if not len(sheet.lines):
        raise InputError(f"{path}: there is a header but no rows")
    unusable = np.flatnonzero(~np.isfinite(sheet.values).all(axis=1))
    if len(unusable) and not sheet.flaw:
        column = sheet.columns[np.argmin(np.isfinite(sheet.values[unusable[0]]))]
        sheet.flaw = f"{sheet.place(unusable[0])}: {column!r} is not a finite number ({len(unusable)} such rows)"
    return sheet


def _check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_VALUES:
        raise InputError(
            f"{path}: {rows:,} rows of {columns:,} columns are past the limit of {MOST_COLUMNS:,} columns "
            f"and {MOST_VALUES:,} values"
        )


def _unquoted(cell: str) -> str:
    """openSMILE puts names in single quotes, even in CSV."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == "'" else from_text(cell)


def _text(path: Path, named: Mapping[str, str]) -> Sheet:
    with open_rows(path, named) as (header, rows, delimiter):
        _check_size(path, 1, len(header))
        header = [_unquoted(name) for name in header]
        roles = find_roles(header, named, str(path))
        first = list(itertools.islice(rows, _ROWS_THAT_DECIDE_TYPE))
        numeric = [
            at
            for at in possible_features(header, roles)
            if any(is_number(cells[at]) for _, cells in first)
            or all(cells[at].strip().casefold() in _MISSING[1:] for _, cells in first)
        ]
        pick = operator.itemgetter(*numeric) if len(numeric) > 1 else lambda cells: [cells[at] for at in numeric]
        annotation: dict[str, list[str]] = {role: [] for role in roles}
        lines, values, flaw = [], bytearray(), ""
        for line, cells in itertools.chain(first, rows):
            lines.append(line)
            _check_size(path, len(lines), len(header))
            for role, at in roles.items():
                annotation[role].append(_unquoted(cells[at]))
            try:
                values += to_floats(pick(cells)).data
            except ValueError:
                at = next(at for at in numeric if not is_number(cells[at]))
                flaw = flaw or f"{path}, line {line}: {header[at]!r} is {cells[at]!r}, which is not a number"
                values += np.full(len(numeric), np.nan, np.float32).data
    matrix = np.frombuffer(values, np.float32).reshape(len(lines), len(numeric))
    return Sheet(path, lines, annotation, matrix, *_kept_and_set_aside(header, numeric), delimiter, flaw)


def _kept_and_set_aside(header: Sequence[str], kept: Sequence[int]) -> tuple[list[str], list[str]]:
    positions = set(kept)
    return [header[at] for at in kept], [name or "(unnamed)" for at, name in enumerate(header) if at not in positions]


def spell(column: Sequence[object]) -> list[str]:
    """A typed column as the text that a CSV file would hold."""

    def spelled(cell: object) -> str:
        if isinstance(cell, float | np.floating) and cell.is_integer():
            return str(int(cell))
        return "" if pd.isna(cell) else (cell.decode() if isinstance(cell, bytes) else str(cell)).strip()

    return [spelled(cell) for cell in column]


def _parquet(path: Path, named: Mapping[str, str]) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        header, types, count = file.schema_arrow.names, file.schema_arrow.types, file.metadata.num_rows
        _check_size(path, count, len(header))
        roles = find_roles(header, named, str(path))
        numeric = [
            at
            for at in possible_features(header, roles)
            if pa.types.is_floating(types[at]) or pa.types.is_integer(types[at])
        ]
        columns, set_aside = _kept_and_set_aside(header, numeric)
        if len(set(columns)) < len(columns):
            raise InputError(f"{path}: several columns have the same name")
        annotation = {role: spell(file.read([header[at]])[0].to_pandas()) for role, at in roles.items()}
        values = np.empty((count, len(columns)), np.float32)
        # A few columns at a time, so that the table is not held twice.
        step = max(16, 4_000_000 // max(count, 1))
        for start in range(0, len(columns), step):
            block = file.read(columns[start : start + step]).columns
            values[:, start : start + step] = np.array([column.to_numpy() for column in block], np.float32).T
        vectors = [name for name, kind in zip(header, types) if hasattr(kind, "value_field")]
        if len(vectors) == 1 and count:
            embedding = np.stack(file.read(vectors)[0].to_numpy(), dtype=np.float32)
            values, columns = embedding, [f"{vectors[0]}_{at}" for at in range(embedding.shape[1])]
            set_aside = [name for name in header if name != vectors[0]]
    return Sheet(path, range(1, count + 1), annotation, values, columns, set_aside)


def _npz(path: Path, named: Mapping[str, str]) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path}: unpacks to more than the limit of {MOST_BYTES >> 30} GiB for a table")
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "fiu"]
    matrices = [name for name in matrices if name == "features"] or matrices
    if len(matrices) != 1:
        raise InputError(f"{path}: needs one matrix, or one called 'features'. It holds {listing(arrays)}")
    values = arrays.pop(matrices[0]).astype(np.float32, copy=False)
    _check_size(path, *values.shape)
    columns = spell(arrays.pop("columns")) if "columns" in arrays else [f"f{at}" for at in range(values.shape[1])]
    if len(columns) != values.shape[1]:
        raise InputError(f"{path}: 'columns' has {len(columns)} names for {values.shape[1]} features")
    header = list(arrays)
    singular = [name if name == "class" or name in named.values() else name.removesuffix("s") for name in header]
    annotation = {}
    for role, at in find_roles(singular, named, str(path)).items():
        if arrays[header[at]].shape != values.shape[:1]:
            raise InputError(f"{path}: {header[at]!r} does not have one entry for each of the {len(values)} rows")
        annotation[role] = spell(arrays[header[at]])
    return Sheet(path, range(1, len(values) + 1), annotation, values, columns, header)
