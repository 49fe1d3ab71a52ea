"""What regressors share: the spread of ratings, ratings as distributions over levels, and stretching answers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from serjax.core.arrays import AnyArray, ratio, root, widened
from serjax.core.data import Data

# So much of each tail lies beyond the outer levels, so that one stray rating does not set them.
_TAIL = 0.005


class Spread(NamedTuple):
    """Of each rating over the training clips."""

    mean: Float[Array, " ratings"]
    deviation: Float[Array, " ratings"]
    low: Float[Array, " ratings"]
    high: Float[Array, " ratings"]

    def restored(self, z: Float[Array, "*batch ratings"]) -> Float[Array, "*batch ratings"]:
        """Z-scores in the ratings' own units, and within the range that training saw."""
        return jnp.clip(self.mean + self.deviation * z, self.low, self.high)


def is_rated(data: Data) -> Bool[Array, "clips ratings"]:
    return data.mask[:, None] & ~jnp.isnan(data.targets)


def spread_of(data: Data) -> Spread:
    ratings, rated = widened(data.targets), is_rated(data)
    low, high = ratings.min(0, initial=jnp.inf, where=rated), ratings.max(0, initial=-jnp.inf, where=rated)
    low, high = (jnp.where(rated.any(axis=0), end, 0) for end in (low, high))
    mean = low + mean_where(ratings - low, rated)
    return Spread(mean, root(mean_where((ratings - mean) ** 2, rated)), low, high)


def mean_where(values: Array, mask: Array) -> Array:
    """Over the clips, and 0 if there are none."""
    return ratio(jnp.where(mask, values, 0).sum(axis=0), mask.sum(axis=0))


def stretch(held_out: Float[Array, "clips *any"], mask: Bool[Array, "clips *any"]) -> Float[Array, "*any"]:
    """The factor that gives answers for unseen speakers a deviation of 1, or 1 if there are none to tell by.

    Least squares draws answers towards the mean. Matching the ratings' deviation makes CCC as high as Pearson's r.
    """
    deviation = root(mean_where(held_out**2, mask))
    return jnp.where((mask.sum(axis=0) > 1) & (deviation > 1e-6), ratio(1, deviation), 1)


def rating_levels(
    ratings: Float[AnyArray, " clips"], count: int, mask: Bool[AnyArray, " clips"] | None = None
) -> tuple[Float[Array, " count"], Float[Array, "clips count"]]:
    """Levels spaced evenly over a rating's range, and each rating shared between the two levels around it.

    With those as its classes a classifier learns the rating, and `balanced_subsets` are balanced over its range. The
    answer is `probabilities @ levels` (Imani and White 2018).

    Args:
        ratings: One for each clip, or NaN.
        count: How many levels. It is static.
        mask: True for the training clips, whose middle 99% set the range.

    Returns:
        The levels, and a distribution over them for each clip. A masked or unrated clip gets zeros.

    >>> levels, targets = rating_levels(jnp.array([1.0, 1.0, 2.5, 7.0, 7.0]), count=3)
    >>> levels.tolist(), targets[2].tolist()
    ([1.0, 4.0, 7.0], [0.5, 0.5, 0.0])
    """
    ratings = widened(ratings) if mask is None else jnp.where(mask, widened(ratings), jnp.nan)
    least, low, high, most = jnp.nan_to_num(jnp.nanquantile(ratings, jnp.array([0, _TAIL, 1 - _TAIL, 1])))
    low, high = jnp.where(high > low, low, least), jnp.where(high > low, high, most)
    place = jnp.clip(ratio(ratings - low, high - low), 0, 1) * (count - 1)
    targets = jax.nn.relu(1 - abs(place[:, None] - jnp.arange(count)))
    return jnp.linspace(low, high, count), jnp.where(jnp.isnan(ratings)[:, None], 0, targets)
