import jax
import numpy as np
import pytest
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight

import serjax


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["host", "traced"])
def test_metrics_agree_with_scikit_learn_when_classes_are_missing(wrap):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        truth, predicted, mask = rng.integers(3, size=50), rng.integers(4, size=50), rng.random(50) < 0.8
        confusion = wrap(lambda *arrays: serjax.confusion_matrix(*arrays[:2], 5, arrays[2]))(truth, predicted, mask)
        pair = truth[mask], predicted[mask]
        np.testing.assert_array_equal(confusion, metrics.confusion_matrix(*pair, labels=range(5)))
        assert serjax.unweighted_accuracy(confusion) == pytest.approx(metrics.balanced_accuracy_score(*pair))
        assert serjax.weighted_accuracy(confusion) == pytest.approx(metrics.accuracy_score(*pair))
        assert serjax.macro_f1(confusion) == pytest.approx(metrics.f1_score(*pair, average="macro"))


def test_inverse_frequency_weights_agree_with_scikit_learn():
    expected = compute_class_weight("balanced", classes=np.arange(3), y=np.repeat(np.arange(3), [50, 7, 3]))
    np.testing.assert_allclose(serjax.inverse_frequency_weights(np.array([50, 7, 3, 0])), [*expected, 0])


def test_bootstrap_spread_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    totals = rng.integers(1, 20, (25, 3)).astype(float)
    hits = rng.binomial(totals.astype(int), rng.beta(4, 3, (25, 1))).astype(float)
    plain = [(hits[pick].sum(0) / totals[pick].sum(0)).mean() for pick in rng.integers(25, size=(8000, 25))]
    found = serjax.bootstrap_ua(jax.random.key(0), np.stack([hits, hits]), totals, 8000)
    assert (found.mean(), found.std()) == pytest.approx((np.mean(plain), np.std(plain)), abs=0.002)
    np.testing.assert_allclose(found[:, 0], found[:, 1], atol=1e-6)
