"""k-means, for grouping the majority class."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from serjax.core.arrays import fold_blocks, full_mask, matmul, rows_where, set_rows, take
from serjax.core.randomness import uniform

_MOST_ITERATIONS = 300
_ROWS_A_BLOCK = 256


class Clustering(NamedTuple):
    """`assignment` is each clip's cluster, and -1 for a masked clip."""

    centres: Float[Array, "clusters features"]
    assignment: Int[Array, " clips"]
    iterations: Int[Array, ""]


def kmeans(
    key: PRNGKeyArray, x: Float[Array, "clips features"], clusters: int, mask: Bool[Array, " clips"] | None = None
) -> Clustering:
    """Lloyd's algorithm from a greedy k-means++ start, until at most one clip in a thousand changes cluster."""
    chex.assert_rank(x, 2)
    mask = full_mask(mask, len(x))
    rows, count = rows_where(mask)
    # Distances from products lose digits far from the origin, so a real clip becomes the origin.
    origin = take(x, rows[0])

    def block_distances(centres: Array, block: Array) -> tuple[Array, Array]:
        """The points, and their squared distances less their own squared length."""
        points = take(x, block) - origin
        return points, (centres**2).sum(axis=1, keepdims=True) - 2 * matmul(centres, points.T)

    def distances(centres: Array) -> Array:
        def step(found: Array, block: Array, real: Array) -> Array:
            points, partial = block_distances(centres, block)
            return set_rows(found, block, real, jnp.maximum(partial + (points**2).sum(axis=1), 0).T)

        return fold_blocks(step, jnp.zeros((len(x), len(centres))), rows, count, _ROWS_A_BLOCK)

    def add_centre(nearest: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        draws, is_first = item
        odds = jnp.cumsum(jnp.where(mask, nearest + 1e-20, 0))
        picks = (odds <= jnp.where(is_first, draws[0], draws)[:, None] * odds[-1]).sum(axis=1)
        candidates = take(x, jnp.minimum(picks, rows[count - 1])) - origin
        after = jnp.minimum(distances(candidates), jnp.where(is_first, jnp.inf, nearest)[:, None])
        best = after.sum(axis=0).argmin()
        return after[:, best], candidates[best]

    draws = uniform(key, clusters, 4)
    _, centres = jax.lax.scan(add_centre, jnp.ones(len(x)), (draws, jnp.arange(clusters) == 0))

    def improve(state: tuple[Clustering, Array]) -> tuple[Clustering, Array]:
        (centres, before, iterations), _ = state

        def step(found: tuple[Array, Array], block: Array, real: Array) -> tuple[Array, Array]:
            points, partial = block_distances(centres, block)
            nearest = partial.argmin(axis=0)
            members = ((nearest == jnp.arange(clusters)[:, None]) & real).astype(points.dtype)
            return found[0] + matmul(members, points), set_rows(found[1], block, real, nearest)

        sums, after = fold_blocks(step, (jnp.zeros_like(centres), before), rows, count, _ROWS_A_BLOCK)
        sizes = (after == jnp.arange(clusters)[:, None]).sum(axis=1, keepdims=True)
        centres = jnp.where(sizes > 0, sums / jnp.maximum(sizes, 1), centres)
        return Clustering(centres, after, iterations + 1), (after != before).sum()

    found, _ = jax.lax.while_loop(
        lambda state: (state[1] > count // 1000) & (state[0].iterations < _MOST_ITERATIONS),
        improve,
        (Clustering(centres, jnp.full(len(x), -1), jnp.array(0)), count),
    )
    return found._replace(centres=found.centres + origin)
