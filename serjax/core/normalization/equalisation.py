"""Cross-speaker histogram equalisation (Shih et al., section 2.2, equations 1 to 3)."""

from statistics import NormalDist
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import AnyArray, full_mask, namespace, on_host, widened
from serjax.core.normalization.sorting import HostRanker, by_column_blocks, sorted_columns, traced_levels

_normal_quantiles = jax.jit(jax.scipy.special.ndtri)


class CSHEReference(NamedTuple):
    """The distribution to equalise onto: each feature's values in that many `clips`, ascending, then padding."""

    values: Float[AnyArray, "features clips"]
    clips: Int[AnyArray, ""]


def fit_cshe(x: Float[AnyArray, "clips features"], mask: Bool[AnyArray, " clips"] | None = None) -> CSHEReference:
    """The pooled distribution `c_Y` of each feature, onto which `cshe` maps every speaker.

    Args:
        x: Features, one row a clip.
        mask: True for the training clips.

    Returns:
        Each feature's sorted values, and how many are real.

    >>> fit_cshe(jnp.array([[3.0], [1.0], [2.0]])).values.tolist()
    [[1.0, 2.0, 3.0]]
    """
    chex.assert_rank(x, 2)
    xp: Any = np if on_host(x, mask) else jnp
    mask = xp.ones(len(x), bool) if mask is None else xp.asarray(mask, bool)
    return CSHEReference(sorted_columns(xp.asarray(x, xp.float32), mask), xp.asarray(mask.sum(), xp.int32))


def cshe(
    x: Float[AnyArray, "clips features"],
    speakers: Int[AnyArray, " clips"],
    reference: CSHEReference | None = None,
    mask: Bool[AnyArray, " clips"] | None = None,
) -> Float[AnyArray, "clips features"]:
    """Maps each speaker's values of each feature onto one distribution: `y = c_Y^-1(c_X(x))`.

    `c_X` is `(mid-rank - 1/2) / n` among the speaker's n unmasked clips, so equal values get equal outputs. No label
    is used. It assumes that a speaker's clips span the emotions: where they do not, it erases the label.

    Args:
        x: Features.
        speakers: An integer for each speaker.
        reference: From `fit_cshe` on the training clips, interpolated linearly. If None, the standard normal.
        mask: False for padding, which is ignored and comes back as zeros.

    Returns:
        Equalised features of the same shape.

    >>> x = jnp.array([[1.0], [2.0], [30.0], [10.0]])
    >>> cshe(x, jnp.array([0, 0, 1, 1]), fit_cshe(x)).ravel().tolist()
    [1.75, 15.0, 15.0, 1.75]
    """
    chex.assert_rank([x, speakers], [2, 1])
    chex.assert_equal_shape_prefix([x, speakers], 1)
    if reference is not None:
        chex.assert_shape(reference.values, (x.shape[1], None))
    if on_host(x, speakers, mask, *(reference or ())):
        rows = np.arange(len(x)) if mask is None else np.flatnonzero(mask)
        ranker = HostRanker(np.asarray(speakers)[rows]) if len(rows) else None
        if ranker and ranker.fits:
            return namespace(x).asarray(_on_host(np.asarray(x, np.float32), rows[ranker.order], ranker, reference))
    return _traced(x, speakers, reference, mask)


def cshe_enrolled(x: Float[AnyArray, "clips features"], enrolment: Float[AnyArray, "enrolled features"]) -> Array:
    """What `cshe` onto the normal distribution gives each clip if it alone joins its speaker's enrolment clips.

    Args:
        x: Clips of one speaker.
        enrolment: Other clips of that speaker, without labels.

    Returns:
        Equalised features in the shape of `x`.

    >>> cshe_enrolled(jnp.array([[5.0]]), jnp.array([[1.0], [9.0]])).tolist()  # The median.
    [[0.0]]
    """
    chex.assert_rank([x, enrolment], 2)

    def level(clip: Array) -> Array:
        return 0.5 + jnp.sign(clip - widened(enrolment)).sum(axis=0) / (2 * (len(enrolment) + 1))

    return _normal_quantiles(jax.lax.map(level, jnp.asarray(x)))


def _quantiles(levels: Any, reference: CSHEReference | None) -> Any:
    xp = namespace(levels)
    if reference is None:
        return _normal_quantiles(levels)
    position = levels * xp.asarray(reference.clips - 1, xp.float32)
    below = xp.floor(position)
    values = xp.asarray(reference.values)
    if xp is np:  # A flat take is twice as fast as take_along_axis.
        flat = below.astype(np.intp) + np.arange(len(values))[:, None] * values.shape[1]
        low, high = values.take(flat), values.take(flat + (values.shape[1] > 1), mode="clip")
    else:
        low, high = (jnp.take_along_axis(values, below.astype(int) + step, 1, mode="clip") for step in (0, 1))
    return low + (position - below) * (high - low)


@jax.jit
def _traced(x: Array, speakers: Array, reference: CSHEReference | None, mask: Array | None) -> Array:
    mask = full_mask(mask, len(x))
    groups = jnp.where(mask, speakers, jnp.iinfo(speakers.dtype).max)
    return jnp.where(mask[:, None], _quantiles(traced_levels(x.astype(jnp.float32).T, groups), reference).T, 0)


def _on_host(x: np.ndarray, rows: np.ndarray, ranker: HostRanker, reference: CSHEReference | None) -> np.ndarray:
    result, stored, twice_size = np.zeros(x.shape, np.float32), jax.tree.map(np.asarray, reference), 2 * ranker.size
    if stored is None:
        # A speaker with n clips has only 2n possible levels, so their quantiles are looked up.
        sizes, which = np.unique(twice_size, return_inverse=True)
        quantile = NormalDist().inv_cdf
        table = np.array([quantile(max(k, 1) / size) for size in sizes.tolist() for k in range(size)], np.float32)
        offsets = (np.cumsum(sizes) - sizes)[which]

    def equalise(block: np.ndarray, columns: slice) -> None:
        ranks, places = ranker.sorted_ranks(block)
        if stored is None:
            block.ravel()[places] = table.take(ranks + offsets)
        else:
            levels = np.divide(ranks, twice_size, dtype=np.float32)
            block.ravel()[places] = _quantiles(levels, stored._replace(values=stored.values[columns]))
        result[rows, columns] = block.T

    by_column_blocks(equalise, x, rows)
    return result
