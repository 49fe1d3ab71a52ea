"""The SVM's solver for many features: dual coordinate descent (Hsieh et al. 2008), with no Gram matrix."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from serjax.core.arrays import fold_blocks, matmul, rows_where, set_rows, take
from serjax.core.randomness import shuffled
from serjax.core.scaling import Scaling

_MOST_ROUNDS = 1000
_BLOCK = 8
_OVER_RELAXATION = 1.5


class _State(NamedTuple):
    weights: Array
    bias: Array
    alphas: Array
    slack: Array
    rounds: Array


def solve_dual(
    x: Array, scaling: Scaling, signs: Array, costs: Array, tolerance: Any
) -> tuple[Array, Array, Array, Array]:
    """Returns weights, bias, whether it converged, and the rounds taken. Clips that cost nothing are ignored.

    A free bias needs `sum(alpha * sign) = 0`. The method of multipliers enforces that, with the penalty `tie`.
    """
    used = costs > 0
    rows, count = rows_where(used)
    tie = (scaling(take(x, rows[jnp.arange(8) * count // 8])) ** 2).sum(axis=1).mean() / 20 + 1e-12

    def violations(state: _State) -> Array:
        return jnp.maximum(state.slack * (state.alphas < costs), -state.slack * (state.alphas > 0))

    def residual(state: _State) -> Array:
        return jnp.maximum(violations(state).max(), tie * jnp.abs((state.alphas * signs).sum()))

    def descend(state: _State, block: Array, real: Array) -> _State:
        points, y, before = scaling(take(x, block)), take(signs, block), take(state.alphas, block)
        gram = (matmul(points, points.T) + tie) * y * y[:, None]
        low, high = -before * real, (take(costs, block) - before) * real

        def coordinate(at: Array, found: Array) -> Array:
            """`found` holds the changes made so far, followed by the slack of the clips still to come."""
            change, here = jnp.clip(_OVER_RELAXATION * found[at] / gram[at, at], low[at], high[at]), jnp.arange(_BLOCK)
            return jnp.where(here > at, found - change * gram[at], jnp.where(here == at, change, found))

        change = jax.lax.fori_loop(0, _BLOCK, coordinate, 1 - y * (matmul(points, state.weights) + state.bias))
        return state._replace(
            weights=state.weights + matmul(change * y, points),
            bias=state.bias + tie * (change * y).sum(),
            alphas=set_rows(state.alphas, block, real, jnp.where(change == high, take(costs, block), before + change)),
        )

    def remeasured(state: _State, which: Array) -> _State:
        def measure(slack: Array, block: Array, real: Array) -> Array:
            margins = matmul(scaling(take(x, block)), state.weights) + state.bias
            return set_rows(slack, block, real, 1 - take(signs, block) * margins)

        chosen, size = rows_where(which)
        return state._replace(slack=fold_blocks(measure, state.slack, chosen, size, _BLOCK))

    def one_round(state: _State) -> _State:
        # Most clips settle at a bound early. Only those near the margin are swept, and all are checked at the end.
        worst = violations(state).max()
        unsettled = ((state.alphas > 0) & (state.alphas < costs)) | (violations(state) > 0)
        active, size = rows_where(used & (unsettled | (jnp.abs(state.slack) < worst / 50)))
        near = used & (unsettled | (jnp.abs(state.slack) < 1.5 * worst))

        def sweep(number: Array, state: _State) -> _State:
            positions = jnp.clip(jnp.arange(len(x)), 0, jnp.maximum(size - 1, 0))
            order = shuffled(jax.random.key(0), positions, jnp.maximum(size, 1), 64 * state.rounds + number)
            state = fold_blocks(descend, state, take(active, order), size, _BLOCK)
            return state._replace(bias=state.bias + tie * (state.alphas * signs).sum())

        sweeps = jnp.minimum(3 * jnp.sqrt(count / jnp.maximum(size, 1)), 50).astype(int)
        state = remeasured(jax.lax.fori_loop(0, sweeps, sweep, state), near)
        state = remeasured(state, used & ~near & (residual(state) <= tolerance))
        return state._replace(rounds=state.rounds + 1)

    start = _State(0 * scaling.centre, 0 * tie, 0 * costs, used.astype(costs.dtype), jnp.array(0))
    end = jax.lax.while_loop(
        lambda state: (residual(state) > tolerance) & (state.rounds < _MOST_ROUNDS), one_round, start
    )
    return end.weights, end.bias, residual(end) <= tolerance, end.rounds
