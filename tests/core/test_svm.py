from functools import partial

import jax
import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from experiments.benchmarks.peers import weka
from serjax import fit_svm, inverse_frequency_weights, svm_margins, svm_scores, upsampling_weights
from serjax.core.models import svm
from tests.toys import blobs

fit = jax.jit(fit_svm, static_argnames=("unit_range", "pair_clips"))


@pytest.mark.parametrize(
    ("features", "spread", "pair_clips"),
    [(3, 1.0, None), (40, 0.3, None), (1200, 0.1, None), (190, 0.3, 180), (90, 0.3, 180)],
    ids=["features", "more-features", "clips", "own-clips", "own-rows"],
)
def test_margins_agree_with_libsvm(features, spread, pair_clips):
    assert_agrees_with_libsvm(fit, features, spread, pair_clips)


def test_a_cpus_coordinate_descent_agrees_with_libsvm(monkeypatch):
    monkeypatch.setattr(svm, "suits_coordinates", lambda *_: True)
    monkeypatch.setattr(svm, "dense_or_stepwise", lambda dense, stepwise: stepwise())
    assert_agrees_with_libsvm(jax.jit(partial(fit_svm), static_argnames="pair_clips"), 1200, 0.1, None)


def assert_agrees_with_libsvm(fit, features, spread, pair_clips):
    for seed, c in enumerate([0.001, 0.05, 1.0, 10.0]):
        data, test = blobs((120, 50, 30), features, seed, spread), blobs((40, 40, 40), features, 9, spread).x
        state, info = fit(
            data._replace(x=data.x + 5),
            inverse_frequency_weights(data.counts),
            c,
            tolerance=2e-4,
            pair_clips=pair_clips,
        )
        theirs = SVC(C=c, kernel="linear", class_weight="balanced", decision_function_shape="ovo", tol=1e-6)
        theirs.fit(data.x, data.labels)
        assert info.converged.all()
        np.testing.assert_allclose(state.weights, -theirs.coef_, atol=0.01 * abs(theirs.coef_).max())
        # With a tiny C every multiplier is at its bound, and the bias is not unique.
        if c > 0.001:
            np.testing.assert_allclose(svm_margins(state, test + 5), -theirs.decision_function(test), atol=0.03)
            theirs.set_params(decision_function_shape="ovr", break_ties=True)
            assert (svm_scores(state, test + 5).argmax(axis=1) == theirs.predict(test)).mean() > 0.98


def test_too_little_room_for_a_pair_gives_no_answer():
    data = blobs()
    assert np.isnan(fit(data, np.ones(3), pair_clips=100)[0].biases).tolist() == [True, True, False]


def test_masked_clips_change_nothing_and_are_not_multiplied():
    data = blobs((2000, 2000), 300, spread=0.3)
    few = data._replace(mask=np.arange(4000) % 100 == 7)
    expected = SVC(kernel="linear", tol=1e-6).fit(data.x[few.mask], data.labels[few.mask]).coef_
    np.testing.assert_allclose(fit(few, np.ones(2), pair_clips=48)[0].weights, expected, atol=0.01 * expected.max())
    assert "4000x4000" not in fit.lower(few, np.ones(2), pair_clips=48).as_text()
    assert np.isnan(fit(few, np.ones(2), pair_clips=32)[0].biases).all()


def test_weights_stand_for_copies():
    data = blobs((90, 30), 10, spread=0.4)
    state, _ = fit(data, upsampling_weights(data.counts), 0.05, unit_range=True)
    rows = np.repeat(np.arange(120), 1 + 2 * data.labels)
    scaled = MinMaxScaler().fit_transform(data.x)
    theirs = SVC(C=0.05, kernel="linear", tol=1e-6).fit(scaled[rows], data.labels[rows])
    np.testing.assert_allclose(state.weights, theirs.coef_, atol=2e-3)


@pytest.mark.skipif(not weka.available(), reason="needs Java and Weka")
def test_agrees_with_weka():
    data, test = blobs((150, 60), 1200, spread=0.08), blobs((150, 150), 1200, 1, 0.08).x
    state, _ = fit(data, upsampling_weights(data.counts), 0.05, unit_range=True)
    assert (svm_scores(state, test).argmax(axis=1) == weka.predict("svm", data.x, data.labels, test)).mean() >= 0.99
