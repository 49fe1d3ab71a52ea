"""A table's columns, from text to the typed columns of a corpus."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from serjax.corpora.cells import doubtful_number, is_missing, to_number
from serjax.corpora.corpus import DIMENSIONS, VOTES, is_role
from serjax.errors import InputError

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
# Leading zeros, or more digits than a float holds, mark an id.
_NUMBER_AS_ID = re.compile(r"0\d+|\d{16,}")


def typed_roles(annotation: Mapping[str, list[str]], place: Callable[[int], str], delimiter: str = ",") -> pd.DataFrame:
    """Checks and converts each role's column. `place` names a row's position for messages."""
    clips: dict[str, object] = {}
    for role, cells in annotation.items():
        if role == "file":
            if "" in cells:
                raise InputError(f"{place(cells.index(''))}: the file is empty")
            clips[role] = [cell.replace("\\", "/") for cell in cells]
        elif role in DIMENSIONS:
            clips[role] = to_numbers(role, cells, place, delimiter, signed=True)
        elif role.startswith(VOTES):
            clips[role] = np.nan_to_num(to_numbers(role, cells, place, delimiter))
        elif role in ("split", "fold"):
            spellings = SPLITS if role == "split" else {}
            clips[role] = ["" if is_missing(cell) else spellings.get(cell.casefold(), cell) for cell in _codes(cells)]
        else:
            clips[role] = _codes(cells)
    return pd.DataFrame(clips)


def _codes(cells: list[str]) -> list[str]:
    """pandas writes whole numbers as `3.0` once one of them is missing."""
    distinct = [cell for cell in set(cells) if not is_missing(cell)]
    as_floats = all(re.fullmatch(r"-?\d+\.0", cell) for cell in distinct)
    return [cell.removesuffix(".0") for cell in cells] if as_floats else cells


def to_numbers(
    role: str,
    cells: list[str],
    place: Callable[[int], str],
    delimiter: str,
    parse: Callable[[str], float] = to_number,
    signed: bool = False,
) -> np.ndarray:
    """A column of numbers, with NaN for what is missing."""
    doubtful = doubtful_number(cells, delimiter)
    if doubtful is not None:
        raise InputError(
            f"{place(doubtful)}: in the {role} {cells[doubtful]!r}, the mark could separate decimals or thousands. "
            "Write numbers with one kind of decimal mark and no thousands separator"
        )
    numbers = np.full(len(cells), np.nan)
    for at, cell in enumerate(cells):
        try:
            numbers[at] = np.nan if is_missing(cell) else parse(cell)
        except ValueError:
            raise InputError(f"{place(at)}: the {role} is {cell!r}, which is not a number") from None
    if len(wrong := np.flatnonzero(np.isinf(numbers) | ((numbers < 0) & (not signed)))):
        raise InputError(f"{place(int(wrong[0]))}: the {role} cannot be {cells[wrong[0]]}")
    return numbers


def typed_metadata(columns: Iterable[tuple[str, list[str]]], rows: int, delimiter: str = ",") -> pd.DataFrame:
    """Numbers where every cell is one, and otherwise text. A name that is a role's, or is taken, gets a suffix."""
    metadata: dict[str, object] = {}
    for name, cells in columns:
        metadata[_free_name(name or "unnamed", metadata)] = _numbers_or_text(cells, delimiter)
    return pd.DataFrame(metadata, index=pd.RangeIndex(rows))


def _free_name(name: str, taken: Collection[str]) -> str:
    name = f"original_{name}" if is_role(name) else name
    return next(free for free in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if free not in taken)


def _numbers_or_text(cells: list[str], delimiter: str) -> np.ndarray | list[str]:
    present = [cell for cell in set(cells) if not is_missing(cell)]
    try:
        numbers = {cell: to_number(cell) for cell in present}
    except ValueError:
        return ["" if cell == "?" else cell for cell in cells] if delimiter == "arff" else cells
    if not present or any(map(_NUMBER_AS_ID.fullmatch, present)) or doubtful_number(present, delimiter) is not None:
        return cells
    values = np.array([numbers.get(cell, np.nan) for cell in cells])
    return values.astype(int) if ((values == values.round()) & (abs(values) < 2**53)).all() else values
