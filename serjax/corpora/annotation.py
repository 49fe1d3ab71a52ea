"""Annotation columns, from text to the typed columns of a corpus."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from serjax.corpora.cells import doubtful_number, to_number, to_seconds
from serjax.corpora.corpus import DIMENSIONS, VOTES
from serjax.errors import InputError

_NO_LABEL = ("?", "unknown")
_NO_NUMBER = ("", "?", "nan", "nat", "na", "n/a")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


def typed_clips(annotation: Mapping[str, list[str]], place: Callable[[int], str], delimiter: str = ",") -> pd.DataFrame:
    """Checks and converts each role's column. `place` names a row's position for messages."""
    clips: dict[str, object] = {}
    for role, cells in annotation.items():
        if not any(cells) and role != "file":
            continue
        if role in ("start", "end", *DIMENSIONS) or role.startswith(VOTES):
            clips[role] = _numbers(role, cells, place, delimiter)
        elif role == "label":
            labels = ["" if cell.casefold() in _NO_LABEL else cell for cell in cells]
            if any(labels):
                clips[role] = labels
        elif "" in cells:
            raise InputError(f"{place(cells.index(''))}: the {role} is empty")
        elif role == "split":
            wrong = next((at for at, cell in enumerate(cells) if cell.casefold() not in _SPLITS), None)
            if wrong is not None:
                raise InputError(f"{place(wrong)}: the split is {cells[wrong]!r}, not train, dev or test")
            clips[role] = [_SPLITS[cell.casefold()] for cell in cells]
        else:
            clips[role] = [cell.replace("\\", "/") for cell in cells] if role == "file" else cells
    return _with_whole_times(pd.DataFrame(clips), place)


def _numbers(role: str, cells: list[str], place: Callable[[int], str], delimiter: str) -> np.ndarray:
    doubtful = doubtful_number(cells, delimiter)
    if doubtful is not None:
        raise InputError(
            f"{place(doubtful)}: in the {role} {cells[doubtful]!r}, the mark could separate decimals or thousands. "
            "Write numbers with one kind of decimal mark and no thousands separator"
        )
    numbers = np.full(len(cells), 0.0 if role.startswith(VOTES) else np.nan)
    for at, cell in enumerate(cells):
        if cell.casefold() in _NO_NUMBER:
            continue
        try:
            numbers[at] = to_seconds(cell) if role in ("start", "end") else to_number(cell)
        except ValueError:
            raise InputError(f"{place(at)}: the {role} is {cell!r}, which is not a number") from None
        if np.isinf(numbers[at]) or (numbers[at] < 0 and role not in DIMENSIONS):
            raise InputError(f"{place(at)}: the {role} cannot be {cell}")
    return numbers


def _with_whole_times(clips: pd.DataFrame, place: Callable[[int], str]) -> pd.DataFrame:
    """Either both times or neither: a whole file starts at 0, and a missing end is NaN for the end of the file."""
    if "start" not in clips and "end" not in clips:
        return clips
    if {"start", "end"} <= set(clips) and len(lost := np.flatnonzero(clips["start"].isna() & clips["end"].notna())):
        raise InputError(f"{place(lost[0])}: there is an end but no start. Write 0 for the beginning of the file")
    start = clips["start"].fillna(0.0) if "start" in clips else 0.0
    clips = clips.assign(start=start, end=clips.get("end", np.nan))
    backwards = np.flatnonzero(clips["end"] <= clips["start"])
    if len(backwards):
        raise InputError(f"{place(backwards[0])}: the end is not after the start")
    if clips["end"].isna().all() and not clips["start"].any():
        return clips.drop(columns=["start", "end"])
    return clips
