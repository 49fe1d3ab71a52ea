"""The SVM's solver for few features: an augmented Lagrangian, minimised by Newton steps on the weights."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jaxtyping import Array

from serjax.core.arrays import Scalar, matmul
from serjax.core.blocks import fold_rows
from serjax.core.normalization.scaling import Scaling

_MOST_STEPS = 400
_FIRST_PENALTY, _PENALTY_GROWTH, _LARGEST_PENALTY = 0.5, 4.0, 500.0
_LINE_SEARCH_STEPS = 6


class Plane(NamedTuple):
    weights: Array
    bias: Array
    converged: Array
    iterations: Array


class _Bracket(NamedTuple):
    length: Array
    low: Array
    high: Array


class _State(NamedTuple):
    plane: Array
    anchor: Array
    slack: Array
    multipliers: Array
    penalty: Array
    residual: Array
    steps: Array


def solve_primal(x: Array, scaling: Scaling, signs: Array, costs: Array, tolerance: Scalar) -> Plane:
    """The best plane. Clips that cost nothing are ignored.

    Multipliers are fractions of each clip's cost. The hinge is smoothed over a width of `1 / penalty` around them, and
    the bias is tied to its last value. Updating both removes the smoothing and the tie.
    """
    used = costs > 0
    # The bias is the weight of a constant feature. Its size makes the tie as strong as one clip's cost.
    constant = jnp.where(used.any(), jax.lax.rsqrt(costs.max()), 1)
    points = jnp.where(
        used[:, None], signs[:, None] * jnp.pad(scaling(x), ((0, 0), (0, 1)), constant_values=constant), 0
    )
    size = points.shape[1]
    costs = costs.astype(points.dtype)

    def curvature(pull: Array, penalty: Array) -> Array:
        def add(total: Array, curved: Array, points: Array, costs: Array) -> Array:
            scaled = points * jnp.sqrt(penalty * costs * curved)[:, None]
            return total + matmul(scaled.T, scaled)

        # Only clips on the smoothed part of the hinge count, and they soon become few.
        total = fold_rows(add, jnp.eye(size, dtype=points.dtype), used & (pull > 0) & (pull < 1), points, costs)
        return total * (1 + 2e-6 * jnp.eye(size, dtype=points.dtype))

    def step(state: _State) -> _State:
        pull, offset = state.multipliers + state.penalty * state.slack, state.plane.at[-1].add(-state.anchor)
        descent = matmul(costs * jnp.clip(pull, 0, 1), points) - offset
        direction = jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(curvature(pull, state.penalty)), descent)
        change = matmul(points, direction)

        def refine(_: Array, search: _Bracket) -> _Bracket:
            length, low, high = search
            moved = pull - length * state.penalty * change
            slope = ((offset + length * direction) * direction).sum() - (costs * jnp.clip(moved, 0, 1) * change).sum()
            bend = (direction**2).sum() + state.penalty * (costs * ((moved > 0) & (moved < 1)) * change**2).sum()
            low, high = jnp.where(slope <= 0, length, low), jnp.where(slope > 0, length, high)
            newton = length - slope / jnp.maximum(bend, 1e-30)
            return _Bracket(jnp.where((newton >= low) & (newton <= high), newton, (3 * low + high) / 4), low, high)

        one = jnp.ones((), points.dtype)
        length = jax.lax.fori_loop(0, _LINE_SEARCH_STEPS, refine, _Bracket(one, 0 * one, 2 * one)).length
        plane, slack = state.plane + length * direction, state.slack - length * change
        multipliers = jnp.clip(state.multipliers + state.penalty * slack, 0, 1)
        violation = (used * jnp.abs(multipliers - state.multipliers)).max() / state.penalty
        violation = jnp.maximum(violation, constant * jnp.abs(plane[-1] - state.anchor))
        moved = jnp.abs(change).max()
        settled = moved <= jnp.maximum(violation, tolerance)
        return _State(
            plane,
            jnp.where(settled, plane[-1], state.anchor),
            slack,
            jnp.where(settled, multipliers, state.multipliers),
            jnp.where(settled, jnp.minimum(state.penalty * _PENALTY_GROWTH, _LARGEST_PENALTY), state.penalty),
            jnp.maximum(violation, moved),
            state.steps + 1,
        )

    zero = jnp.zeros((), points.dtype)
    start = _State(0 * points[0], zero, 1 + 0 * costs, 0 * costs, zero + _FIRST_PENALTY, zero + jnp.inf, jnp.array(0))
    end = jax.lax.while_loop(lambda state: (state.residual > tolerance) & (state.steps < _MOST_STEPS), step, start)
    return Plane(end.plane[:-1], constant * end.plane[-1], end.residual <= tolerance, end.steps)
