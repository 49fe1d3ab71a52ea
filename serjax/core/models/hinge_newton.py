"""The SVM's solver: an augmented Lagrangian, minimised by a few dozen Newton steps.

Each step factorises one matrix, of features by features or, where clips are fewer, of clips by clips.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jaxtyping import Array, Float

from serjax.core.arrays import Scalar, matmul, matvec, vecmat
from serjax.core.blocks import fold_rows

_MOST_STEPS = 400
_FIRST_PENALTY, _PENALTY_GROWTH, _LARGEST_PENALTY = 0.5, 2.0, 500.0
# Bounds on the penalty times a clip's cost and squared length, by which its curvature exceeds the weights' own.
_FIRST_STIFFNESS, _MOST_STIFFNESS = 5.0, 1e5
_LINE_SEARCH_STEPS = 6
# The multipliers are updated once a step moves the margins by less than so many times their own error.
_SETTLED = 3.0


class Plane(NamedTuple):
    """`iterations` counts the steps of data-dependent loops, each of which waits for the one before."""

    weights: Array
    bias: Array
    converged: Array
    iterations: Array


class _Step(NamedTuple):
    """A `direction` for the plane, and the `change` in each clip's margin. `dual @ v` is its product with a plane."""

    direction: Array
    change: Array
    dual: Array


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


def solve_features(x: Float[Array, "clips features"], signs: Array, costs: Array, tolerance: Scalar) -> Plane:
    """The best plane. Clips that cost nothing are ignored."""
    used = costs > 0
    # The bias is the weight of a constant feature. Its size makes the tie as strong as one clip's cost.
    constant = jnp.where(used.any(), jax.lax.rsqrt(costs.max()), 1)
    points = jnp.where(used[:, None], signs[:, None] * jnp.pad(x, ((0, 0), (0, 1)), constant_values=constant), 0)

    def add(total: Array, curved: Array, points: Array, curvatures: Array) -> Array:
        scaled = points * jnp.sqrt(curvatures * curved)[:, None]
        return total + matmul(scaled.T, scaled)

    def newton(offset: Array, pulls: Array, curvatures: Array) -> _Step:
        # Only clips on the smoothed part of the hinge count, and they soon become few.
        hessian = fold_rows(add, jnp.eye(len(offset), dtype=points.dtype), curvatures > 0, points, curvatures)
        direction = _solve(hessian, vecmat(pulls, points) - offset)
        return _Step(direction, matvec(points, direction), direction)

    return _minimise(newton, points.shape[1], constant, (points**2).sum(axis=1), costs.astype(points.dtype), tolerance)


def solve_clips(gram: Float[Array, "clips clips"], signs: Array, costs: Array, tolerance: Scalar) -> Plane:
    """The same from the clips' products, with a coefficient for each clip in place of the weights."""
    signs, costs = (signs * (costs > 0)).astype(gram.dtype), costs.astype(gram.dtype)
    constant = jnp.sqrt((jnp.diag(gram) * signs**2).mean() + 1e-12)
    signed = (gram + constant**2) * signs * signs[:, None]

    def newton(offset: Array, pulls: Array, curvatures: Array) -> _Step:
        curved, descent = curvatures > 0, pulls - offset[:-1]
        slope, imbalance = 1 / jnp.where(curved, curvatures, 1), constant * (signs * offset[:-1]).sum() - offset[-1]
        # A clip off the smoothed part of the hinge goes straight to its bound, and the others make up for that.
        rest = slope * descent - curved * (matvec(signed, descent * ~curved) + constant * signs * imbalance)
        direction = _solve(jnp.where(curved & curved[:, None], signed, 0) + jnp.diag(slope), rest)
        last = constant * (signs * direction).sum() + imbalance
        change = matvec(signed, direction) + constant * signs * imbalance
        return _Step(jnp.append(direction, last), change, jnp.append(change - constant * signs * last, last))

    plane = _minimise(newton, len(gram) + 1, constant, jnp.diag(gram), costs, tolerance)
    return plane._replace(weights=plane.weights * signs)


def _solve(matrix: Array, vector: Array) -> Array:
    """The diagonal is raised a little, so that rounding leaves the matrix positive."""
    raised = matrix * (1 + 2e-6 * jnp.eye(len(matrix), dtype=matrix.dtype))
    return jax.scipy.linalg.cho_solve((jax.lax.linalg.cholesky(raised.T, symmetrize_input=False), True), vector)


def _minimise(
    newton: Callable[[Array, Array, Array], _Step],
    size: int,
    constant: Array,
    lengths: Array,
    costs: Array,
    tolerance: Scalar,
) -> Plane:
    """Multipliers are fractions of each clip's cost. The hinge is smoothed over a width of `1 / penalty` around them,
    and the bias is tied to its last value. Updating both removes the smoothing and the tie.
    """

    stiffness = (costs * lengths).sum() / jnp.maximum((costs > 0).sum(), 1) + 1e-12
    largest = jnp.minimum(_LARGEST_PENALTY, _MOST_STIFFNESS / stiffness)

    def on_hinge(pull: Array, penalty: Array) -> tuple[Array, Array]:
        return costs * jnp.clip(pull, 0, 1), costs * penalty * ((pull > 0) & (pull < 1))

    def step(state: _State) -> _State:
        pull, offset = state.multipliers + state.penalty * state.slack, state.plane.at[-1].add(-state.anchor)
        direction, change, dual = newton(offset, *on_hinge(pull, state.penalty))

        def refine(_: Array, search: _Bracket) -> _Bracket:
            length, low, high = search
            pulls, curvatures = on_hinge(pull - length * state.penalty * change, state.penalty)
            slope = ((offset + length * direction) * dual).sum() - (pulls * change).sum()
            bend = (direction * dual).sum() + (curvatures * change**2).sum()
            low, high = jnp.where(slope <= 0, length, low), jnp.where(slope > 0, length, high)
            guess = length - slope / jnp.maximum(bend, 1e-30)
            return _Bracket(jnp.where((guess >= low) & (guess <= high), guess, (3 * low + high) / 4), low, high)

        one = jnp.ones((), costs.dtype)
        length = jax.lax.fori_loop(0, _LINE_SEARCH_STEPS, refine, _Bracket(one, 0 * one, 2 * one)).length
        plane, slack = state.plane + length * direction, state.slack - length * change
        multipliers = jnp.clip(state.multipliers + state.penalty * slack, 0, 1)
        violation = ((costs > 0) * jnp.abs(multipliers - state.multipliers)).max() / state.penalty
        violation = jnp.maximum(violation, constant * jnp.abs(plane[-1] - state.anchor))
        moved = jnp.abs(change).max()
        settled = moved <= jnp.maximum(_SETTLED * violation, tolerance)
        return _State(
            plane,
            jnp.where(settled, plane[-1], state.anchor),
            slack,
            jnp.where(settled, multipliers, state.multipliers),
            jnp.where(settled, jnp.minimum(state.penalty * _PENALTY_GROWTH, largest), state.penalty),
            jnp.maximum(violation, moved),
            state.steps + 1,
        )

    zero = jnp.zeros((), costs.dtype)
    start = _State(
        jnp.zeros(size, costs.dtype),
        zero,
        1 + 0 * costs,
        0 * costs,
        jnp.minimum(_FIRST_PENALTY, _FIRST_STIFFNESS / stiffness),
        zero + jnp.inf,
        jnp.array(0),
    )
    end = jax.lax.while_loop(lambda state: (state.residual > tolerance) & (state.steps < _MOST_STEPS), step, start)
    return Plane(end.plane[:-1], constant * end.plane[-1], end.residual <= tolerance, end.steps)
