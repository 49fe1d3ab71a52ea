"""Sorting and ranking each feature.

XLA sorts about 40 times slower than NumPy on a CPU. So values in main memory are sorted by NumPy, on every core,
and traced values or those on an accelerator by XLA. The two give the same result.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from serjax.core.arrays import AnyArray, namespace

# Few enough to stay in a core's cache, and at least a cache line of each row.
_VALUES_A_BLOCK = 2**18
_FEWEST_COLUMNS = 16


def by_column_blocks(function: Callable[[np.ndarray, slice], Any], x: np.ndarray, rows: np.ndarray) -> None:
    """Calls `function(a contiguous copy of x[rows, columns].T, columns)` for blocks of columns, in threads."""
    width = max(_FEWEST_COLUMNS, min(_VALUES_A_BLOCK // max(len(rows), 1), x.shape[1] // 4))
    blocks = [slice(start, start + width) for start in range(0, x.shape[1], width)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        list(pool.map(lambda columns: function(np.ascontiguousarray(x[rows, columns].T), columns), blocks))


def sorted_columns(
    x: Float[AnyArray, "clips features"], mask: Bool[AnyArray, " clips"]
) -> Float[AnyArray, "features clips"]:
    """Each feature's unmasked values in ascending order, padded with the greatest."""
    if namespace(x) is jnp:
        ordered = jnp.sort(jnp.where(mask[:, None], x, jnp.inf).T, stable=False)
        return jnp.minimum(ordered, ordered[:, mask.sum() - 1, None])
    result: Any = np.empty(x.shape[::-1], np.float32)

    def sort(block: np.ndarray, columns: slice) -> None:
        block.sort()
        result[columns, : block.shape[1]], result[columns, block.shape[1] :] = block, block[:, -1:]

    by_column_blocks(sort, np.asarray(x), np.flatnonzero(mask))
    return result


def count_distinct(x: Float[AnyArray, "clips features"], mask: Bool[AnyArray, " clips"]) -> Int[AnyArray, " features"]:
    """How many different values each feature takes in the unmasked clips."""

    def count(ordered: Any) -> Any:
        return 1 + namespace(ordered).count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)

    if namespace(x) is jnp:
        return count(sorted_columns(x, mask))
    result: Any = np.empty(x.shape[1], np.int32)

    def sort_and_count(block: np.ndarray, columns: slice) -> None:
        block.sort()
        result[columns] = count(block)

    by_column_blocks(sort_and_count, np.asarray(x), np.flatnonzero(mask))
    return result


def _run_ends(changes: Any) -> Any:
    """For each sorted position, the first and the last position of its run. `changes` marks where runs start."""
    xp, size = namespace(changes), changes.shape[-1]
    running_max = (
        (lambda a: np.maximum.accumulate(a, axis=-1)) if xp is np else (lambda a: jax.lax.cummax(a, a.ndim - 1))
    )
    positions = xp.arange(size, dtype=xp.int32)
    first = running_max(changes * positions)
    from_end = running_max(xp.roll(changes, -1, axis=-1)[..., ::-1] * positions)[..., ::-1]
    return first, size - 1 - from_end


def _changes(ordered: Any) -> Any:
    xp = namespace(ordered)
    return xp.concatenate([xp.ones_like(ordered[..., :1], bool), ordered[..., 1:] != ordered[..., :-1]], axis=-1)


def traced_levels(
    x: Float[AnyArray, "features clips"], groups: Int[AnyArray, " clips"]
) -> Float[AnyArray, "features clips"]:
    """`(mid-rank - 1/2) / n` of each value among the n values of its group."""
    order = jnp.broadcast_to(jnp.arange(x.shape[1]), x.shape)
    keys = (jnp.broadcast_to(groups, x.shape), jax.lax.stop_gradient(x), order)
    grouped, ordered, order = jax.lax.sort(keys, num_keys=2, is_stable=False)
    group_changes = _changes(grouped[0])
    first, last = _run_ends(group_changes)
    run_first, run_last = _run_ends(_changes(ordered) | group_changes)
    levels = (run_first + run_last + 1 - 2 * first) / (2 * (last - first + 1))
    return jnp.put_along_axis(levels, order, levels, axis=1, inplace=False)


def ordered_bits(values: np.ndarray) -> np.ndarray:
    """Unsigned integers that are in the same order as these float32 values."""
    bits = (values + np.float32(0)).view(np.int32)  # Adding zero turns -0.0 into 0.0.
    bits ^= bits >> 31 | np.int32(-(2**31))
    return bits.view(np.uint32)


class HostRanker:
    """Ranks in groups by NumPy. Group, value and row are packed into one integer, so a plain sort orders all three."""

    def __init__(self, groups: np.ndarray) -> None:
        self.order = np.argsort(groups, kind="stable")
        changes = _changes(groups[self.order])
        self.first, last = _run_ends(changes)
        self.size = last - self.first + 1
        number = np.cumsum(changes) - 1
        self.row_bits = int(self.size.max() - 1).bit_length()
        self.fits = self.row_bits + int(number[-1]).bit_length() <= 31
        self.within = np.arange(len(groups), dtype=np.int32) - self.first
        self.group_and_row = number << (32 + self.row_bits) | self.within

    def sorted_ranks(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows in `self.order`: each `2 * mid-rank - 1` in sorted order, and the flat position it belongs at."""
        keys = ordered_bits(block).astype(np.int64)
        keys <<= self.row_bits
        keys |= self.group_and_row
        keys.sort()
        places = keys & (2**self.row_bits - 1)
        places += self.first + np.arange(len(block))[:, None] * block.shape[1]
        keys >>= self.row_bits
        changes = _changes(keys)
        doubled = np.broadcast_to(2 * self.within + 1, block.shape).copy()
        # Ties are rare in most features, so only their runs are looked at.
        tied = np.flatnonzero(~(changes & np.roll(changes, -1, axis=1)))
        if len(tied):
            run_first, run_last = _run_ends(changes.ravel()[tied])
            doubled.ravel()[tied] += run_first + run_last - 2 * np.arange(len(tied))
        return doubled, places
