"""Weighted kernel ridge problems, solved together by preconditioned conjugate gradients."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import matmul, ratio

_MOST_ITERATIONS = 1000
_TOLERANCE = 1e-3
_FEWEST_CLIPS_TO_PRECONDITION = 1024
_MOST_LANDMARKS = 512


class _State(NamedTuple):
    solution: Array
    residual: Array
    direction: Array
    size: Array
    steps: Array


def solve_weighted(
    gram: Float[Array, "clips clips"],
    weights: Float[Array, "clips models #outputs"],
    targets: Float[Array, "clips models outputs"],
    penalties: Float[Array, " penalties"],
) -> tuple[Float[Array, "clips models penalties outputs"], Bool[Array, ""], Int[Array, ""]]:
    """The coefficients `a` that minimise `sum(weights * (gram @ a - targets)^2) + penalty * a @ gram @ a`.

    One matrix product a step serves all the problems. Also returns whether all converged, and the steps taken.
    """
    clips, models, groups = weights.shape
    weights, targets = weights.reshape(clips, -1), targets.reshape(clips, models * groups, 1, -1)
    root = jnp.sqrt(weights)[..., None, None]
    start = root * targets * jnp.ones_like(penalties)[:, None]
    goal = _TOLERANCE**2 * (start**2).sum(axis=0)
    precondition = _nystrom(gram, weights, penalties) if len(gram) >= _FEWEST_CLIPS_TO_PRECONDITION else jnp.asarray

    def unsolved(residual: Array) -> Array:
        return (residual**2).sum(axis=0) > goal

    def step(state: _State) -> _State:
        active, eased = unsolved(state.residual), precondition(state.residual)
        size = (state.residual * eased).sum(axis=0)
        direction = eased + ratio(active * size, state.size) * state.direction
        image = root * _apply(gram, root * direction) + penalties[:, None] * direction
        length = ratio(active * size, (direction * image).sum(axis=0))
        return _State(
            state.solution + length * direction, state.residual - length * image, direction, size, state.steps + 1
        )

    end = jax.lax.while_loop(
        lambda state: unsolved(state.residual).any() & (state.steps < _MOST_ITERATIONS),
        step,
        _State(0 * start, start, 0 * start, 0 * goal, jnp.array(0)),
    )
    solution = (root * end.solution).reshape(clips, models, groups, len(penalties), -1).swapaxes(2, 3)
    return solution.reshape(clips, models, len(penalties), -1), ~unsolved(end.residual).any(), end.steps


def _apply(matrix: Array, columns: Array) -> Array:
    return matmul(matrix, columns.reshape(len(columns), -1)).reshape(len(matrix), *columns.shape[1:])


def _nystrom(gram: Array, weights: Array, penalties: Array) -> Callable[[Array], Array]:
    """An approximate inverse of each problem, from the kernel's first columns. It saves about four steps in five."""
    rank = min(_MOST_LANDMARKS, len(gram) // 8)
    factor = jnp.linalg.cholesky(gram[:rank, :rank] + 0.01 * jnp.eye(rank, dtype=gram.dtype))
    basis = jax.scipy.linalg.solve_triangular(factor, gram[:rank], lower=True)
    values, vectors = jax.lax.map(lambda weight: jnp.linalg.eigh(matmul(basis * weight, basis.T)), weights.T)
    # What the basis leaves out of the kernel acts as a further penalty.
    left_out = matmul(jnp.maximum(jnp.diag(gram) - (basis**2).sum(axis=0), 0), weights)
    left_out /= jnp.maximum((weights > 0).sum(axis=0), 1)
    # Stopping a little short of the true inverse keeps it positive in spite of rounding.
    shares = (1 - 1e-4) / (jnp.maximum(values, 0)[..., None] + penalties + left_out[:, None, None])
    root, columns = jnp.sqrt(weights)[..., None, None], basis.T

    def precondition(residual: Array) -> Array:
        projected = _apply(basis, root * residual)
        projected = jnp.einsum("wrs,rwpc->wspc", vectors, projected, precision="highest") * shares[..., None]
        return residual - root * _apply(columns, jnp.einsum("wrs,wspc->rwpc", vectors, projected, precision="highest"))

    return precondition
