"""The peaks of contours, as openSMILE's emo_large counts them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from serjax.core.arrays import Count

# As shares of the contour's range: how far a peak must rise from its valley, and fall again.
_RISE, _FALL = 0.11, 0.09


class Peaks(NamedTuple):
    """How many there are, the `total` of their heights, and the frames from the first to the last."""

    number: Float[Array, " contours"]
    total: Float[Array, " contours"]
    span: Float[Array, " contours"]


class _Search(NamedTuple):
    """`pending` is the frame of a peak that has yet to fall, and `first` that of the first counted. Both start at 0."""

    valley: Array
    height: Array
    pending: Array
    first: Array
    found: Peaks


def find_peaks(contours: Float[Array, "frames contours"], count: Count, ranges: Float[Array, " contours"]) -> Peaks:
    """An extreme is noticed one frame late, and it is that later frame's value and position that count."""

    def visit(search: _Search, frame: Array) -> tuple[_Search, None]:
        earlier, last, value = jax.lax.dynamic_slice_in_dim(contours, frame - 2, 3)
        is_top = (last > earlier) & (last > value) & (frame < count)
        valley = jnp.where((last < earlier) & (last < value), value, search.valley)
        is_higher = is_top & (search.pending > 0) & (value > search.height)
        height = jnp.where(is_higher | (is_top & (search.pending == 0)), value, search.height)
        pending = jnp.where(is_higher | (is_top & (height - valley > _RISE * ranges)), frame, search.pending)
        counts = (pending > 0) & ((height - value > _FALL * ranges) | (frame == count - 1))
        first, (number, total, span) = jnp.where(counts & (search.first == 0), pending, search.first), search.found
        found = Peaks(number + counts, total + counts * height, jnp.where(counts, pending - first, span))
        return _Search(valley, height, pending * ~counts, first, found), None

    zeros = jnp.zeros_like(ranges)
    start = _Search(zeros, zeros, zeros, zeros, Peaks(zeros, zeros, zeros))
    return start.found if len(contours) < 3 else jax.lax.scan(visit, start, jnp.arange(2, len(contours)))[0].found
