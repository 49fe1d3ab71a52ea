"""k-means, for grouping the majority class."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from serjax.core.arrays import fold_blocks, full_mask, matmul, rows_where, set_rows, take, widened
from serjax.core.randomness import uniform

_MOST_ITERATIONS = 600
_PASSES_A_ROUND, _NEAR_A_BORDER = 8, 0.2
_ROWS_A_BLOCK = 256


class Clustering(NamedTuple):
    """`assignment` is each clip's cluster, and -1 for a masked clip."""

    centres: Float[Array, "clusters features"]
    assignment: Int[Array, " clips"]
    iterations: Int[Array, ""]


class _State(NamedTuple):
    """`gaps` says how much farther each clip's second nearest centre is than its nearest, in squared distance."""

    centres: Array
    sums: Array
    sizes: Array
    assignment: Array
    gaps: Array


def kmeans(
    key: PRNGKeyArray, x: Float[Array, "clips features"], clusters: int, mask: Bool[Array, " clips"] | None = None
) -> Clustering:
    """Minimises `sum(|x - its centre|^2)` by Lloyd's algorithm, from a greedy k-means++ start.

    It stops once at most one clip in a thousand changes cluster.

    Args:
        key: Chooses the start.
        x: Features, one row a clip.
        clusters: How many. It is static.
        mask: False for clips to ignore.

    Returns:
        The centres, each clip's cluster, and the passes taken.

    >>> kmeans(jax.random.key(0), jnp.array([[0.0], [2.0], [9.0]]), 2).centres.ravel().sort().tolist()
    [1.0, 9.0]
    """
    chex.assert_rank(x, 2)
    x, mask = jnp.asarray(widened(x)), full_mask(mask, len(x))
    rows, count = rows_where(mask)
    # Distances from products lose digits far from the origin, so a real clip becomes the origin.
    origin = take(x, rows[0])

    def block_distances(centres: Array, block: Array) -> tuple[Array, Array]:
        """The points, and their squared distances less their own squared length."""
        points = take(x, block) - origin
        return points, ((centres**2).sum(axis=1) - 2 * matmul(points, centres.T)).T

    def distances(centres: Array) -> Array:
        def step(found: Array, block: Array, real: Array) -> Array:
            points, partial = block_distances(centres, block)
            return set_rows(found, block, real, jnp.maximum(partial + (points**2).sum(axis=1), 0).T)

        return fold_blocks(step, jnp.zeros((len(x), len(centres)), x.dtype), rows, count, _ROWS_A_BLOCK)

    def add_centre(nearest: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        draws, is_first = item
        odds = jnp.cumsum(jnp.where(mask, nearest + 1e-20, 0))
        picks = (odds <= jnp.where(is_first, draws[0], draws)[:, None] * odds[-1]).sum(axis=1)
        candidates = take(x, jnp.minimum(picks, rows[count - 1])) - origin
        after = jnp.minimum(distances(candidates), jnp.where(is_first, jnp.inf, nearest)[:, None])
        best = after.sum(axis=0).argmin()
        return after[:, best], candidates[best]

    draws = uniform(key, clusters, 4)
    _, centres = jax.lax.scan(add_centre, jnp.ones(len(x), x.dtype), (draws, jnp.arange(clusters) == 0))

    def reassign(state: _State, rows: Array, count: Array) -> _State:
        def step(state: _State, block: Array, real: Array) -> _State:
            points, partial = block_distances(state.centres, block)
            nearest, numbers = partial.argmin(axis=0), jnp.arange(clusters)[:, None]
            moves = ((nearest == numbers).astype(x.dtype) - (take(state.assignment, block) == numbers)) * real
            gaps = jnp.where(nearest == numbers, jnp.inf, partial).min(axis=0) - partial.min(axis=0)
            return state._replace(
                sums=state.sums + matmul(moves, points),
                sizes=state.sizes + moves.sum(axis=1, keepdims=True),
                assignment=set_rows(state.assignment, block, real, nearest),
                gaps=set_rows(state.gaps, block, real, gaps),
            )

        state = fold_blocks(step, state, rows, count, _ROWS_A_BLOCK)
        return state._replace(
            centres=jnp.where(state.sizes > 0, state.sums / jnp.maximum(state.sizes, 1), state.centres)
        )

    def improve(carry: tuple[_State, Array, Array, Array]) -> tuple[_State, Array, Array, Array]:
        # Few clips change cluster, and those lie near a border. So every clip is looked at in only some passes.
        state, _, moved, passes = carry
        near, near_count = rows_where(mask & (state.gaps < _NEAR_A_BORDER * state.gaps.sum() / count))
        is_whole = (moved == 0) | (passes % _PASSES_A_ROUND == 0) | (count <= 4 * _ROWS_A_BLOCK)
        after = reassign(state, jnp.where(is_whole, rows, near), jnp.where(is_whole, count, near_count))
        return after, is_whole, (after.assignment != state.assignment).sum(), passes + 1

    start = _State(centres, 0 * centres, 0 * centres[:, :1], jnp.full(len(x), -1), jnp.zeros(len(x), centres.dtype))
    state, _, _, passes = jax.lax.while_loop(
        lambda carry: ~(carry[1] & (carry[2] <= count // 1000)) & (carry[3] < _MOST_ITERATIONS),
        improve,
        (start, jnp.array(False), count, jnp.array(0)),
    )
    return Clustering(state.centres + origin, state.assignment, passes)
