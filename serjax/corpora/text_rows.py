"""The header and rows of a CSV, TSV, xlsx or ARFF file, as text."""

import csv
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from serjax.corpora.columns import FEWEST_FEATURES, names_a_file_column
from serjax.errors import InputError

Row = tuple[int, list[str]]

_LINES_ABOVE_HEADER = 50
# Read after the last line. An unclosed quote swallows it, along with the rows between.
_END = "\ue000"
_ARFF_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)


class TextRows(NamedTuple):
    """`rows` yields each row that is not empty, with its line number, cut or padded to the header's length."""

    header: list[str]
    rows: Iterator[Row]
    delimiter: str


@contextmanager
def open_rows(path: Path, named: Mapping[str, str]) -> Iterator[TextRows]:
    """Streams a table, so that a large one is never held as text. `named` maps roles to the user's column names."""
    try:
        if path.suffix.lower() == ".xlsx":
            yield _xlsx(path, named)
        else:
            with path.open(encoding="utf-8-sig", newline="") as text:
                yield _arff(path, text) if path.suffix.lower() == ".arff" else _delimited(path, text, named)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the text is not UTF-8. Save it as 'CSV UTF-8' or as .xlsx") from error
    except (csv.Error, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path}: cannot be read as a table: {error}") from error


def _delimited(path: Path, text: TextIO, named: Mapping[str, str]) -> TextRows:
    top = list(itertools.islice(text, _LINES_ABOVE_HEADER))
    if any("\0" in line for line in top):
        raise InputError(f"{path}: the text is not UTF-8. Save it as 'CSV UTF-8' or as .xlsx")
    candidates = [
        (at, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for at, line in enumerate(top)
        for delimiter in ",;\t|"
        if delimiter in line or delimiter == ","
    ]
    at, delimiter, header = candidates[_find_header(path, [cells for *_, cells in candidates], named)]
    reader = csv.reader(itertools.chain(top[at + 1 :], text, [_END]), delimiter=delimiter, skipinitialspace=True)

    def rows() -> Iterator[Row]:
        line = at + 2
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise InputError(f"{path}, line {line}: a quote is opened and never closed")
            yield line, cells
            line = at + 2 + reader.line_num

    return _aligned(path, header, rows(), delimiter)


def _xlsx(path: Path, named: Mapping[str, str]) -> TextRows:
    import openpyxl

    def spelled(cell: openpyxl.cell.Cell) -> str:
        if cell.value is None:
            return ""
        # A speaker shown as 03 is stored as the number 3 with the format 00.
        if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
            return str(cell.value).zfill(len(cell.number_format))
        return str(cell.value)

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except KeyError as error:
        raise InputError(f"{path}: this is not an xlsx workbook") from error
    sheets = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
        rows = [[spelled(cell) for cell in row] for row in sheet.iter_rows()]
        if len(book.worksheets) == 1 or any(names_a_file_column(row, named) for row in rows[:_LINES_ABOVE_HEADER]):
            sheets.append(rows)
    book.close()
    if len(sheets) > 1:
        raise InputError(f"{path}: {len(sheets)} sheets list files. Save the one to use as a file of its own")
    rows = sheets[0] if sheets else []
    at = _find_header(path, rows[:_LINES_ABOVE_HEADER], named)
    padded = (row + [""] * (len(rows[at]) - len(row)) for row in rows[at + 1 :])
    return _aligned(path, rows[at], enumerate(padded, at + 2), ",")


def _arff(path: Path, text: TextIO) -> TextRows:
    header = []
    lines = ((number, line.strip()) for number, line in enumerate(text, 1))
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ARFF_ATTRIBUTE.match(line):
            header.append(re.sub(r"\\(.)", r"\1", attribute[attribute.lastindex or 0]))
    if not header:
        raise InputError(f"{path}: there is no @attribute line, so this is not an ARFF file")

    def rows() -> Iterator[Row]:
        for number, line in lines:
            if line.startswith("{"):
                raise InputError(f"{path}, line {number}: sparse ARFF is not read. Save it with every value")
            if not line.startswith("%"):
                quote = '"' if line.startswith('"') else "'"
                yield number, next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True), [])

    return _aligned(path, header, rows(), ",")


def _find_header(path: Path, rows: list[list[str]], named: Mapping[str, str]) -> int:
    """The widest row that names a file column, since a title may say "File:" too. Failing that, a wide first row."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    naming = [at for at, row in enumerate(rows) if names_a_file_column(row, named)]
    if naming:
        return max(naming, key=widths.__getitem__)
    if max(widths, default=0) >= FEWEST_FEATURES:
        return next(at for at, width in enumerate(widths) if 2 * width > max(widths))
    if not any(widths):
        raise InputError(f"{path}: the file is empty")
    raise InputError(
        f"{path}: no header names a {named.get('file', 'file')!r} column. Start with the line file,speaker,label "
        "or name the column with --column file=NAME"
    )


def _aligned(path: Path, header: list[str], rows: Iterable[Row], delimiter: str) -> TextRows:
    header = [name.strip() for name in header]
    while not header[-1]:
        header.pop()

    def checked() -> Iterator[Row]:
        for line, cells in rows:
            if not any(cell.strip() for cell in cells) or cells[0].startswith("# "):
                continue
            if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(header)}")
            # Tables that were joined end to end repeat the header.
            if any(cell.strip() != name for cell, name in zip(cells, header)):
                yield line, cells[: len(header)]

    return TextRows(header, checked(), delimiter)
