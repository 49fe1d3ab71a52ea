"""The checks that every learner must pass."""

import jax
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import serjax
from serjax import MLP, Ensemble, LinearSVM, Stacked
from tests.toys import blobs

SHORT = serjax.Training(hidden=8, epochs=1, min_steps=100, learning_rate=0.02)
LEARNERS = {
    "mlp": MLP(SHORT, weighted=True, subsampled=True),
    "smote": serjax.SmoteMLP(SHORT),
    "ensemble": serjax.Standardized(Ensemble(SHORT, 3, "k-means-b")),
    "stacked": Stacked(LinearSVM(), Ensemble(SHORT, 3), folds=2),
    "svm": LinearSVM(0.5, unit_range=True, upsample=True),
    "nb": serjax.NaiveBayes(),
    "ridge": serjax.KernelRidge(),
    "ransac": serjax.Ransac(LinearSVM()),
    "forest": serjax.RandomForest(),
    "ransac-forest": serjax.Ransac(serjax.RandomForest()),
    "sklearn": serjax.SklearnLearner(LogisticRegression()),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_learner(name):
    data, test = blobs((90, 0, 40, 30)), blobs((30, 0, 30, 30), seed=1)
    data = data._replace(mask=np.arange(160) % 4 > 0)
    learner = LEARNERS[name].plan(data)

    def scores(learner, data, x):
        return learner.predict(learner.fit(jax.random.key(0), data)[0], x)

    scores = jax.jit(scores) if learner.traceable else scores
    found = np.asarray(scores(learner, data, test.x))
    assert found.shape == (90, 4), "an absent class keeps its column"
    assert (found.argmax(axis=1) == test.labels).mean() > 0.85
    assert 1 not in found.argmax(axis=1)
    if learner.log_probabilities:
        np.testing.assert_allclose(np.exp(found).sum(axis=1), 1, atol=1e-5)

    hidden = ~data.mask[:, None]
    spoiled = serjax.Data(
        np.where(hidden, np.float32(np.nan), data.x),
        np.where(hidden, np.float32([0, 1, 0, 0]), data.targets),
        data.mask,
        np.where(data.mask, data.speakers, 99),
    )
    np.testing.assert_array_equal(
        scores(LEARNERS[name].plan(spoiled), spoiled, test.x), found, "masked rows change nothing"
    )
    among_others = scores(learner, data, np.vstack([test.x[:1], 3 * test.x[1:]]))
    np.testing.assert_array_equal(among_others[0], found[0], "a clip's scores do not depend on the others")
