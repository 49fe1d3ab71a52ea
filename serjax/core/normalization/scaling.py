"""Scaling features: z-scores from training clips or within groups, and Weka's unit range."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import AnyArray, fold_blocks, full_mask, matmul, namespace, rows_where, take, widened

ROWS_A_BLOCK = 32


class Scaling(NamedTuple):
    """The map `(x - centre) * factor`. A feature that was constant has a factor of 0."""

    centre: Float[AnyArray, " features"]
    factor: Float[AnyArray, " features"]

    def __call__(self, x: Float[AnyArray, "*batch features"]) -> Float[AnyArray, "*batch features"]:
        return (x - self.centre) * self.factor


def reciprocal(spread: Array) -> Array:
    """`1 / spread`, and 0 where there is none."""
    xp, usable = namespace(spread), spread > 1e-30
    return xp.where(usable, 1 / xp.where(usable, spread, 1), 0)


def _deviation(variance: Array) -> Array:
    """A square root whose gradient at zero is not NaN."""
    xp = namespace(variance)
    return xp.where(variance > 0, xp.sqrt(xp.where(variance > 0, variance, 1)), 0)


def fit_zscore(x: Float[AnyArray, "clips features"], mask: Bool[AnyArray, " clips"] | None = None) -> Scaling:
    """The scaling `(x - mean) / deviation`, over the unmasked clips. NumPy arrays stay in NumPy.

    Args:
        x: Features, one row a clip.
        mask: True for the training clips.

    Returns:
        A `Scaling`, to call on any clips. It maps a constant feature to 0.

    >>> x = jnp.array([[1.0, 7.0], [3.0, 7.0]])
    >>> fit_zscore(x)(x)
    Array([[-1.,  0.],
           [ 1.,  0.]], dtype=float32)
    """
    chex.assert_rank(x, 2)
    xp, x = namespace(x, mask), widened(x)
    mask = xp.ones(len(x), bool) if mask is None else mask
    # Measuring from a real clip makes a constant feature exactly zero, and dividing by the peak prevents overflow.
    origin = (
        xp.where((xp.arange(len(x)) == mask.argmax())[:, None], x, 0).sum(axis=0) if xp is jnp else x[mask.argmax()]
    )
    offsets = xp.where(mask[:, None], x - origin, 0.0)
    peak = xp.maximum(offsets.max(axis=0), -offsets.min(axis=0))
    offsets *= reciprocal(peak)
    count = xp.maximum(mask.sum(), 1).astype(offsets.dtype)
    # A sum of products would leave JAX unsure how to shard the result, and NumPy's own sum drifts in float32.
    total = (lambda rows: rows.sum(axis=0)) if xp is jnp else np.ones(len(x), offsets.dtype).__matmul__
    mean = total(offsets) / count
    offsets -= mean
    offsets *= offsets
    offsets *= mask[:, None]
    return Scaling(origin + mean * peak, reciprocal(_deviation(total(offsets) / count) * peak))


def zscore_within(
    x: Float[AnyArray, "clips features"], groups: Int[AnyArray, " clips"], mask: Bool[AnyArray, " clips"] | None = None
) -> Float[AnyArray, "clips features"]:
    """`(x - mean) / deviation` within each group of clips, such as a speaker or a corpus.

    Args:
        x: Features, one row a clip.
        groups: An integer for each group.
        mask: False for padding, which is ignored and comes back as zeros.

    Returns:
        Z-scores of the same shape, in at least float32.

    >>> zscore_within(jnp.array([[1.0], [3.0], [50.0], [10.0]]), jnp.array([0, 0, 1, 1])).ravel().tolist()
    [-1.0, 1.0, 1.0, -1.0]
    """
    chex.assert_rank([x, groups], [2, 1])
    xp, x = namespace(x, groups, mask), widened(x)
    if xp is not jnp:
        # On the host the groups can be cut out, which reads each row once.
        result, order = xp.zeros(x.shape, xp.float32), xp.argsort(groups, kind="stable")
        order = order if mask is None else order[mask[order]]
        for rows in xp.split(order, xp.flatnonzero(xp.diff(groups[order])) + 1):
            part = x[rows]
            result[rows] = fit_zscore(part)(part)
        return result
    mask, groups = full_mask(mask, len(x)), jnp.asarray(groups)
    _, first, group = jnp.unique(
        jnp.where(mask, groups, jnp.iinfo(groups.dtype).max), return_index=True, return_inverse=True, size=len(x)
    )

    def mean(values: Array) -> Array:
        return jax.ops.segment_sum(values, group, len(x))[group] / jnp.bincount(group, length=len(x))[group, None]

    offsets = jnp.where(mask[:, None], x - jnp.asarray(x)[first[group]], 0.0)
    offsets *= reciprocal(jax.ops.segment_max(jnp.abs(offsets), group, len(x))[group])
    offsets -= mean(offsets)
    return offsets * reciprocal(_deviation(mean(offsets**2)))


def column_ranges(
    x: Float[AnyArray, "clips features"], mask: Bool[AnyArray, " clips"]
) -> tuple[AnyArray, Array, Array]:
    """The least, greatest and mean value of each feature over the unmasked clips."""
    rows, count = rows_where(mask)
    x = widened(x)
    origin = take(x, rows[0])

    def step(found: tuple[AnyArray, Array, Array], block: Array, real: Array) -> tuple[AnyArray, Array, Array]:
        values, (low, high, total) = take(x, block), found
        total += matmul(real.astype(values.dtype), values - origin)
        return jnp.minimum(low, values.min(axis=0)), jnp.maximum(high, values.max(axis=0)), total

    low, high, total = fold_blocks(step, (origin, origin, jnp.zeros_like(origin)), rows, count, ROWS_A_BLOCK)
    return low, high, origin + total / jnp.maximum(count, 1)
