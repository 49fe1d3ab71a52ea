"""A table of any supported format, split into a matrix of what is named like features and the rest as text."""

import itertools
import operator
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from serjax.archives import read_npz
from serjax.corpora.cells import is_missing, is_number, spell, to_floats
from serjax.corpora.columns import Wanted, only_one, squash
from serjax.corpora.evidence import features_by_name, names_opinions
from serjax.corpora.text_rows import open_rows, unquoted
from serjax.errors import InputError, listing

MOST_BYTES = 32 * 2**30
MOST_VALUES = 4 * 10**9
MOST_COLUMNS = 200_000

_ROWS_THAT_DECIDE_TYPE = 100


@dataclass
class Sheet:
    """`values` and `columns` are the features. `header` and `cells` hold every other column, as text.

    `flaw` describes the first unusable cell among the features. It matters only if they are used. `roles` are those
    that the format gives its columns, and `unpacked` says where each row's audio is, if the table held it.
    """

    source: Path
    lines: Sequence[int | str]
    header: list[str]
    cells: list[list[str]]
    values: np.ndarray
    columns: list[str]
    delimiter: str = "binary"
    flaw: str = ""
    is_matrix: bool = False
    roles: Mapping[str, str] = field(default_factory=dict)
    unpacked: Sequence[str] = ()

    @staticmethod
    def of(source: Path, columns: Mapping[str, list[str]], places: Sequence[str]) -> "Sheet":
        """A sheet of text alone, whose rows have names."""
        if not places:
            raise InputError(f"{source}: there are no clips")
        return Sheet(source, places, [*columns], [*columns.values()], np.empty((len(places), 0), np.float32), [], "")

    def place(self, row: int) -> str:
        unit = {"binary": "row ", "xlsx": "row ", "json": "record ", "": ""}.get(self.delimiter, "line ")
        return f"{self.source}, {unit}{self.lines[row]}"

    def has(self, name: str) -> bool:
        return squash(name) in map(squash, self.header)

    def column(self, name: str) -> list[str]:
        return self.cells[[*map(squash, self.header)].index(squash(name))]

    def with_columns(self, **columns: list[str]) -> "Sheet":
        """Each takes the place of any that has its name."""
        kept = [at for at, name in enumerate(self.header) if squash(name) not in map(squash, columns)]
        header, cells = [self.header[at] for at in kept], [self.cells[at] for at in kept]
        return replace(self, header=[*header, *columns], cells=[*cells, *columns.values()])


