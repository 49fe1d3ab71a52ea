"""Learners that scikit-learn fits on the host."""

from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from serjax.core.data import Data
from serjax.core.weights import upsampling_weights
from serjax.learners.contract import Learner, static


def _generator(key: PRNGKeyArray) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


class RandomForest(Learner):
    """Weka's random forest: unpruned trees on information gain, trying `int(log2(features)) + 1` features a split.

    Each tree's bootstrap sample has as many draws as there are clips, and every class is equally likely in each.
    """

    traceable: ClassVar[bool] = False
    log_probabilities: ClassVar[bool] = True

    trees: int = static(10)

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Any, dict[str, Any]]:
        from sklearn.tree import DecisionTreeClassifier

        rng, rows, labels = _generator(key), np.flatnonzero(data.mask), np.asarray(data.labels)
        weights = upsampling_weights(np.asarray(data.counts))[labels[rows]]
        # Trees skip rows without weight, so the shared matrix is used as it is, with no copy of the training rows.
        x, tried = np.asarray(data.x, np.float32), int(np.log2(data.x.shape[1])) + 1
        labels = np.where(data.mask, labels, labels[rows[0]])
        forest = []
        for _ in range(self.trees):
            times = np.zeros(len(x))
            times[rows] = rng.multinomial(len(rows), weights / weights.sum())
            tree = DecisionTreeClassifier(criterion="entropy", max_features=tried, random_state=rng.integers(2**31))
            forest.append(tree.fit(x, labels, sample_weight=times, check_input=False))
        return (forest, data.classes), {}

    def predict(self, state: Any, x: Any) -> np.ndarray:
        forest, classes = state
        x, shares = np.asarray(x, np.float32), np.zeros((len(x), classes), np.float32)
        # The first tree counts a little more, so that an even split does not always go to the first class.
        for tree, weight in zip(forest, [1.001, *[1] * (len(forest) - 1)]):
            shares[:, tree.classes_] += weight * tree.predict_proba(x, check_input=False)
        with np.errstate(divide="ignore"):
            return np.log(shares / shares.sum(axis=1, keepdims=True))


class SklearnLearner(Learner):
    """Any scikit-learn classifier. It is cloned and seeded for each fit, and is not balanced unless it says so."""

    traceable: ClassVar[bool] = False

    estimator: Any = static(None)

    @property
    def log_probabilities(self) -> bool:  # type: ignore[override]
        return hasattr(self.estimator, "predict_proba")

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Any, dict[str, Any]]:
        from sklearn.base import clone

        model, mask = clone(self.estimator), np.asarray(data.mask)
        seed = int(_generator(key).integers(2**31))
        model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
        return (model.fit(np.asarray(data.x)[mask], np.asarray(data.labels)[mask]), data.classes), {}

    def predict(self, state: Any, x: Any) -> np.ndarray:
        model, classes = state
        if not self.log_probabilities:
            return np.eye(classes, dtype=np.float32)[model.predict(np.asarray(x))]
        scores = np.full((len(x), classes), -np.inf, np.float32)
        with np.errstate(divide="ignore"):
            scores[:, model.classes_] = np.log(model.predict_proba(np.asarray(x)))
        return scores
