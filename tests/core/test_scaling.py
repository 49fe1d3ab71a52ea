import jax
import numpy as np
import pytest
from scipy import stats

from serjax import fit_zscore, zscore_within


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["host", "traced"])
def test_zscores_agree_with_scipy_for_huge_tiny_and_constant_features(wrap):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(60, 4)) * [1e25, 1e-12, 1, 0] + [0, 0, 100, 0.1]).astype(np.float32)
    groups, mask = rng.integers(3, size=60).astype(np.int32), np.arange(60) < 50
    x[~mask] = np.nan

    def expected(rows):
        return np.pad(stats.zscore(x[rows, :3].astype(float)), ((0, 0), (0, 1)))

    np.testing.assert_allclose(wrap(fit_zscore)(x, mask)(x[mask]), expected(mask), atol=1e-4)
    within = np.asarray(wrap(zscore_within)(x, groups, mask))
    for group in range(3):
        np.testing.assert_allclose(within[mask & (groups == group)], expected(mask & (groups == group)), atol=1e-4)
    assert not within[~mask].any()
