import audmetric
import jax
import numpy as np
import pytest
from scipy import stats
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


@pytest.mark.parametrize("seed", range(3))
def test_agreement_is_audmetrics_and_scipys_with_masks_as_gaps_and_weights_as_repeats(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal([4, -900], [1, 30], (60, 2))
    answers, mask, weights = (
        truth + rng.normal(1, [1, 50], (60, 2)),
        rng.random((60, 2)) < 0.8,
        rng.integers(4, size=60),
    )
    gapped = np.where(mask, truth, np.nan)
    for ours, theirs in [
        (serjax.ccc, audmetric.concordance_cc),
        (serjax.pearson, lambda *pair: stats.pearsonr(*pair)[0]),
        (serjax.rmse, lambda *pair: audmetric.mean_squared_error(*pair) ** 0.5),
    ]:
        repeated = [[np.repeat(v[:, at], weights * mask[:, at]) for v in (truth, answers)] for at in range(2)]
        np.testing.assert_allclose(ours(gapped, answers, mask, weights), [theirs(*own) for own in repeated], rtol=1e-4)
    loss, gradient = jax.value_and_grad(serjax.ccc_loss, 1)(gapped, answers, mask & [True, False])
    assert loss == pytest.approx(1 - audmetric.concordance_cc(gapped[:, 0], answers[:, 0], ignore_nan=True), abs=1e-5)
    assert np.isfinite(gradient).all() and not gradient[:, 1].any()
