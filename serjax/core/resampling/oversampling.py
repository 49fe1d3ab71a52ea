"""SMOTE (Chawla et al. 2002), the over-sampling rival in Table 2 of Shih et al."""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from serjax.core.arrays import matmul, set_rows, take
from serjax.core.blocks import fold_blocks
from serjax.core.data import Data

_CANDIDATES_A_GROUP = 16


class _Neighbours(NamedTuple):
    """Each clip's nearest neighbours so far, nearest first. `closeness` is the negated squared distance."""

    closeness: Array
    rows: Array


@jax.jit
def smote_count(counts: Int[Array, " classes"]) -> Int[Array, ""]:
    """How many synthetic clips fill every class that is present: `sum(max(N) - N_k)`.

    Args:
        counts: Clips in each class.

    Returns:
        The capacity that `smote` needs.

    >>> int(smote_count(jnp.array([6, 2, 0])))
    4
    """
    return ((counts.max() - counts) * (counts > 0)).sum()


def smote(key: PRNGKeyArray, data: Data, capacity: int, neighbours: int = 5) -> Data:
    """Fills the classes with synthetic clips, each `x + u * (neighbour - x)` for a uniform u.

    The neighbour is one of a random clip's nearest in its class. A class with few clips uses the neighbours it has,
    and a single clip is copied. A synthetic clip keeps the speaker of its starting clip.

    Args:
        key: Chooses the clips, the neighbours and u.
        data: Training data.
        capacity: Rows to add, which is static. If too few, each class gets the same share of what it lacks.
        neighbours: How many nearest clips to choose from. It is static.

    Returns:
        The data with `capacity` more rows, of which those not needed are masked.

    >>> from serjax import make_data
    >>> data = make_data(jnp.arange(6.0)[:, None], jnp.array([0, 0, 0, 0, 1, 1]), classes=2)
    >>> smote(jax.random.key(0), data, capacity=3).counts.tolist()
    [4, 4]
    """
    counts, labels = data.counts, jnp.where(data.mask, data.labels, data.classes)
    lacking = (counts.max() - counts) * (counts > 0)
    lacking = (lacking * jnp.minimum(1, capacity / jnp.maximum(lacking.sum(), 1))).astype(int)
    member = labels[:, None] == jnp.arange(data.classes)
    starts = jnp.cumsum(counts) - counts
    place = (member * (starts + member.cumsum(axis=0) - 1)).sum(axis=1)
    by_class = set_rows(jnp.full(len(labels), jnp.argmax(data.mask)), place, data.mask, jnp.arange(len(labels)))

    def add_class(label: Array, found: _Neighbours) -> _Neighbours:
        return _nearest(data.x, jnp.roll(by_class, -starts[label]), counts[label] * (lacking[label] > 0), found)

    shape = (len(labels), neighbours)
    nobody = _Neighbours(jnp.full(shape, -jnp.inf, data.x.dtype), jnp.full(shape, by_class[0]))
    nearest = jax.lax.fori_loop(0, data.classes, add_class, nobody).rows

    real = jnp.arange(capacity) < lacking.sum()
    label = jnp.where(real, (jnp.arange(capacity)[:, None] >= jnp.cumsum(lacking)).sum(axis=1), counts.argmax())
    size = counts[label]
    which_clip, which_neighbour, gap = jax.random.uniform(key, (capacity, 3), jnp.float32).T
    start = by_class[starts[label] + jnp.minimum((which_clip * size).astype(int), size - 1)]
    neighbour = nearest[start, (which_neighbour * jnp.minimum(neighbours, size - 1)).astype(int)]
    end = jnp.where(real & (size > 1), neighbour, start)

    def extended(array: Array) -> Array:
        return jnp.concatenate([array, take(array, start) + gap[:, None] * (take(array, end) - take(array, start))])

    speakers = jnp.concatenate([data.speakers, take(data.speakers, start)])
    return Data(extended(data.x), extended(data.targets), jnp.concatenate([data.mask, real]), speakers)


def _nearest(x: Array, rows: Array, count: Array, found: _Neighbours) -> _Neighbours:
    """Adds the neighbours of `rows[:count]` among themselves.

    A matrix of all clips by all clips would fit no device. Each pair of tiles is multiplied once, for both.
    """
    x, size = jax.lax.stop_gradient(x), 512 if len(x) > 4096 else 128
    origin = take(x, rows[0])

    def with_earlier_blocks(carry: tuple[_Neighbours, Array], later: Array, real: Array) -> tuple[_Neighbours, Array]:
        points, seen = take(x, later) - origin, carry[1] + real.sum()
        lengths = jnp.where(real, (points**2).sum(axis=1), jnp.inf)

        def with_block(found: _Neighbours, earlier: Array, also_real: Array) -> _Neighbours:
            others = take(x, earlier) - origin
            closeness = 2 * matmul(others, points.T) - lengths
            closeness -= jnp.where(also_real, (others**2).sum(axis=1), jnp.inf)[:, None]
            closeness = jnp.where(earlier[:, None] == later, -jnp.inf, closeness)
            found = _merged(found, later, real, earlier, closeness, 0)
            return _merged(found, earlier, also_real & (earlier[0] != later[0]), later, closeness, 1)

        return fold_blocks(with_block, carry[0], rows, seen, size), seen

    return fold_blocks(with_earlier_blocks, (found, 0 * count), rows, count, size)[0]


def _merged(
    found: _Neighbours, queries: Array, real: Array, candidates: Array, closeness: Array, axis: int
) -> _Neighbours:
    """`found` after these queries have seen the candidates, which lie along `axis` of `closeness`.

    Choosing the best is slow. The k best lie in the k groups with the best maxima, so only those are searched.
    """
    wanted, groups = found.rows.shape[1], len(candidates) // _CANDIDATES_A_GROUP
    maxima = jnp.moveaxis(reduce(jnp.maximum, jnp.split(closeness, _CANDIDATES_A_GROUP, axis)), axis, 1)
    places = jax.lax.top_k(maxima, min(wanted, groups))[1][..., None] + groups * jnp.arange(_CANDIDATES_A_GROUP)
    places, pick = places.reshape(len(queries), -1), jax.vmap(take)
    top, at = jax.lax.top_k(
        jnp.hstack([take(found.closeness, queries), jax.vmap(take, (1 - axis, 0))(closeness, places)]), wanted
    )
    rows = pick(jnp.hstack([take(found.rows, queries), take(candidates, places)]), at)
    return _Neighbours(set_rows(found.closeness, queries, real, top), set_rows(found.rows, queries, real, rows))
