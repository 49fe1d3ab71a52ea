"""Rows so far from all others that they would set every scale, as a sentinel value or a slip of units does."""

import numpy as np

_FEWEST_ROWS, _ROWS_SAMPLED, _COLUMNS_SAMPLED = 20, 400, 256
# Distances are from the range that holds the middle 90% of a feature, in widths of that range.
_FAR, _SHARE_OF_FEATURES = 4, 0.25
# A single value must be further out. Among many features some have long tails, and the loss of one matters little.
_VERY_FAR, _FEW_FEATURES, _SENTINEL = 10, 40, 1e12


def tame_outliers(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features with such rows' far values drawn in to that range, and the numbers of those rows.

    A row counts if it is far out in many features, or very far out in one in which hardly any other row is.
    """
    if len(x) < _FEWEST_ROWS:
        return x, np.empty(0, int)
    sample = np.sort(x[:: -(-len(x) // _ROWS_SAMPLED)].T).astype(float)
    tail = max(2, sample.shape[1] // 20)
    low, high = sample[:, tail], sample[:, -1 - tail]
    width = np.where(high > low, high - low, np.inf)

    def distances(columns: np.ndarray) -> np.ndarray:
        return np.maximum(x[:, columns] - high[columns], low[columns] - x[:, columns]) / width[columns]

    some = np.arange(0, x.shape[1], -(-x.shape[1] // _COLUMNS_SAMPLED))
    rows = np.flatnonzero(np.count_nonzero(distances(some) > _FAR, axis=1) >= max(2, _SHARE_OF_FEATURES * len(some)))
    suspects = np.flatnonzero((np.maximum(x.max(axis=0), -x.min(axis=0)) > _SENTINEL) | (x.shape[1] <= _FEW_FEATURES))
    very_far = distances(suspects) > _VERY_FAR
    very_far &= very_far.sum(axis=0) <= max(2, len(x) // 500)
    if not len(rows) and not very_far.any():
        return x, rows
    x = x.copy()
    x[rows] = np.clip(x[rows], low, high)
    x[:, suspects] = np.where(very_far, np.clip(x[:, suspects], low[suspects], high[suspects]), x[:, suspects])
    return x, np.union1d(rows, np.flatnonzero(very_far.any(axis=1)))
