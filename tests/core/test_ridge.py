import jax
import numpy as np
import pytest
from scipy import special
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import scale

import serjax
from serjax import RidgeLayout, fit_ridge, ridge_scores
from serjax.core.models.ridge import balanced_mass
from tests.toys import blobs

fit = jax.jit(fit_ridge, static_argnums=2)
KEY = jax.random.key(0)


@pytest.mark.parametrize("counts", [(90, 30, 20), (1500, 500, 150)])
def test_agrees_with_scikit_learns_kernel_ridge(counts):
    data = blobs(counts, spread=0.4)
    state, info = fit(KEY, data, RidgeLayout.plan(sum(counts), sum(counts)), 0.5, 0.25)
    points, weights = (
        scale(np.arcsinh(scale(data.x.astype(float)))),
        serjax.inverse_frequency_weights(data.counts)[data.labels],
    )
    theirs = KernelRidge(alpha=0.5, kernel="rbf", gamma=0.25 / 20).fit(
        points, data.targets - 1 / 3, sample_weight=weights
    )
    assert info.converged
    np.testing.assert_allclose(ridge_scores(state, data.x), theirs.predict(points), atol=5e-3)


@pytest.mark.slow
def test_averaged_parts_are_as_accurate_as_the_exact_model():
    data, test = blobs((1500, 500, 150), spread=0.4), blobs((2000,) * 3, seed=1, spread=0.4)
    layouts = [RidgeLayout.plan(2150, 2150, 7), *(RidgeLayout.plan(2150, 2150, 7, 1024, rank) for rank in (0, 16))]
    states = [fit(KEY, data, layout, np.array([0.1, 0.3, 1]))[0] for layout in layouts]
    exact, *parted = ((ridge_scores(state, test.x).argmax(axis=1) == test.labels).mean() for state in states)
    assert layouts[1].parts == 5
    assert min(parted) > exact - 0.005


def test_each_corpus_and_class_counts_equally():
    data = blobs()._replace(corpora=(np.arange(140) < 25).astype(int))
    by_corpus = [np.asarray(balanced_mass(data))[data.corpora == corpus].sum(axis=0) for corpus in (0, 1)]
    np.testing.assert_allclose(by_corpus, 140 / 6, rtol=1e-5)


def test_calibration_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5000, 3)).astype(np.float32)
    matrix, _ = serjax.fit_calibration(logits / 7, special.softmax(logits, axis=1), 1.0)
    np.testing.assert_allclose(matrix, 7 * np.eye(3), atol=0.1)


@jax.enable_x64()
def test_calibration_error_and_prior_shift_on_paper():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]])
    assert serjax.calibration_error(probabilities, np.array([0, 1, 1, 1])) == pytest.approx((0.4 + 0.3) / 2)
    np.testing.assert_allclose(serjax.shift_prior(probabilities[0], np.array([1, 9])), [0.5, 0.5])


def test_regression_agrees_with_scikit_learn_where_ratings_are_missing():
    data = blobs(spread=0.4)
    ratings = np.stack([4 + data.x[:, 0], 900 - 50 * abs(data.x[:, 1])], axis=1)
    ratings[::3, 1] = np.nan
    fit_ratings = jax.jit(serjax.fit_ridge_regression, static_argnums=2)
    state, _ = fit_ratings(KEY, data._replace(targets=ratings), RidgeLayout.plan(140, 140), 0.5, 0.25)
    points = scale(np.arcsinh(scale(data.x.astype(float))))
    for ours, truth in zip(serjax.ridge_ratings(state, data.x).T, ratings.T):
        rated, mean = ~np.isnan(truth), np.nanmean(truth)
        theirs = KernelRidge(alpha=0.5, kernel="rbf", gamma=0.25 / 20).fit(points[rated], truth[rated] - mean)
        np.testing.assert_allclose(ours, mean + theirs.predict(points), atol=0.01 * np.nanstd(truth))


def test_with_a_rank_the_weights_give_scikit_learns_answers_for_that_kernel():
    data, layout = blobs(spread=0.4), RidgeLayout.plan(140, 140, rank=32)
    state, _ = fit(KEY, data, layout, 0.5, 0.25)
    points, weights = scale(np.arcsinh(scale(data.x.astype(float)))), serjax.inverse_frequency_weights(data.counts)
    products = 0.5 * points @ points.T / 20
    gram = np.exp(-0.5) * (1 + products + products**2 / 2)
    theirs = KernelRidge(alpha=0.5, kernel="precomputed").fit(gram, data.targets - 1 / 3, weights[data.labels])
    np.testing.assert_allclose(ridge_scores(state, data.x), theirs.predict(gram), atol=0.01)
    larger = blobs((900, 300, 200))
    shapes = jax.eval_shape(lambda: fit_ridge(KEY, larger, RidgeLayout.plan(1400, 1400, rank=32), 0.5)[0])
    assert jax.tree.map(np.shape, shapes) == jax.tree.map(np.shape, state)
