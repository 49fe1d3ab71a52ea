"""What a CPU does in its own way gives what an accelerator's plain way gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from serjax.core import sorting
from serjax.core.blocks import fold_rows, map_columns


@pytest.mark.parametrize("levels", [sorting.levels_within, jax.jit(sorting._xla_levels)], ids=["numpy", "xla"])
@pytest.mark.parametrize(("values", "groups"), [(1, 1), (50, 50), (300, 7), (70000, 3)])
def test_levels_are_scipys_mid_ranks(levels, values, groups):
    rng = np.random.default_rng(values)
    x = np.float32([rng.normal(size=values), rng.normal(size=values).round(), np.zeros(values)] * 2)
    x[3] *= 1e30
    owners = np.int32(rng.integers(groups, size=values) ** 2 - 5)
    expected = np.empty(x.shape)
    for owner in set(owners):
        own = owners == owner
        expected[:, own] = (stats.rankdata(x[:, own], axis=1) - 0.5) / own.sum()
    np.testing.assert_allclose(levels(x, owners), expected, atol=2e-7)


def test_sort_is_numpys_under_vmap():
    x = np.random.default_rng(0).normal(size=(2, 3, 50000)).astype("f")
    np.testing.assert_array_equal(jax.vmap(sorting.sort)(x), np.sort(x))


@pytest.mark.parametrize("values", [1, 2, 3, 64, 100])
def test_the_sorting_network_sorts_any_length(values):
    x = np.random.default_rng(0).integers(-20, 20, (values, 300)).astype("f")
    np.testing.assert_array_equal(jax.jit(sorting.sort_columns)(x), np.sort(x, axis=0))


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_blocks_of_rows_add_up_to_the_whole(share):
    rng = np.random.default_rng(0)
    x, mask = rng.integers(9, size=(700, 5)).astype("f"), rng.random(700) < share
    total = fold_rows(lambda total, used, x: total + used @ x, jnp.zeros(5), mask, jnp.asarray(x))
    np.testing.assert_array_equal(total, x[mask].sum(axis=0))


def test_blocks_of_columns_make_up_the_whole():
    x = np.random.default_rng(0).integers(9, size=(20, 700)).astype("f")
    np.testing.assert_array_equal(map_columns(lambda x: x - x.max(axis=0), jnp.asarray(x)), x - x.max(axis=0))
