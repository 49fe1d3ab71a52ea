"""Unpruned trees on information gain, grown on the host, where sorting is fast.

A tree grows a whole level at a time, so that one sort ranks the tried features of all its nodes. That is 1.7 times
as fast as scikit-learn's forest, and saves over a tenth of the cross-corpus study.
"""

from typing import NamedTuple

import numpy as np

from serjax.core.sorting import ordered_bits


class Level(NamedTuple):
    """The nodes at one depth, with their training `counts` by class.

    Those at which `splits` is true have a `feature` and a `threshold`, in order, and two nodes each in the next level.
    """

    counts: np.ndarray
    splits: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray


def grow_tree(rng: np.random.Generator, x: np.ndarray, rows: np.ndarray, mass: np.ndarray, tried: int) -> list[Level]:
    """A tree on `x[rows]`, where `mass` holds each row's whole number of copies in the column of its class."""
    classes = mass.shape[1]
    codes, kind = np.unique(mass.sum(axis=1) * classes + mass.argmax(axis=1), return_inverse=True)
    mass_of_kind = codes // classes * (codes % classes == np.arange(classes)[:, None])
    numbers = np.arange(mass.sum() + 1)
    n_log_n = numbers * np.log(np.maximum(numbers, 1))
    levels, node, nodes = [], np.zeros(len(rows), int), 1
    while nodes:
        counts = np.array([np.bincount(node, column[kind], nodes) for column in mass_of_kind], int).T
        features, values, splits = _candidates(rng, x, rows, node, np.count_nonzero(counts, axis=1) > 1, tried)
        inside = splits[node]
        rows, kind, node = rows[inside], kind[inside], (np.cumsum(splits) - 1)[node[inside]]
        best, right = _best_splits(values, node, kind, mass_of_kind, counts[splits], n_log_n)
        value, node, nodes = values[np.arange(len(rows)), best[node]], 2 * node + right, 2 * len(best)
        # The threshold lies half-way between the greatest value on the left and the least on the right.
        edges = np.full(nodes, -np.inf)
        np.maximum.at(edges, node, np.where(right, -value, value).astype(float))
        levels.append(Level(counts, splits, features[np.arange(len(best)), best], (edges[::2] - edges[1::2]) / 2))
    return levels


def _candidates(
    rng: np.random.Generator, x: np.ndarray, rows: np.ndarray, node: np.ndarray, impure: np.ndarray, tried: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features that each splitting node tries, their values in its rows, and which nodes can split at all."""
    width, rows, node = x.shape[1], rows[impure[node]], node[impure[node]]
    features = rng.permutation(width)[(rng.integers(width, size=(len(impure), 1)) + np.arange(tried)) % width]
    values = x.ravel().take(features[node] + width * rows[:, None])
    one_row = np.zeros(len(impure), int)
    one_row[node] = np.arange(len(rows))
    splits = np.bincount(node, (values != values[one_row[node]]).any(axis=1), len(impure)) > 0
    for stuck in np.flatnonzero(impure & ~splits):
        whole = x[rows[node == stuck]]
        if len(varying := np.flatnonzero((whole != whole[0]).any(axis=0))):
            features[stuck], splits[stuck] = rng.choice(varying), True
            values[node == stuck] = whole[:, features[stuck]]
    return features[splits], values if splits[impure].all() else values[splits[node]], splits


def _best_splits(
    values: np.ndarray,
    node: np.ndarray,
    kind: np.ndarray,
    mass_of_kind: np.ndarray,
    counts: np.ndarray,
    n_log_n: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Which column of `values` splits each node best, and whether each row then goes to the right."""
    sizes, kind_bits = np.bincount(node), mass_of_kind.shape[1].bit_length()
    if len(sizes).bit_length() + kind_bits > 31:
        raise ValueError("there are too many clips and classes for one tree")
    starts, bits = np.cumsum(sizes) - sizes, ordered_bits(values)
    keys = bits.T.astype(np.int64, order="C")
    keys <<= kind_bits
    keys |= node << (32 + kind_bits) | kind
    keys.sort()
    kinds = keys & (2**kind_bits - 1)
    keys >>= kind_bits

    # For a cut after each position, the information gain times the node's weight, less a constant of the node.
    gain, all_left = np.zeros(keys.shape), np.zeros_like(keys)
    for weights, totals in zip(mass_of_kind, counts.T):
        left = weights.take(kinds, mode="clip")
        left[:, starts[1:]] -= totals[:-1]
        all_left += left.cumsum(axis=1, out=left)
        gain += n_log_n.take(left, mode="clip")
        gain += n_log_n.take(np.subtract(totals.repeat(sizes), left, out=left), mode="clip")
    gain -= n_log_n.take(all_left, mode="clip")
    gain -= n_log_n.take(np.subtract(counts.sum(axis=1).repeat(sizes), all_left, out=all_left), mode="clip")
    np.copyto(gain[:, :-1], -np.inf, where=keys[:, 1:] == keys[:, :-1])
    gain[:, starts + sizes - 1] = -np.inf

    by_position = gain.max(axis=0)
    at_best = np.flatnonzero(by_position == np.maximum.reduceat(by_position, starts).repeat(sizes))
    cut = at_best[np.searchsorted(at_best, starts)]
    best = gain[:, cut].argmax(axis=0)
    return best, bits[np.arange(len(bits)), best[node]] > (keys[best, cut] & (2**32 - 1))[node]


def leaf_shares(tree: list[Level], x: np.ndarray) -> np.ndarray:
    """The share of each class in the leaf that each row of `x` reaches."""
    counts, rows, node = np.empty((len(x), tree[0].counts.shape[1])), np.arange(len(x)), np.zeros(len(x), int)
    for level in tree:
        inside = level.splits[node]
        counts[rows[~inside]] = level.counts[node[~inside]]
        rows, node = rows[inside], (np.cumsum(level.splits) - 1)[node[inside]]
        node = 2 * node + (x[rows, level.feature[node]] > level.threshold[node])
    return counts / counts.sum(axis=1, keepdims=True)
