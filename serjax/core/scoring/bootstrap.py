"""A bootstrap over speakers, because a speaker's clips are not independent."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from serjax.core.arrays import matmul
from serjax.core.scoring.metrics import mean_recall


@partial(jax.jit, static_argnames="draws")
def bootstrap_ua(
    key: PRNGKeyArray,
    hits: Float[Array, "*systems speakers classes"],
    totals: Float[Array, "speakers classes"],
    draws: int = 2000,
) -> Float[Array, "draws *systems"]:
    """The UA of each system on each resample of the speakers. All systems share the resamples, so they are paired.

    Args:
        key: Chooses the resamples.
        hits: How many of each speaker's clips of each class were recognised.
        totals: How many clips of each class each speaker has.
        draws: How many resamples.

    Returns:
        One UA for each draw and system, as a fraction.

    >>> bootstrap_ua(jax.random.key(0), jnp.array([[1.0, 2], [1, 2]]), jnp.full((2, 2), 2.0), draws=2).tolist()
    [0.75, 0.75]
    """
    chex.assert_rank(totals, 2)
    chex.assert_equal_shape_suffix([hits, totals], 2)
    speakers, by_speaker = len(totals), jnp.moveaxis(hits, -2, 0)

    def resample(fractions: Array) -> Array:
        times = jnp.zeros(speakers).at[(fractions * speakers).astype(int)].add(1, mode="clip")
        drawn = matmul(times, by_speaker.reshape(speakers, -1)).reshape(by_speaker.shape[1:])
        return mean_recall(drawn, matmul(times, totals))

    return jax.vmap(resample)(jax.random.uniform(key, (draws, speakers), jnp.float32))
