from functools import partial

import jax
import numpy as np
import pytest
from scipy import special

from experiments.benchmarks.peers import weka
from serjax import fit_naive_bayes, naive_bayes_log_probs, upsampling_weights
from serjax.core.models import naive_bayes
from tests.toys import blobs


@pytest.fixture(params=["dense", "stepwise"])
def either_method(request, monkeypatch):
    monkeypatch.setattr(naive_bayes, "dense_or_stepwise", lambda *methods: methods[request.param == "stepwise"]())


def shifted_problem(features):
    """Heavy tails and a shifted test set, as across corpora, with some whole-number and constant features."""
    data, test = blobs((200, 100), features, spread=0.1), blobs((150, 150), features, 1, 0.1).x
    x, test = np.exp(data.x * (1 + 0.1 * data.labels[:, None])), np.exp(1.2 * test + 0.3)
    for part in (x, test):
        part[:, :3], part[:, 3] = np.round(part[:, :3]), 2
    return data._replace(x=x.astype(np.float32)), test


def ours(data, test, weka_arithmetic):
    state = jax.jit(fit_naive_bayes)(data, upsampling_weights(data.counts))
    return np.asarray(jax.jit(partial(naive_bayes_log_probs), static_argnums=2)(state, test, weka_arithmetic))


def test_agrees_with_the_definition_in_scipy(either_method):
    data, test = shifted_problem(12)
    totals = np.zeros((len(test), 2))
    for column, values in zip(data.x.T.astype(float), test.T):
        step = np.diff(np.unique(column)).mean() if np.ptp(column) else 0.01
        for label in (0, 1):
            rounded = np.rint(column[data.labels == label] / step) * step
            deviation = max(rounded.std(), step / 6)
            z = -abs(np.rint(values / step) * step - rounded.mean()) / deviation
            mass = special.ndtr(z + step / 2 / deviation) - special.ndtr(z - step / 2 / deviation)
            totals[:, label] += np.log(np.maximum(mass, 1e-75))
    np.testing.assert_allclose(ours(data, test, False), special.log_softmax(totals, axis=1), atol=0.02, rtol=1e-3)


@pytest.mark.skipif(not weka.available(), reason="needs Java and Weka")
def test_agrees_with_weka_only_with_its_arithmetic(either_method):
    data, test = shifted_problem(2000)
    theirs = weka.predict("nb", data.x, data.labels, test)
    assert (ours(data, test, True).argmax(axis=1) == theirs).mean() >= 0.99
    assert (ours(data, test, False).argmax(axis=1) == theirs).mean() < 0.99


def test_all_features_at_once_lose_the_classes_that_wekas_order_loses(monkeypatch):
    data, found = blobs((60,) * 5, 900, spread=0.3), []
    test = np.random.default_rng(0).standard_t(1.2, (200, 900)).astype("f")
    for method in (0, 1):
        monkeypatch.setattr(naive_bayes, "dense_or_stepwise", lambda *methods, method=method: methods[method]())
        found.append(ours(data, test, True))
    dense, stepwise = map(np.isinf, found)
    assert 0.1 < stepwise.mean() < 0.8 and (dense == stepwise).mean() > 0.995
    np.testing.assert_allclose(found[0][~dense & ~stepwise], found[1][~dense & ~stepwise], atol=0.05)
