"""The header and rows of a delimited, ARFF, JSON or xlsx file, as text."""

import csv
import gzip
import itertools
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from serjax.corpora.arff import is_arff, read_arff
from serjax.corpora.cells import from_text, is_number
from serjax.corpora.columns import Wanted, could_be
from serjax.corpora.folders import MEDIA_SUFFIXES
from serjax.corpora.json_rows import is_json, read_json
from serjax.errors import InputError

Row = tuple[int, list[str]]

_LINES_ABOVE_HEADER = 50
# Read after the last line. An unclosed quote swallows it, along with the rows between.
_END = "\ue000"
# What Excel writes. Central Europe's code page is left out, as it cannot be told from Western Europe's.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030", "cp949")


class TextRows(NamedTuple):
    """`rows` yields each row that is not empty, with its line number, as long as the header.

    `declared_text` holds the positions of the columns that the file itself says are not numbers.
    """

    header: list[str]
    rows: Iterator[Row]
    delimiter: str = ","
    declared_text: Collection[int] = ()


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    """The lines of a file, which may be gzipped."""
    try:
        opener: Any = gzip.open if _starts_with(path, b"\x1f\x8b") else open
        with opener(path, "rb") as stream:
            beyond_ascii = b"".join(line for line in stream if not line.isascii() or b"\0" in line)
        encoding = chardet.detect(beyond_ascii, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(f"{path}: not a recording, or a table as text, xlsx, parquet or npz")
        with opener(path, "rt", encoding=encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        raise InputError(f"{path}: the text is not in one encoding. Save it as 'CSV UTF-8' or as .xlsx") from error
    except (csv.Error, zlib.error, EOFError, OSError) as error:
        raise InputError(f"{path}: cannot be read as a table: {error}") from error


@contextmanager
def open_rows(path: Path, wanted: Wanted) -> Iterator[TextRows]:
    """Streams a table other than JSON, so that a large one is never held as text. The content tells the format."""
    if _starts_with(path, b"PK\3\4"):
        yield _xlsx(path, wanted)
        return
    with open_text(path) as text:
        probe, other_probe, lines = itertools.tee(text, 3)
        as_arff, as_json = is_arff(probe), is_json(itertools.islice(other_probe, _LINES_ABOVE_HEADER))
        del probe, other_probe
        if as_json or path.suffix.lower() in (".json", ".jsonl"):
            yield TextRows(*read_json(path, "".join(lines)), "json")
        else:
            yield _arff(path, lines) if as_arff else _delimited(path, lines, wanted)


def _starts_with(path: Path, magic: bytes) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(len(magic)) == magic
    return False


def _arff(path: Path, text: Iterator[str]) -> TextRows:
    attributes, rows = read_arff(path, text)
    declared_text = {at for at, attribute in enumerate(attributes) if not attribute.is_numeric}
    return TextRows([attribute.name for attribute in attributes], rows, "arff", declared_text)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _delimited(path: Path, text: Iterator[str], wanted: Wanted) -> TextRows:
    top = list(itertools.islice(text, _LINES_ABOVE_HEADER))
    candidates = [
        (at, delimiter, _split(line if delimiter != " " else line.strip(), delimiter))
        for at, line in enumerate(top)
        for delimiter in ",;\t| "
        if delimiter in line or delimiter == ","
    ]
    # Spaces separate only where nothing else does, as R's write.table and NumPy's savetxt have it.
    marked = [found for found in candidates if found[1] != " "]
    if any(_width(cells) > 1 and any(map(wanted.has_role, cells)) for *_, cells in marked) or not _is_spaced(top):
        candidates = marked
    at, delimiter, header = candidates[_find_header(path, [cells for *_, cells in candidates], wanted)]
    if top[at].startswith("# "):
        header = _split(top[at][2:], delimiter)
    # R quotes all text, so in its files a bare NA is missing and not a name.
    is_r = top[at].count('"') == 2 * len(header)
    lines, raw_lines = itertools.tee(itertools.chain(top[at + 1 :], text, [_END]))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def rows() -> Iterator[Row]:
        line = at + 2
        for cells in reader:
            raw = "".join(itertools.islice(raw_lines, at + 2 + reader.line_num - line))
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise InputError(f"{path}, line {line}: a quote is opened and never closed")
            if is_r and "NA" in cells and '"' in raw and '"NA"' not in raw:
                cells = ["" if cell == "NA" else cell for cell in cells]
            yield line, cells
            line = at + 2 + reader.line_num

    # write.table leaves its column of row names out of the header.
    below = [cells for line in top[at + 1 :] if (cells := _split(line, delimiter))]
    is_numbered = delimiter != "," and all(cells[0].isdecimal() for cells in below)
    has_row_names = (is_r or is_numbered) and all(len(cells) == len(header) + 1 and cells[-1] for cells in below)
    return _aligned(path, [""] * has_row_names + header, rows(), delimiter)


def _is_spaced(top: list[str]) -> bool:
    widths = [len(_split(line.strip().removeprefix("# "), " ")) for line in top if line.strip()]
    is_even = len(set(widths[1:])) == 1 and widths[0] in (widths[1], widths[1] - 1)
    return is_even and not any(mark in top[0] for mark in ",;\t|")


def _xlsx(path: Path, wanted: Wanted) -> TextRows:
    import openpyxl

    def spelled(cell: openpyxl.cell.Cell) -> str:
        if cell.value is None:
            return ""
        # A speaker shown as 03 is stored as the number 3 with the format 00.
        if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
            return str(cell.value).zfill(len(cell.number_format))
        return str(cell.value)

    sheets = []
    with path.open("rb") as stream:
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path}: this is not an xlsx workbook") from error
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
            sheets.append([[spelled(cell) for cell in row] for row in sheet.iter_rows()])
    listings = [rows for rows in sheets if any(could_be("file", c) for row in rows[:_LINES_ABOVE_HEADER] for c in row)]
    named = [rows for rows in sheets if any(wanted.named.get("file") in row for row in rows[:_LINES_ABOVE_HEADER])]
    sheets = named or listings or [rows for rows in sheets if rows] or [[]]
    if len(sheets) > 1:
        raise InputError(f"{path}: {len(sheets)} sheets could be the table. Save that one as a file of its own")
    rows = sheets[0]
    at = _find_header(path, rows[:_LINES_ABOVE_HEADER], wanted)
    padded = (row + [""] * (len(rows[at]) - len(row)) for row in rows[at + 1 :])
    return _aligned(path, rows[at], enumerate(padded, at + 2), "xlsx")


def _width(row: list[str]) -> int:
    return max((at for at, cell in enumerate(row, 1) if cell.strip()), default=0)


def _find_header(path: Path, rows: list[list[str]], wanted: Wanted) -> int:
    """The widest row that names a role, since a title may say "File:" too. Failing that, the first wide row."""
    widths = [_width(row) for row in rows]
    roles = [sum(wanted.has_role(cell) for cell in row if not cell[-1:].isdigit() or wanted.roles) for row in rows]
    if not any(widths):
        raise InputError(f"{path}: the file is empty")
    if naming := [at for at in range(len(rows)) if roles[at]]:
        return max(naming, key=lambda at: (widths[at], roles[at]))
    at = next(at for at, width in enumerate(widths) if 2 * width > max(widths))
    numbers = [cell.strip() for cell in rows[at] if is_number(cell)]
    is_counting = len(numbers) > 1 and numbers in ([str(n + first) for n in range(len(numbers))] for first in (0, 1))
    if (numbers and not is_counting) or any(map(_is_media, rows[at])):
        raise InputError(
            f"{path}: there is no header, as the first row holds data. Start with a line that names the columns, "
            "such as file,speaker,label"
        )
    return at


def unquoted(cell: str) -> str:
    """openSMILE puts names in single quotes, even in CSV."""
    cell = cell.strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == "'" else from_text(cell)


def _aligned(path: Path, header: list[str], rows: Iterable[Row], delimiter: str) -> TextRows:
    header = [name.strip() for name in header[: _width(header)]]

    def checked() -> Iterator[Row]:
        for line, cells in rows:
            is_whole = len(cells) >= len(header) and not any(cell.strip() for cell in cells[len(header) :])
            first, has_more = cells[0].strip() if cells else "", any(cell.strip() for cell in cells[1:])
            is_comment = first.startswith("# ") and not _is_media(first) and not (is_whole and has_more)
            if is_comment or not (first or has_more):
                continue
            if not is_whole:
                raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(header)}")
            # Tables that were joined end to end repeat the header.
            if any(cell.strip() != name for cell, name in zip(cells, header)):
                yield line, cells[: len(header)]

    return TextRows([unquoted(name) for name in header], checked(), delimiter)


def _is_media(cell: str) -> bool:
    return cell.strip().lower().endswith(MEDIA_SUFFIXES)
