"""Scaling features: z-scores from training clips or within groups, and Weka's unit range."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import AnyArray, full_mask, masked_apart, matmul, ratio, root, widened
from serjax.core.blocks import fold_rows, map_columns


class Scaling(NamedTuple):
    """The map `(x - centre) * factor`. A feature that was constant has a factor of 0."""

    centre: Float[Array, " features"]
    factor: Float[Array, " features"]

    @jax.jit
    def __call__(self, x: Float[AnyArray, "*batch features"]) -> Float[Array, "*batch features"]:
        return (x - self.centre) * self.factor


class Ranges(NamedTuple):
    low: Float[Array, " features"]
    high: Float[Array, " features"]
    mean: Float[Array, " features"]


@jax.jit
def fit_zscore(x: Float[AnyArray, "clips features"], mask: Bool[AnyArray, " clips"] | None = None) -> Scaling:
    """The scaling `(x - mean) / deviation`, over the unmasked clips.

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
    x, used = widened(x), full_mask(mask, len(x))[:, None]
    # Measuring from a real clip makes a constant feature exactly zero, and dividing by the peak prevents overflow.
    origin = x.sum(axis=0, where=jnp.arange(len(x))[:, None] == used.argmax())
    offsets = jnp.where(used, x - origin, 0)
    peak = jnp.abs(offsets).max(axis=0)
    offsets *= ratio(1, peak)
    mean = ratio(offsets.sum(axis=0), used.sum())
    variance = ratio(((offsets - mean) ** 2).sum(axis=0, where=used), used.sum())
    return Scaling(origin + mean * peak, ratio(1, root(variance) * peak))


@jax.jit
def zscore_within(
    x: Float[AnyArray, "clips features"], groups: Int[AnyArray, " clips"], mask: Bool[AnyArray, " clips"] | None = None
) -> Float[Array, "clips features"]:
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
    mask = full_mask(mask, len(x))
    _, first, group, sizes = jnp.unique_all(masked_apart(groups, mask), size=len(x))

    def mean(values: Array) -> Array:
        return jax.ops.segment_sum(values, group, len(x))[group] / sizes[group, None]

    def zscore(x: Array) -> Array:
        offsets = jnp.where(mask[:, None], x - x[first[group]], 0)
        offsets = ratio(offsets, jax.ops.segment_max(jnp.abs(offsets), group, len(x))[group])
        offsets -= mean(offsets)
        return ratio(offsets, root(mean(offsets**2)))

    return map_columns(zscore, widened(x))


def column_ranges(x: Float[Array, "clips features"], mask: Bool[Array, " clips"]) -> Ranges:
    """The least, greatest and mean value of each feature over the unmasked clips."""
    x = widened(x)
    origin = x[mask.argmax()]

    def add(found: Ranges, used: Array, x: Array) -> Ranges:
        x = jnp.where(used[:, None], x, origin)
        mean = found.mean + matmul(ratio(used.astype(x.dtype), mask.sum()), x - origin)
        return Ranges(jnp.minimum(found.low, x.min(axis=0)), jnp.maximum(found.high, x.max(axis=0)), mean)

    found = fold_rows(add, Ranges(origin, origin, 0 * origin), mask, x)
    return found._replace(mean=origin + found.mean)
