"""Smoothing and differentiating contours: measures that have one value a frame."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from serjax.core.arrays import Count, divided, take, widened


def _shifted(contours: Array, count: Count | None, by: int) -> Array:
    """Each frame's neighbour. Beyond either end of the real frames, the end frame is repeated."""
    last = (len(contours) if count is None else count) - 1
    return take(widened(contours), jnp.clip(jnp.arange(len(contours)) + by, 0, jnp.clip(last, 0, len(contours) - 1)))


def moving_average(contours: Float[Array, "frames *each"], count: Count | None = None) -> Float[Array, "frames *each"]:
    """`(x[t] + x[t - 1] + x[t + 1]) / 3`, with the end frames repeated.

    Args:
        contours: One row a frame.
        count: Frames past this are padding, and change nothing.

    Returns:
        Contours of the same shape.

    >>> moving_average(jnp.array([0.0, 3.0, 9.0])).tolist()
    [1.0, 4.0, 7.0]
    """
    here, before, after = (_shifted(contours, count, by) for by in (0, -1, 1))
    return divided(here + before + after, 3)


def delta(contours: Float[Array, "frames *each"], count: Count | None = None) -> Float[Array, "frames *each"]:
    """The slope over five frames, `(x[t + 1] - x[t - 1] + 2 (x[t + 2] - x[t - 2])) / 10`, with the end frames repeated.

    Args:
        contours: One row a frame.
        count: Frames past this are padding, and change nothing.

    Returns:
        Contours of the same shape.

    >>> float(delta(jnp.arange(5.0))[2])
    1.0
    """
    near, far = (_shifted(contours, count, by) - _shifted(contours, count, -by) for by in (1, 2))
    return divided(near + 2 * far, 10)
