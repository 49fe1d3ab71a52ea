"""k-means, for grouping the majority class."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from serjax.core.arrays import full_mask, matmul, widened
from serjax.core.blocks import fold_rows

_MOST_ITERATIONS = 300
_CANDIDATES = 4


class Clustering(NamedTuple):
    """`assignment` is each clip's cluster, and -1 for a masked clip."""

    centres: Float[Array, "clusters features"]
    assignment: Int[Array, " clips"]
    iterations: Int[Array, ""]


class _State(NamedTuple):
    """`moved` counts the clips whose nearest of the `previous` centres was another than in the pass before."""

    centres: Array
    previous: Array
    moved: Array
    passes: Array


class _Totals(NamedTuple):
    sums: Array
    sizes: Array
    moved: Array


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
    x, mask = widened(x), full_mask(mask, len(x))
    # Distances from products lose digits far from the origin, so a real clip becomes the origin.
    origin = x[mask.argmax()]
    points = jnp.where(mask[:, None], x - origin, 0)

    def improve(state: _State) -> _State:
        def add(totals: _Totals, used: Array, points: Array) -> _Totals:
            now, before = _gaps(jnp.vstack([state.centres, state.previous]), points).reshape(2, clusters, -1).argmin(1)
            member = ((now == jnp.arange(clusters)[:, None]) & used).astype(points.dtype)
            found = _Totals(matmul(member, points), member.sum(axis=1, keepdims=True), (used & (now != before)).sum())
            return jax.tree.map(jnp.add, totals, found)

        sums, sizes, moved = fold_rows(add, _Totals(0 * centres, 0 * centres[:, :1], jnp.array(0)), mask, points)
        means = jnp.where(sizes > 0, sums / jnp.maximum(sizes, 1), state.centres)
        return _State(means, state.centres, moved, state.passes + 1)

    def unsettled(state: _State) -> Array:
        return ((state.passes < 2) | (state.moved > mask.sum() // 1000)) & (state.passes < _MOST_ITERATIONS)

    centres = _spread_centres(key, points, mask, clusters)
    end = jax.lax.while_loop(unsettled, improve, _State(centres, centres, jnp.array(0), jnp.array(0)))
    return Clustering(end.centres + origin, jnp.where(mask, _gaps(end.previous, points).argmin(axis=0), -1), end.passes)


def _gaps(centres: Array, points: Array) -> Float[Array, "centres points"]:
    """Squared distances, less each point's own squared length."""
    return ((centres**2).sum(axis=1) - 2 * matmul(points, centres.T)).T


def _spread_centres(key: PRNGKeyArray, points: Array, mask: Array, clusters: int) -> Array:
    """Each is the best of a few clips, drawn with odds that follow their squared distance from the centres so far."""
    lengths, last = (points**2).sum(axis=1), (mask * jnp.arange(len(mask))).max()

    def add_centre(nearest: Array, draws: Array) -> tuple[Array, Array]:
        odds = jnp.cumsum(mask * jnp.where(jnp.isinf(nearest), 1, nearest + 1e-20))
        candidates = points[jnp.minimum((odds <= draws[:, None] * odds[-1]).sum(axis=1), last)]
        after = jnp.clip(_gaps(candidates, points) + lengths, 0, nearest)
        best = after.sum(axis=1, where=mask).argmin()
        return after[best], candidates[best]

    draws = jax.random.uniform(key, (clusters, _CANDIDATES), jnp.float32)
    return jax.lax.scan(add_centre, jnp.full_like(lengths, jnp.inf), draws)[1]
