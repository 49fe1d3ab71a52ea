"""Which clips are the same recording: by their samples, their sound, their times or their features."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from serjax.corpora.cells import is_missing, spell
from serjax.corpora.corpus import COPY_OF
from serjax.features.landmarks import sounding_alike

if TYPE_CHECKING:
    from serjax.features.extract import Dataset

_COLUMNS_COMPARED, _COLUMNS_SORTED = 32, 8
# A share of each feature's spread. Tables keep five digits or more, and other takes differ by tenths.
_ROUNDING = 1e-3
# Rows with fewer distinct values than this could be equal by chance.
FEWEST_DISTINCT = 4


def same_recordings(datasets: Sequence["Dataset"]) -> np.ndarray:
    """For each row of the datasets in turn, the first row that is the same recording, directly or through others."""
    audio = np.concatenate([dataset.audio for dataset in datasets])
    clips = pd.concat([_places(dataset, at) for at, dataset in enumerate(datasets)], ignore_index=True)
    pairs = [*_overlapping(clips), np.stack([np.arange(len(audio)), _first_equal(clips[COPY_OF])], axis=1)]
    if not audio["rate"].all():
        pairs += _equal_but_for_rounding(np.concatenate([compared_columns(one.x) for one in datasets], dtype=float))
    return same_content(audio, pairs)


def compared_columns(x: np.ndarray) -> np.ndarray:
    """The few features by which rows without audio are told apart."""
    return x[:, np.linspace(0, x.shape[1] - 1, min(_COLUMNS_COMPARED, x.shape[1])).astype(int)]


def same_content(audio: np.ndarray, known: Sequence[np.ndarray] = ()) -> np.ndarray:
    """For each row, the first with the same samples or sound, or that `known` pairs link it to."""
    first = _first_equal(audio["digest"].tolist())
    heard = np.flatnonzero((first == np.arange(len(first))) & (audio["rate"] > 0))
    pairs = [*known, heard[sounding_alike(audio["landmarks"][heard], audio["seconds"][heard])]]
    pairs.append(np.stack([np.arange(len(first)), first], axis=1))
    return _connected(np.concatenate(pairs), len(first))


def _places(dataset: "Dataset", number: int) -> pd.DataFrame:
    """Where each clip lies in which file. A table's names, unlike paths, hold only within it."""
    clips = dataset.corpus.clips
    start = clips["start"].fillna(0.0) if "start" in clips else 0.0
    whole = start + pd.Series(dataset.audio["seconds"], clips.index).replace(0, np.inf)
    marks = spell(clips.get(COPY_OF, ()))
    return pd.DataFrame(
        {
            "file": clips["path"] if "path" in clips else f"{number} " + clips["file"],
            "start": start,
            "end": clips["end"].fillna(whole) if "end" in clips else whole,
            COPY_OF: [None if is_missing(name) else f"{number} {name}" for name in marks] if marks else None,
        }
    )


def _first_equal(values: Sequence[object] | pd.Series) -> np.ndarray:
    """The first row with each row's value. A missing value equals no other."""
    codes = pd.factorize(np.array(values, object))[0]
    _, first, which = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(codes)), first[which])


def _overlapping(clips: pd.DataFrame) -> Iterator[np.ndarray]:
    """Segments that share over half of the shorter: each against the one before, and the one that ends last so far."""
    clips = clips[clips["file"].duplicated(keep=False)].sort_values(["file", "start"])
    rows, files, start, end = clips.index.to_numpy(), *(clips[name].to_numpy() for name in ("file", "start", "end"))
    ends_last = end == clips.groupby("file", sort=False)["end"].cummax().to_numpy()
    later = np.flatnonzero(files[1:] == files[:-1]) + 1
    for earlier in (later - 1, np.maximum.accumulate(ends_last * np.arange(len(rows)))[later - 1]):
        shared = np.minimum(end[earlier], end[later]) - start[later]
        shorter = np.minimum((end - start)[earlier], (end - start)[later])
        yield rows[np.stack([earlier, later], axis=1)[2 * shared > shorter + 1e-3]]


def _equal_but_for_rounding(x: np.ndarray) -> Iterator[np.ndarray]:
    """Rows are sorted by a few features in turn, and only neighbours are compared."""
    rows = np.flatnonzero(
        np.count_nonzero(np.diff(np.sort(x, axis=1)), axis=1) + 1 >= max(FEWEST_DISTINCT, x.shape[1] // 2)
    )
    if len(rows) < 2:
        return
    x = x[rows]
    ordered = np.sort(x, axis=0)
    spread = ordered[3 * len(x) // 4] - ordered[len(x) // 4]
    finest = np.argsort(-np.count_nonzero(np.diff(ordered, axis=0), axis=0))[:_COLUMNS_SORTED]
    # With few features, only exact equality is beyond chance.
    slack = _ROUNDING * spread * (np.count_nonzero(spread) >= 8)
    for column in finest:
        order = np.argsort(x[:, column])
        for gap in (1, 2):
            gaps = abs(x[order[gap:]] - x[order[:-gap]])
            is_close = (gaps <= slack)[:, spread > 0].mean(axis=1) >= 0.8 if slack.any() else False
            close = np.flatnonzero((is_close & (gaps <= 100 * slack).all(axis=1)) | ~gaps.any(axis=1))
            yield rows[order[np.stack([close, close + gap], axis=1)]]


def _connected(pairs: np.ndarray, count: int) -> np.ndarray:
    """The least row of each row's group. Importing SciPy for this would take longer than all the rest."""
    leader = np.arange(count)
    while len(pairs := leader[pairs][leader[pairs[:, 0]] != leader[pairs[:, 1]]]):
        np.minimum.at(leader, pairs.max(axis=1), pairs.min(axis=1))
        while (leader[leader] != leader).any():
            leader = leader[leader]
    return leader