def read_sheet(path: Path, wanted: Wanted) -> Sheet:
    """Reads a table, whose format is told from its content."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: larger than the limit of {MOST_BYTES >> 30} GiB for a table")
    try:
        with path.open("rb") as stream:
            head = stream.read(1024)
        is_npz = head.startswith(b"PK") and (b".npy" in head or path.suffix.lower() == ".npz")
        with np.errstate(over="ignore"):
            sheet = (_parquet if head.startswith(b"PAR1") else _npz if is_npz else _text)(path, wanted)
    except InputError:
        raise
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as a table: {error}") from error
    if not len(sheet.lines):
        raise InputError(f"{path}: there is a header but no rows")
    unusable = np.flatnonzero(~np.isfinite(sheet.values).all(axis=1))
    if len(unusable) and not sheet.flaw:
        first = int(unusable[0])
        column = sheet.columns[np.argmin(np.isfinite(sheet.values[first]))]
        sheet.flaw = f"{sheet.place(first)}: {column!r} is not a finite number ({len(unusable)} such rows)"
    return sheet


def names_column(path: Path, name: str) -> bool:
    """Whether the file is a table with this column, told from its header where it has one."""
    with suppress(OSError, ValueError):
        if path.suffix == ".parquet":
            return read_sheet(path, Wanted()).has(name)
        with open_rows(path, Wanted()) as table:
            return squash(name) in map(squash, table.header)
    return False


def holds_audio(path: Path) -> bool:
    import pyarrow.parquet as pq

    from serjax.corpora.packed import audio_columns

    try:
        return bool(audio_columns(pq.read_schema(path)))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a table: {error}") from error


def _check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_VALUES:
        raise InputError(
            f"{path}: {rows:,} rows of {columns:,} columns are past the limit of {MOST_COLUMNS:,} columns "
            f"and {MOST_VALUES:,} values"
        )


def _text(path: Path, wanted: Wanted) -> Sheet:
    with open_rows(path, wanted) as (header, rows, delimiter, declared_text):
        _check_size(path, 1, len(header))
        first = list(itertools.islice(rows, _ROWS_THAT_DECIDE_TYPE))
        numeric = [
            at
            for at in range(len(header))
            if at not in declared_text
            and (any(is_number(row[at]) for _, row in first) or all(is_missing(row[at]) for _, row in first))
        ]
        features = features_by_name(header, numeric, wanted, str(path))
        others = sorted(set(range(len(header))) - set(features))
        pick = operator.itemgetter(*features) if len(features) > 1 else lambda row: [row[at] for at in features]
        clean = str.strip if delimiter in ("arff", "json") else unquoted
        lines, cells, values, flaw = [], [list[str]() for _ in others], bytearray(), ""
        for line, row in itertools.chain(first, rows):
            lines.append(line)
            _check_size(path, len(lines), len(header))
            for column, at in zip(cells, others):
                column.append(clean(row[at]))
            try:
                values += to_floats(pick(row)).data if features else b""
            except ValueError:
                at = next(at for at in features if not is_number(row[at]))
                flaw = flaw or f"{path}, line {line}: {header[at]!r} is {row[at]!r}, which is not a number"
                values += np.full(len(features), np.nan, np.float32).data
    matrix = np.frombuffer(values, np.float32).reshape(len(lines), len(features))
    names = ([header[at] for at in positions] for positions in (others, features))
    return Sheet(path, lines, next(names), cells, matrix, next(names), delimiter, flaw)


def _parquet(path: Path, wanted: Wanted) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyarrow.types import is_floating as is_float

    from serjax.corpora.packed import audio_columns, class_names, unpack

    with pq.ParquetFile(path) as file:
        header, types, count = file.schema_arrow.names, file.schema_arrow.types, file.metadata.num_rows
        _check_size(path, count, len(header))
        if len(set(header)) < len(header):
            raise InputError(f"{path}: several columns have the same name")

        flat = [name for name, kind in zip(header, types) if not pa.types.is_nested(kind) and "binary" not in str(kind)]
        vectors = [
            name for name, kind in zip(header, types) if hasattr(kind, "value_field") and is_float(kind.value_type)
        ]
        embedding = _embedding(path, vectors, wanted)
        numeric = [at for at, kind in enumerate(types) if is_float(kind) or pa.types.is_integer(kind)]
        columns = [] if embedding else [header[at] for at in features_by_name(header, numeric, wanted, str(path))]
        values = np.empty((count, len(columns)), np.float32)
        # A few columns at a time, so that the table is not held twice.
        step = max(16, 4_000_000 // max(count, 1))
        for start in range(0, len(columns), step):
            block = file.read(columns[start : start + step]).columns
            values[:, start : start + step] = np.array([column.to_numpy() for column in block], np.float32).T
        others = sorted(set(flat) - set(columns), key=header.index)
        cells = [spell(column.to_pandas()) for column in file.read(others).columns[: len(others)]]
        for at, name in enumerate(others):
            if names := class_names(file.schema_arrow, name):
                cells[at] = [names.get(cell, cell) for cell in cells[at]]
        if embedding and count:
            values = np.stack(file.read([embedding])[0].to_numpy(), dtype=np.float32)
            columns = [f"{embedding}_{at}" for at in range(values.shape[1])]
        audio = audio_columns(file.schema_arrow)
    sheet = Sheet(path, range(1, count + 1), others, cells, values, columns, is_matrix=bool(embedding))
    if not (audio := [name for name in audio if squash(wanted.roles.get("file", name)) == squash(name)]):
        return sheet
    column = audio[only_one(range(len(audio)), "file", audio, str(path))]
    files, places = unpack(path, column)
    return replace(sheet.with_columns(**{column: files}), roles={"file": column}, unpacked=places)


def _embedding(path: Path, vectors: list[str], wanted: Wanted) -> str | None:
    """The column of lists that holds the features, if any does."""
    chosen = [name for name in vectors if name in wanted.features or not (wanted.features or names_opinions(name))]
    if len(chosen) > 1:
        raise InputError(f"{path}: {listing(chosen)} could each be the features. Choose one with --feature-columns")
    return chosen[0] if chosen else None


def _npz(path: Path, wanted: Wanted) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path}: unpacks to more than the limit of {MOST_BYTES >> 30} GiB for a table")
    arrays = read_npz(path)
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "fiu"]
    matrices = [name for name in matrices if name in (wanted.features or ["features"])] or matrices
    if len(matrices) != 1:
        raise InputError(f"{path}: needs one matrix, or one called 'features'. It holds {listing(arrays)}")
    _check_size(path, *arrays[matrices[0]].shape)
    values = arrays.pop(matrices[0]).astype(np.float32, copy=False)
    is_named = "columns" in arrays
    columns = spell(arrays.pop("columns")) if is_named else [f"f{at}" for at in range(values.shape[1])]
    if len(columns) != values.shape[1]:
        raise InputError(f"{path}: 'columns' has {len(columns)} names for {values.shape[1]} features")
    vectors = {name: array for name, array in arrays.items() if array.shape == values.shape[:1]}
    if odd := [name for name in arrays if name not in vectors and wanted.has_role(name)]:
        raise InputError(f"{path}: {odd[0]!r} does not have one entry for each of the {len(values)} rows")
    cells = {name: spell(vector) for name, vector in vectors.items()}
    if is_named and matrices[0] not in wanted.features:
        # A matrix with names may be a whole data frame, ratings and all.
        features = set(features_by_name(columns, range(len(columns)), wanted, str(path)))
        cells |= {name: spell(values[:, at]) for at, name in enumerate(columns) if at not in features}
        if len(features) < len(columns):
            values, columns = values[:, sorted(features)], [columns[at] for at in sorted(features)]
    return Sheet(path, range(1, len(values) + 1), [*cells], [*cells.values()], values, columns, is_matrix=not is_named)
