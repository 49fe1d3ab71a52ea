"""Segment times, under the headers and in the units that annotation tools give them."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from serjax.corpora.annotation import to_numbers
from serjax.corpora.cells import is_missing, to_seconds
from serjax.corpora.columns import Wanted, named_roles, only_one, squash
from serjax.corpora.sheets import Sheet
from serjax.errors import InputError

IGNORE_TIMES = "--column start=none,end=none"

_EDGES = {
    "start": "start|beginning|begin|beg|onset|from|[tx]min",
    "end": "end|stop|finish|to|[tx]max",
    "offset": "offset",
    "duration": "duration|dur|length",
}
_FILLER = "(?:timestamp|time|t|segment|seg|utterance|utt|turn|clip|audio|speech|point|in|at)*"
# Seconds in each unit. That of samples and frames is not known from the name.
_UNITS = {
    "s|secs?|seconds?|(?:hh)?(?:mm)?ss(?:ms|msec)?|": 1.0,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "mins?|minutes?": 60.0,
    "samples?|frames?|idx|index": np.nan,
}
_RATES = (1000, 8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 96000)


class Times(NamedTuple):
    """`start` and `end` in seconds, or nothing for whole files, and the positions of the columns that gave them."""

    columns: dict[str, np.ndarray]
    used: list[int]


def read_times(sheet: Sheet, wanted: Wanted, taken: list[int]) -> Times:
    """The segments of a table, from a start with an end or a duration."""
    found, source = _find_columns(sheet, wanted, taken), str(sheet.source)
    if not {"start", "end"} & set(found):
        return Times({}, [])
    units = {edge: _unit(sheet.header[at]) for edge, at in found.items()}
    values = {e: to_numbers(e, sheet.cells[at], sheet.place, sheet.delimiter, to_seconds) for e, at in found.items()}
    if len(found) == 3 and (rate := _rate(values["end"] - values["start"], values["duration"] * units["duration"])):
        units |= {"start": 1 / rate, "end": 1 / rate}  # As SpeechBrain writes them: samples, beside seconds.
    if "end" in found:
        found.pop("duration", None)
    if unknown := [sheet.header[at] for edge, at in found.items() if np.isnan(units[edge])]:
        raise InputError(f"{source}: {unknown[0]!r} is not in seconds. Convert the times, or give {IGNORE_TIMES}")
    seconds = {edge: (values[edge] * units[edge]).round(9) for edge in found}
    start = seconds.get("start", np.zeros(len(sheet.lines)))
    end = seconds["end"] if "end" in seconds else (np.nan_to_num(start) + seconds.get("duration", np.nan)).round(9)
    return Times(checked_times(start, end, sheet.place), list(found.values()))


def checked_times(start: np.ndarray, end: np.ndarray, place: Callable[[int], str]) -> dict[str, np.ndarray]:
    """Either both times or neither: a whole file starts at 0, and a missing end is NaN for the end of the file."""
    if len(lost := np.flatnonzero(np.isnan(start) & ~np.isnan(end))):
        raise InputError(f"{place(int(lost[0]))}: there is an end but no start. Write 0 for the beginning of the file")
    start = np.nan_to_num(start)
    if len(backwards := np.flatnonzero(end <= start)):
        raise InputError(f"{place(int(backwards[0]))}: the end is not after the start")
    return {} if np.isnan(end).all() and not start.any() else {"start": start, "end": end}


def refuse_unclear_times(sheet: Sheet, wanted: Wanted, taken: list[int], clips: pd.DataFrame) -> None:
    """Refuses a manifest whose rows look like segments, but which would be read to the end of each file."""
    if {"start", "end"} & set(wanted.roles) or ("end" in clips and clips["end"].notna().any()):
        return
    free = [at for at in range(len(sheet.header)) if at not in taken and _holds_times(sheet.cells[at])]
    starts, ends = (
        [repr(sheet.header[at]) for at in free if re.search(words, sheet.header[at], re.IGNORECASE)]
        for words in ("start|begin|onset", "(?<![a-z])end|(?-i:End)|stop|offset|dur")
    )
    if "start" in clips and (ends or clips.drop_duplicates(["file", "start"])["file"].duplicated().any()):
        cause = "its segments have a start, but no column is known to be their end"
    elif starts and ends:
        cause = f"{starts[0]} and {ends[0]} may be the times of segments"
    else:
        return
    raise InputError(
        f"{sheet.source}: {cause}. For times in seconds, give --column start=NAME with end=NAME, duration=NAME or "
        f"end=none. To read whole files, give {IGNORE_TIMES}"
    )


def _find_columns(sheet: Sheet, wanted: Wanted, taken: list[int]) -> dict[str, int]:
    header, source = sheet.header, str(sheet.source)
    found = {role: at for role, at in named_roles(header, wanted, source).items() if role in _EDGES}
    if "start" in wanted.roles and "start" not in found:
        return found
    for edge, words in _EDGES.items():
        pattern = re.compile(f"{_FILLER}(?:{words}){_FILLER}(?:{'|'.join(_UNITS)})")
        free = [at for at in range(len(header)) if at not in taken and at not in found.values()]
        free = [
            at for at in free if pattern.fullmatch(squash(header[at])) and not all(map(is_missing, sheet.cells[at]))
        ]
        own = [at for at in free if squash(header[at]) == edge and edge in ("start", "end")]
        others = [at for at in free if _holds_times(sheet.cells[at])]
        # ELAN writes one time in several units.
        others = [at for at in others if _unit(header[at]) == 1] or others
        others = others[:1] if len({header[at].partition(" - ")[0] for at in others}) == 1 else others
        if edge in wanted.roles or not (own or others) or (edge == "duration" and "start" not in found):
            continue
        if edge != "offset":
            found[edge] = only_one(own or others, edge, header, source)
        elif (meant := "end" if "start" in found else "start") not in (*found, *wanted.roles):
            found[meant] = only_one(others, meant, header, source)
    if list(found) == ["start"] and "offset" in squash(header[found["start"]]) and "start" not in wanted.roles:
        raise InputError(
            f"{source}: {header[found['start']]!r} could be the start or the end. Give --column start=NAME or end=NAME"
        )
    return found


def _unit(name: str) -> float:
    edges = "|".join(_EDGES.values())
    units = (unit for words, unit in _UNITS.items() if re.search(f"(?:{edges}){_FILLER}(?:{words})$", squash(name)))
    return next(units, 1e-3 if re.search(r"[\W_]ms\W*$", name) else 1.0)


def _holds_times(cells: list[str]) -> bool:
    try:
        return bool([to_seconds(cell) for cell in cells[:20] if not is_missing(cell)]) or any(cells[20:])
    except ValueError:
        return False


def _rate(spans: np.ndarray, durations: np.ndarray) -> int | None:
    """How many of the times' units make a second, if the durations show it."""
    return next((rate for rate in _RATES if np.allclose(spans / rate, durations, atol=0.051)), None)
