import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from serjax.core.arrays import running_count
from serjax.core.randomness import shuffled, subkey, uniform


@pytest.mark.parametrize("size", [1, 2, 7, 1000, 70001])
def test_shuffled_is_a_permutation(size):
    assert sorted(shuffled(jax.random.key(size), jnp.arange(size), size).tolist()) == list(range(size))


def test_every_order_of_four_is_equally_likely():
    orders = shuffled(jax.random.key(0), jnp.tile(jnp.arange(4), (24000, 1)), 4, jnp.arange(24000)[:, None])
    counts = np.unique(np.asarray(orders), axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_uniform_numbers_of_neighbouring_keys_and_rows_are_independent():
    keys = [jax.random.key(0), jax.random.key(1), subkey(jax.random.key(0), 0), subkey(jax.random.PRNGKey(0), 1)]
    rows = np.vstack([uniform(key, 3, 40000) for key in keys])
    assert stats.kstest(rows.ravel(), "uniform").pvalue > 0.001
    assert abs(np.corrcoef(np.vstack([rows, np.roll(rows, 1)])) - np.eye(24)).max() < 0.022


@pytest.mark.parametrize("shape", [(5,), (513, 3), (40001,)])
def test_running_count_is_cumsum(shape):
    flags = np.random.default_rng(0).random(shape) < 0.7
    np.testing.assert_array_equal(running_count(flags), flags.cumsum(axis=0))
