"""The SVM's solver for few clips: sequential minimal optimisation on their Gram matrix (Fan, Chen and Lin 2005)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from serjax.core.arrays import Scalar, ratio, rows_where, take
from serjax.core.models.hinge_primal import Plane

_MOST_STEPS_A_CLIP = 500


class _State(NamedTuple):
    """`errors` are each clip's sign less its margin before the bias."""

    coefficients: Array
    errors: Array
    steps: Array


def solve_gram(
    gram: Float[Array, "clips clips"], signs: Array, costs: Array, capacity: int, tolerance: Scalar
) -> Plane:
    """The best plane, with a coefficient for each clip in place of its weights. Past `capacity` clips it is NaN."""
    rows, count = rows_where(costs > 0)
    rows = rows[:capacity]
    signs, costs = take(signs, rows).astype(gram.dtype), take(costs, rows) * (jnp.arange(len(rows)) < count)
    low, high = (bound(signs * costs, 0).astype(gram.dtype) for bound in (jnp.minimum, jnp.maximum))
    lengths, places = gram[rows, rows], jnp.arange(len(rows))

    def candidates(state: _State) -> tuple[Array, Array]:
        """The errors of the clips whose coefficient can rise, and of those whose can fall."""
        return (
            jnp.where(state.coefficients < high, state.errors, -jnp.inf),
            jnp.where(state.coefficients > low, state.errors, jnp.inf),
        )

    def violation(state: _State) -> Array:
        rising, falling = candidates(state)
        return rising.max() - falling.min()

    def step(state: _State) -> _State:
        (rising, falling), before = candidates(state), state.coefficients
        i = rising.argmax()
        with_i = gram[rows[i], rows]
        gaps, curvatures = jnp.maximum(rising[i] - falling, 0), jnp.maximum(lengths[i] + lengths - 2 * with_i, 1e-12)
        j = (gaps**2 / curvatures).argmax()
        change = jnp.minimum(gaps[j] / curvatures[j], jnp.minimum(high[i] - before[i], before[j] - low[j]))
        after = jnp.where((places == i) & (change == high - before), high, before + change * (places == i))
        after = jnp.where((places == j) & (change == before - low), low, after - change * (places == j))
        return _State(after, state.errors - change * (with_i - gram[rows[j], rows]), state.steps + 1)

    end = jax.lax.while_loop(
        lambda state: (violation(state) > tolerance) & (state.steps < _MOST_STEPS_A_CLIP * capacity),
        step,
        _State(0 * signs, signs, jnp.array(0)),
    )
    (rising, falling), free = candidates(end), (end.coefficients > low) & (end.coefficients < high)
    bias = jnp.where(free.any(), ratio(end.errors.sum(where=free), free.sum()), (rising.max() + falling.min()) / 2)
    coefficients = jnp.zeros(len(gram), gram.dtype).at[rows].add(end.coefficients)
    bias = jnp.where(count > capacity, jnp.nan, jnp.where(count > 0, bias, 0))
    return Plane(coefficients, bias, violation(end) <= tolerance, end.steps)
