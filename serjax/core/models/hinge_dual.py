"""A CPU's SVM solver where features are many: dual coordinate descent (Hsieh et al. 2008)."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from serjax.core.arrays import Scalar, matmul, matvec, rows_where, set_rows, take
from serjax.core.blocks import fold_blocks
from serjax.core.models.hinge_newton import Plane
from serjax.core.normalization.scaling import Scaling
from serjax.core.shuffling import shuffled

_MOST_ROUNDS = 1000
_BLOCK = 8
_OVER_RELAXATION = 1.5


class _State(NamedTuple):
    weights: Array
    bias: Array
    alphas: Array
    slack: Array
    rounds: Array
    blocks: Array


def solve_dual(x: Array, scaling: Scaling, signs: Array, costs: Array, tolerance: Scalar) -> Plane:
    """The best plane. Clips that cost nothing are ignored.

    A free bias needs `sum(alpha * sign) = 0`. The method of multipliers enforces that, with the penalty `tie`.
    """
    used = costs > 0
    rows, count = rows_where(used)
    tie = (scaling(take(x, rows[jnp.arange(8) * count // 8])) ** 2).sum(axis=1).mean() / 20 + 1e-12

    def violations(state: _State) -> Array:
        return jnp.maximum(state.slack * (state.alphas < costs), -state.slack * (state.alphas > 0))

    def residual(state: _State) -> Array:
        return jnp.maximum(violations(state).max(), tie * jnp.abs((state.alphas * signs).sum()))

    def descend(is_first: Array, carry: tuple[_State, Array], block: Array, real: Array) -> tuple[_State, Array]:
        """`grams` holds each clip's products with the clips of its block, from the first sweep of a round."""
        state, grams = carry
        points, y, before = scaling(take(x, block)), take(signs, block), take(state.alphas, block)
        gram = jax.lax.cond(
            is_first, lambda: (matmul(points, points.T) + tie) * y * y[:, None], lambda: take(grams, block)
        )
        low, high = -before * real, (take(costs, block) - before) * real

        def coordinate(at: Array, found: Array) -> Array:
            """`found` holds the changes made so far, followed by the slack of the clips still to come."""
            change, here = (
                jnp.clip(_OVER_RELAXATION * found[at] / (gram[at, at] + 1e-30), low[at], high[at]),
                jnp.arange(_BLOCK),
            )
            return jnp.where(here > at, found - change * gram[at], jnp.where(here == at, change, found))

        change = jax.lax.fori_loop(0, _BLOCK, coordinate, 1 - y * (matvec(points, state.weights) + state.bias))
        state = state._replace(
            weights=state.weights + matmul(change * y, points),
            bias=state.bias + tie * (change * y).sum(),
            alphas=set_rows(state.alphas, block, real, jnp.where(change == high, take(costs, block), before + change)),
            blocks=state.blocks + 1,
        )
        return state, set_rows(grams, block, real, gram)

    def remeasured(state: _State, which: Array) -> _State:
        def measure(slack: Array, block: Array, real: Array) -> Array:
            margins = matvec(scaling(take(x, block)), state.weights) + state.bias
            return set_rows(slack, block, real, 1 - take(signs, block) * margins)

        chosen, size = rows_where(which)
        slack = fold_blocks(measure, state.slack, chosen, size, _BLOCK)
        return state._replace(slack=slack, blocks=state.blocks - (-size // _BLOCK))

    def one_round(state: _State) -> _State:
        # Most clips settle at a bound early. Only those near the margin are swept, and all are checked at the end.
        worst = violations(state).max()
        unsettled = ((state.alphas > 0) & (state.alphas < costs)) | (violations(state) > 0)
        active, size = rows_where(used & (unsettled | (jnp.abs(state.slack) < worst / 50)))
        near = used & (unsettled | (jnp.abs(state.slack) < 1.5 * worst))

        positions, key = jnp.arange(len(x)), jax.random.key(0)
        active = take(active, shuffled(key, positions * (positions < size), jnp.maximum(size, 1), state.rounds))

        def sweep(number: Array, carry: tuple[_State, Array]) -> tuple[_State, Array]:
            # Only the order of the whole blocks changes within a round.
            (block, within), blocks = jnp.divmod(positions, _BLOCK), size // _BLOCK
            moved = shuffled(key, block * (block < blocks), jnp.maximum(blocks, 1), 64 * state.rounds + number)
            order = take(active, jnp.where(block < blocks, moved * _BLOCK + within, positions))
            swept, grams = fold_blocks(partial(descend, number == 0), carry, order, size, _BLOCK)
            return swept._replace(bias=swept.bias + tie * (swept.alphas * signs).sum()), grams

        sweeps = jnp.minimum(3 * jnp.sqrt(count / jnp.maximum(size, 1)), 50).astype(int)
        state = remeasured(
            jax.lax.fori_loop(0, sweeps, sweep, (state, jnp.zeros((len(x), _BLOCK), tie.dtype)))[0], near
        )
        state = remeasured(state, used & ~near & (residual(state) <= tolerance))
        return state._replace(rounds=state.rounds + 1)

    start = _State(0 * scaling.centre, 0 * tie, 0 * costs, used.astype(costs.dtype), jnp.array(0), jnp.array(0))
    end = jax.lax.while_loop(
        lambda state: (residual(state) > tolerance) & (state.rounds < _MOST_ROUNDS), one_round, start
    )
    return Plane(end.weights, end.bias, residual(end) <= tolerance, end.blocks)
