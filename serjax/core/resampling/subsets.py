"""Balanced subsets of skewed data (Shih et al., sections 2.1 and 3.3).

A subset is given as how many times it holds each clip, so its shape does not depend on its size.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from serjax.core.arrays import AnyArray, Count, Flag
from serjax.core.data import Data
from serjax.core.resampling.clustering import kmeans
from serjax.core.shuffling import shuffled

FEWEST_MEMBERS, MOST_MEMBERS = 8, 32


class Grouping(NamedTuple):
    """How the majority class is divided. The fields may be traced, so one program serves all three groupings."""

    cluster: Flag
    top_up: Flag


GROUPINGS = {"random": Grouping(False, True), "k-means": Grouping(True, False), "k-means-b": Grouping(True, True)}


@jax.jit
def subset_size(counts: Int[AnyArray, " classes"]) -> Int[Array, ""]:
    """Clips a class in each subset: `max(smallest class, median class / 4)`, over the classes that are present.

    Args:
        counts: Clips in each class.

    Returns:
        A whole number.

    >>> import numpy as np
    >>> fau_aibo = np.array([881, 2093, 5590, 674, 721])
    >>> int(subset_size(fau_aibo)), member_count(fau_aibo)
    (674, 8)
    """
    present, descending = (counts > 0).sum(), jnp.sort(counts, descending=True)
    twice_median = descending[(present - 1) // 2] + descending[present // 2]
    return jnp.maximum(descending[present - 1], -(-twice_median // 8))


def member_count(counts: Int[AnyArray, " classes"]) -> int:
    """The largest class over the subset size, rounded down and kept within 8 to 32. It is a shape, so not traceable.

    Args:
        counts: Clips in each class.

    Returns:
        A Python integer.

    >>> member_count(jnp.array([563, 312, 360, 194, 2057, 235]))
    10
    """
    return min(max(max(counts.tolist()) // int(subset_size(counts)), FEWEST_MEMBERS), MOST_MEMBERS)


def _places(key: PRNGKeyArray, groups: Array, count: int, stream: Count) -> tuple[Array, Array]:
    """Each clip's place in a random order of its group, and that group's size. Group -1 is no group."""
    member = groups[:, None] == jnp.arange(count)
    running = member.cumsum(axis=0)
    rank, size = (running * member).sum(axis=1) - 1, (running[-1] * member).sum(axis=1)
    size = jnp.maximum(size, 1)
    return shuffled(key, jnp.maximum(rank, 0), size, stream * count + groups), size


def _draw(key: PRNGKeyArray, data: Data, size: Count, stream: Count) -> Array:
    """`size` clips of each class. A smaller class is repeated as evenly as possible."""
    place, available = _places(key, jnp.where(data.mask, data.labels, -1), data.classes, stream)
    return data.mask * (size // available + (place < size % available))


def subsample(key: PRNGKeyArray, data: Data, size: Count | None = None) -> Int[Array, " clips"]:
    """One balanced subset, drawn at random. A class that is too small is repeated as evenly as possible.

    Args:
        key: Chooses the clips.
        data: Training data.
        size: Clips a class. By default, `subset_size`.

    Returns:
        How many times the subset holds each clip.

    >>> from serjax import make_data
    >>> data = make_data(jnp.arange(6.0)[:, None], jnp.array([0, 0, 0, 0, 1, 1]), classes=2)
    >>> (subsample(jax.random.key(0), data) @ data.targets).tolist()
    [2.0, 2.0]
    """
    return _draw(key, data, subset_size(data.counts) if size is None else size, 0)


def balanced_subsets(
    key: PRNGKeyArray, data: Data, members: int, grouping: str | Grouping = "random", size: Count | None = None
) -> Int[Array, "members clips"]:
    """How many times each member's subset holds each clip.

    The majority class's groups are disjoint until it is used up. Other classes are drawn afresh for each member.
    With `k-means`, a member's majority clips come from its own cluster, and a short cluster stays short. With
    `k-means-b`, a short cluster is topped up from the surplus of the others.

    Args:
        key: Chooses the clips and the clusters.
        data: Training data.
        members: How many subsets. It is static.
        grouping: `random`, `k-means` or `k-means-b`.
        size: Clips a class. By default, `subset_size`.

    Returns:
        A count for each member and clip.

    >>> from serjax.core.data import make_data
    >>> data = make_data(jnp.zeros((8, 1)), jnp.array([0, 0, 0, 0, 0, 0, 1, 1]), classes=2)
    >>> balanced_subsets(jax.random.key(0), data, members=3).sum(axis=0)
    Array([1, 1, 1, 1, 1, 1, 3, 3], dtype=int32)
    """
    cluster, top_up = GROUPINGS[grouping] if isinstance(grouping, str) else grouping
    counts = data.counts
    size = subset_size(counts) if size is None else size
    majority = data.mask & (data.labels == counts.argmax())
    cluster_key, own_key, top_up_key, rest_key = jax.random.split(key, 4)

    owner = jnp.full(len(majority), -1)
    if cluster is not False:  # A traced flag masks the clips. Under `vmap`, a `cond` would cluster them all.
        assignment = kmeans(cluster_key, data.x, members, majority & cluster).assignment
        owner = jnp.where(_places(own_key, assignment, members, 0)[0] < size, assignment, -1)

    def next_member(used: Array, member: Array) -> tuple[Array, Array]:
        own = owner == member
        wanted = jnp.where(top_up, size - own.sum(), 0)
        # Unused clips come first. Once they run out, a new pass over the class begins.
        place, _ = _places(top_up_key, jnp.where(majority & ~own, used, -1), 2, member)
        unused = (majority & ~used).sum()
        added = majority & ~own & (place + used * unused < wanted)
        used = jnp.where(wanted > unused, added & used, used | added) | (owner > member)
        rest = _draw(rest_key, data, size, member)
        return used, jnp.where(majority & (size <= counts.max()), own | added, rest)

    return jax.lax.scan(next_member, owner >= 0, jnp.arange(members))[1]


def subset_mass(data: Data, subset: Int[Array, " clips"]) -> Float[Array, "clips classes"]:
    """A subset's targets, each as often as its clip is held.

    Soft targets leak weight to the common classes. Each class is scaled back to the weight of its hard labels, which
    changes nothing for one-hot targets.
    """
    soft = subset[:, None] * data.mass
    hard = (subset[:, None] * (data.labels[:, None] == jnp.arange(data.classes))).sum(axis=0)
    total = soft.sum(axis=0)
    return soft * (hard / jnp.where(total > 0, total, 1))
