"""SMOTE (Chawla et al. 2002), the over-sampling rival in Table 2 of Shih et al."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from serjax.core.arrays import fold_blocks, matmul, running_count, set_rows, take
from serjax.core.data import Data
from serjax.core.randomness import uniform

_QUERIES, _CANDIDATES = 128, 256


def smote_count(counts: Int[Array, " classes"]) -> Int[Array, ""]:
    """How many synthetic clips fill every class that is present to the size of the largest."""
    return ((counts.max() - counts) * (counts > 0)).sum()


def smote(key: PRNGKeyArray, data: Data, capacity: int, neighbours: int = 5) -> Data:
    """The data with `capacity` more rows, of which `smote_count(data.counts)` are unmasked synthetic clips.

    Each lies on the line from a random clip to one of its nearest neighbours in the same class. A class with few
    clips uses the neighbours it has, and a single clip is copied. If `capacity` is too small, every class gets the
    same share of what it lacks. A synthetic clip keeps the speaker of its starting clip.
    """
    counts, labels = jnp.asarray(data.counts), jnp.where(data.mask, data.labels, data.classes)
    lacking = (counts.max() - counts) * (counts > 0)
    lacking = (lacking * jnp.minimum(1, capacity / jnp.maximum(lacking.sum(), 1))).astype(int)
    member = labels[:, None] == jnp.arange(data.classes)
    starts = jnp.cumsum(counts) - counts
    place = (member * (starts + running_count(member) - 1)).sum(axis=1)
    by_class = set_rows(jnp.full(len(labels), jnp.argmax(data.mask)), place, data.mask, jnp.arange(len(labels)))

    def add_class(label: Array, nearest: Array) -> Array:
        return _nearest(data.x, jnp.roll(by_class, -starts[label]), counts[label] * (lacking[label] > 0), nearest)

    nearest = jax.lax.fori_loop(0, data.classes, add_class, jnp.tile(by_class[0], (len(labels), neighbours)))

    real = jnp.arange(capacity) < lacking.sum()
    label = jnp.where(real, (jnp.arange(capacity)[:, None] >= jnp.cumsum(lacking)).sum(axis=1), counts.argmax())
    size = counts[label]
    which_clip, which_neighbour, gap = uniform(key, 3, capacity)
    start = by_class[starts[label] + jnp.minimum((which_clip * size).astype(int), size - 1)]
    neighbour = nearest[start, (which_neighbour * jnp.minimum(neighbours, size - 1)).astype(int)]
    end = jnp.where(real & (size > 1), neighbour, start)

    def extended(array: Array) -> Array:
        return jnp.concatenate([array, take(array, start) + gap[:, None] * (take(array, end) - take(array, start))])

    speakers = jnp.concatenate([data.speakers, take(data.speakers, start)])
    return Data(extended(data.x), extended(data.targets), jnp.concatenate([data.mask, real]), speakers)


def _nearest(x: Array, rows: Array, count: Array, nearest: Array) -> Array:
    """Writes the nearest neighbours of `rows[:count]` among themselves, block by block, so memory stays small."""
    x = jax.lax.stop_gradient(x)
    origin, neighbours = take(x, rows[0]), nearest.shape[1]

    def for_queries(nearest: Array, queries: Array, real_queries: Array) -> Array:
        points = take(x, queries) - origin

        def for_candidates(best: tuple[Array, Array], candidates: Array, real: Array) -> tuple[Array, Array]:
            others = take(x, candidates) - origin
            closeness = 2 * matmul(points, others.T) - (others**2).sum(axis=1)
            closeness = jnp.where(real & (candidates != queries[:, None]), closeness, -jnp.inf)
            top, at = jax.lax.top_k(jnp.concatenate([best[0], closeness], axis=1), neighbours)
            kept = jnp.take_along_axis(best[1], jnp.minimum(at, neighbours - 1), axis=1)
            return top, jnp.where(at < neighbours, kept, take(candidates, jnp.maximum(at - neighbours, 0)))

        nobody = jnp.full((_QUERIES, neighbours), -jnp.inf), jnp.tile(queries[:, None], neighbours)
        return set_rows(
            nearest, queries, real_queries, fold_blocks(for_candidates, nobody, rows, count, _CANDIDATES)[1]
        )

    return fold_blocks(for_queries, nearest, rows, count, _QUERIES)
