import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from serjax.core.shuffling import shuffled


@pytest.mark.parametrize("size", [1, 2, 7, 1000, 70001])
def test_shuffled_is_a_permutation(size):
    assert sorted(shuffled(jax.random.key(size), jnp.arange(size), size).tolist()) == list(range(size))


def test_every_order_of_four_is_equally_likely():
    orders = shuffled(jax.random.key(0), jnp.tile(jnp.arange(4), (24000, 1)), 4, jnp.arange(24000)[:, None])
    counts = np.unique(np.asarray(orders), axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_neighbouring_keys_and_streams_give_unrelated_orders():
    orders = [shuffled(jax.random.key(k), jnp.arange(40000), 40000, stream) for k in range(3) for stream in range(3)]
    assert abs(np.corrcoef([*orders, np.arange(40000)]) - np.eye(10)).max() < 0.022
