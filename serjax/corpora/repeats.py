"""A table needs one row a clip: rows of frames are refused, and rows that repeat are used once."""

import numpy as np
import pandas as pd

from serjax.corpora.cells import is_number, to_number
from serjax.corpora.columns import squash
from serjax.corpora.corpus import Corpus, is_role
from serjax.corpora.sheets import Sheet
from serjax.errors import InputError

_LONGEST_FRAME = 0.1


def refuse_frames(sheet: Sheet, clips: pd.DataFrame, nameless: bool) -> None:
    steps = {
        squash(name): np.diff([to_number(cell) for cell in cells[:1000] if is_number(cell)])
        for name, cells in zip(sheet.header, sheet.cells)
        if squash(name) in ("frametime", "frameindex")
    }
    # Without times, numbered frames are taken to be openSMILE's usual 10 ms apart.
    numbered = steps.get("frameindex", np.empty(0)) if nameless or not clips["file"].is_unique else np.empty(0)
    hops = steps.get("frametime", numbered / 100)
    is_even = (
        len(hops) and 0 < np.median(hops) < _LONGEST_FRAME and np.isclose(hops, np.median(hops), 0.01).mean() > 0.8
    )
    if is_even or (sheet.columns and "start" in clips and (clips["end"] - clips["start"]).median() < _LONGEST_FRAME):
        raise InputError(f"{sheet.source}: the rows are frames of under {_LONGEST_FRAME} s. One row a clip is needed")


def without_repeats(corpus: Corpus, sheet: Sheet, nameless: bool) -> Corpus:
    """Drops rows that equal an earlier one, as a second openSMILE run leaves them, and refuses those that differ."""
    clips = corpus.clips
    identity = [hash(row.tobytes()) for row in sheet.values] if nameless else clips.get("path", clips["file"])
    keys = clips[[time for time in ("start", "end") if time in clips]].assign(file=identity)
    repeats = keys.duplicated().to_numpy()
    if not repeats.any():
        return corpus
    first = np.flatnonzero(~repeats)[keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()]
    facts = [name for name in clips if name not in ("file", "path") and not _counts_rows(clips, name)]
    codes = {name: pd.factorize(clips[name])[0] for name in facts}
    differing = {name: found != found[first] for name, found in codes.items() if (found != found[first]).any()}
    if nameless:
        # Without names, only a table that is whole copies of itself is known to repeat.
        distinct = len(repeats) - repeats.sum()
        if differing or repeats[:distinct].any() or len(repeats) % distinct:
            return corpus
    for row in np.flatnonzero(repeats).tolist():
        clip = f"{sheet.place(row)}: {clips['file'][row]} is already listed at {sheet.lines[first[row]]}"
        if not np.array_equal(sheet.values[row], sheet.values[first[row]], equal_nan=True):
            raise InputError(f"{clip} with other features. One row a clip is needed, not one a frame")
        if name := next((name for name, differs in differing.items() if differs[row]), None):
            raise InputError(
                f"{clip} with another {name!r}. One row a clip is needed. If the rows are segments, name their times "
                "with --column start=NAME,end=NAME"
            )
    return corpus.take(~repeats).noting(
        f"{sheet.source.name or corpus.name}: {repeats.sum()} repeated rows are used once."
    )


def _counts_rows(clips: pd.DataFrame, name: str) -> bool:
    is_index = squash(name) in ("index", "level0", "row", "id") and pd.api.types.is_integer_dtype(clips[name])
    return is_index and not is_role(name) and bool((np.diff(clips[name]) == 1).all())
