import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from serjax import cshe, cshe_enrolled, fit_cshe


def awkward(seed, clips=90):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(clips, 6)).astype(np.float32)
    x[:, 1] = np.round(x[:, 1])  # Ties, among them 0.0 with -0.0.
    x[:, 2] = np.maximum(x[:, 2] - 1, 0)
    x[:, 3] = 7
    return x, rng.choice([-3, 0, 5, 1000], clips, p=[0.6, 0.3, 0.08, 0.02]).astype(np.int32)


def by_scipy(x, speakers, pooled):
    result = np.empty(x.shape)
    for speaker in set(speakers):
        for column in range(x.shape[1]):
            values = x[speakers == speaker, column]
            levels = (stats.rankdata(values) - 0.5) / len(values)
            found = stats.norm.ppf(levels) if pooled is None else np.quantile(pooled[:, column], levels)
            result[speakers == speaker, column] = found
    return result


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["host", "traced"])
@pytest.mark.parametrize("pooled", [True, False])
def test_agrees_with_scipy(wrap, pooled):
    equalise = wrap(lambda x, speakers, train: cshe(x, speakers, fit_cshe(x, train) if pooled else None))
    for seed in range(8):
        x, speakers = awkward(seed)
        expected = by_scipy(x, speakers, x[speakers == -3] if pooled else None)
        np.testing.assert_allclose(equalise(x, speakers, speakers == -3), expected, atol=2e-5)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["host", "traced"])
def test_row_order_and_padding_change_nothing(wrap):
    x, speakers = awkward(0)
    order, mask = np.random.default_rng(1).permutation(90), np.arange(90) < 70
    padded = np.where(mask[:, None], x, np.nan)
    found = wrap(cshe)(padded[order], speakers[order], None, mask[order])
    np.testing.assert_allclose(found, np.pad(cshe(x[:70], speakers[:70]), ((0, 20), (0, 0)))[order], atol=1e-6)


def test_works_under_vmap_and_grad():
    xs, speakers = map(np.stack, zip(*map(awkward, range(3))))
    np.testing.assert_allclose(jax.vmap(cshe)(xs, speakers), [cshe(*pair) for pair in zip(xs, speakers)], atol=1e-5)
    # Each output is a weighted mean of reference values, so the weights add up to one an output.
    gradient = jax.grad(lambda pooled: cshe(xs[0], speakers[0], fit_cshe(pooled)).sum())(jnp.asarray(xs[1]))
    np.testing.assert_allclose(gradient[:, 0].sum(), 90, rtol=1e-5)


def test_an_enrolled_clip_is_ranked_as_if_it_joined_the_enrolment():
    x, _ = awkward(2)
    expected = [cshe(np.vstack([x[5:], clip]), np.zeros(86, int))[-1] for clip in x[:5]]
    np.testing.assert_allclose(cshe_enrolled(x[:5], x[5:]), expected, atol=1e-5)
