"""How text and numbers are spelled in the cells of a table, on the way in and on the way out."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_CLOCK = re.compile(r"(?:(\d+) days?,?\s*)?(?:(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?))?")
# As people, R, pandas, Excel, SQL, Weka and SPSS write it.
_MISSING = re.compile(
    r"\?*|--?|[.\N{EN DASH}\N{EM DASH}]|#?n/?a|n\.a\.|<na>|-?nan|nat|none|\(?null\)?|\\n|nil|missing|unk(nown)?"
    r"|undefined|\(blank\)|#(value|ref|div/0|null|num)!|#name\?",
    re.IGNORECASE,
)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.strip()))


def folded(name: str) -> str:
    """One form for all that differ only in case, Unicode form, spacing, invisible letters or a final stop.

    >>> folded("Zoe\\u0308  B") == folded("ZOË b")
    True
    """
    plain = name if name.isascii() else unicodedata.normalize("NFKC", name).translate(_INVISIBLE)
    return " ".join(plain.casefold().split()).removesuffix(".")


def spell(column: Iterable[object]) -> list[str]:
    """A typed column as the text that a CSV file would hold."""

    def spelled(cell: object) -> str:
        if isinstance(cell, float | np.floating) and float(cell).is_integer():
            return str(int(cell))
        if cell is None or cell is pd.NA or cell != cell:
            return ""
        return (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip()

    return [spelled(cell) for cell in column]


def as_text(cell: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula.

    >>> as_text("=1+1"), as_text("-1")
    ("'=1+1", '-1')
    """
    return f"'{cell}" if _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell


def from_text(cell: str) -> str:
    """Trims a cell and undoes `as_text`."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def to_number(cell: str) -> float:
    """A number written with a decimal point or a decimal comma. Raises ValueError for anything else."""
    if "_" in cell:
        raise ValueError(cell)
    return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def is_number(cell: str) -> bool:
    try:
        to_number(cell)
    except ValueError:
        return False
    return True


def to_seconds(cell: str) -> float:
    """Seconds from `1.5`, `1,5`, `00:01.5`, `0:00:01.5` or `0 days 00:00:01.5`."""
    clock = _CLOCK.fullmatch(cell)
    if not clock:
        return to_number(cell)
    return sum(to_number(part or "0") * unit for part, unit in zip(clock.groups(), (86400, 3600, 60, 1)))


def doubtful_number(cells: Sequence[str], delimiter: str) -> int | None:
    """The position of a cell such as `1,234` whose mark could be a decimal or a thousands separator.

    A point is a decimal mark unless other cells use a decimal comma. A comma is a decimal mark if another cell can
    only be read that way, or if no cell has a point and the file is separated by semicolons.
    """
    grouped = [_MAYBE_GROUPED.fullmatch(cell) for cell in cells]
    certain = {mark for cell, match in zip(cells, grouped) if not match for mark in ".," if mark in cell}
    decimal = certain or {"," if delimiter == ";" and any("," in cell for cell in cells) else "."}
    return next((at for at, match in enumerate(grouped) if match and {match[1]} != decimal), None)


def to_floats(cells: Sequence[str]) -> np.ndarray:
    """A row of features as float32. Raises ValueError if a cell is not a number."""
    try:
        return pa.array(cells, pa.string()).cast(pa.float64()).to_numpy().astype(np.float32)
    except ValueError:  # Decimal commas, or spaces.
        return np.array([to_number(cell) for cell in cells]).astype(np.float32)
