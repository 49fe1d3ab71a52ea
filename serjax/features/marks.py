"""Hashes by which rows of features are known again, also after rounding, without keeping the features.

A mark is the hash of a row's cell in a grid over a few features. A copy may have been rounded across the edge of its
cell, so every cell within reach is looked up.
"""

from collections.abc import Iterator

import numpy as np

from serjax.features.copies import FEWEST_DISTINCT, compared_columns

_FEATURES_A_MARK = 8
# The volume of a cell, in units of each feature's spread. Other rows fall into it far less often than once in 1e12.
_VOLUME = 1e-14
# In cells. With eight features that is a thousandth of the spread.
_REACH = 1 / 16
_ENOUGH_VALUES = 200
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def cell_sizes(x: np.ndarray) -> np.ndarray:
    """For each compared feature, or 0 for one with so few values that rows would share it by chance."""
    ordered = np.sort(compared_columns(x), axis=0).astype(float)
    spread = ordered[3 * len(x) // 4] - ordered[len(x) // 4]
    spread *= 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0) >= min(len(x) / 2, _ENOUGH_VALUES)
    return spread * _VOLUME ** (1 / np.clip(np.count_nonzero(spread), 1, _FEATURES_A_MARK))


def marks_of(x: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.unique(np.concatenate([np.empty(0, np.uint64), *(marks for _, marks in _marks(x, sizes, 0))]))


def is_marked(x: np.ndarray, sizes: np.ndarray, marks: np.ndarray) -> np.ndarray:
    found = np.zeros(len(x), bool)
    for rows, own in _marks(x, sizes, _REACH):
        found[rows[np.isin(own, marks)]] = True
    return found


def _marks(x: np.ndarray, sizes: np.ndarray, reach: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows with their marks. Features of like spread share a mark, as a fixed number of decimals spoils the finest."""
    x, used = compared_columns(x), np.argsort(sizes, kind="stable")[np.sort(sizes) > 0]
    for group in np.array_split(used, max(len(used) // _FEATURES_A_MARK, 1)) if len(used) >= FEWEST_DISTINCT else ():
        # Silence gives the same few values whoever recorded it.
        rows = np.flatnonzero(np.count_nonzero(np.diff(np.sort(x[:, group])), axis=1) + 1 >= FEWEST_DISTINCT)
        marks = np.full(len(rows), group[0], np.uint64)
        for column in group:
            low, high = (np.floor(x[rows, column] / sizes[column] + shift) + 0.0 for shift in (-reach, reach))
            is_near = low != high
            rows, marks = np.append(rows, rows[is_near]), np.append(marks, marks[is_near])
            marks = (marks ^ np.append(low, high[is_near]).view(np.uint64)) * _MULTIPLIER
            marks ^= marks >> 32
        yield rows, marks
