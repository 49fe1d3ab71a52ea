"""Cross-speaker histogram equalisation (Shih et al., section 2.2, equations 1 to 3)."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import AnyArray, full_mask, masked_apart, widened
from serjax.core.sorting import levels_within, sort


class CSHEReference(NamedTuple):
    """The distribution to equalise onto: each feature's values in that many `clips`, ascending, then padding."""

    values: Float[Array, "features clips"]
    clips: Int[Array, ""]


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
    columns, count = _padded_columns(x, mask)
    return CSHEReference(sort(columns), count)


def cshe(
    x: Float[AnyArray, "clips features"],
    speakers: Int[AnyArray, " clips"],
    reference: CSHEReference | None = None,
    mask: Bool[AnyArray, " clips"] | None = None,
) -> Float[Array, "clips features"]:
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
    return _quantiles(levels_within(x.T, masked_apart(speakers, mask)), reference, mask)


@jax.jit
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

    return ndtri(jax.lax.map(level, x))


@jax.jit
def _quantiles(levels: Float[Array, "features clips"], reference: CSHEReference | None, mask: Array | None) -> Array:
    if reference is None:
        values = ndtri(levels)
    else:
        position = levels * (reference.clips - 1)
        below = jnp.floor(position)
        low, high = (jnp.take_along_axis(reference.values, below.astype(int) + step, 1, mode="clip") for step in (0, 1))
        values = low + (position - below) * (high - low)
    return jnp.where(full_mask(mask, levels.shape[1]), values, 0).T


@jax.jit
def _padded_columns(x: Array, mask: Array | None) -> tuple[Array, Array]:
    """Each feature with its greatest value in the masked places, and how many are unmasked."""
    columns, mask = x.T.astype(jnp.float32), full_mask(mask, len(x))
    return jnp.where(mask, columns, columns.max(axis=1, where=mask, initial=-jnp.inf, keepdims=True)), mask.sum()
