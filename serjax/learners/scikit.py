"""A scikit-learn classifier or regressor as a learner."""

from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from serjax.core.data import Data
from serjax.learners.contract import Learner, static


class SklearnLearner(Learner):
    """Any scikit-learn classifier or regressor. It is cloned and seeded for each fit, and used as it is."""

    traceable: ClassVar[bool] = False

    estimator: Any = static(None)

    @property
    def log_probabilities(self) -> bool:  # type: ignore[override]
        return hasattr(self.estimator, "predict_proba")

    @property
    def regresses(self) -> bool:  # type: ignore[override]
        from sklearn.base import is_regressor

        return bool(is_regressor(self.estimator))

    def describe(self) -> str:
        return type(self.estimator).__name__

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Any, dict[str, Any]]:
        from sklearn.base import clone

        model, mask = clone(self.estimator), np.asarray(data.mask)
        seed = int(np.random.default_rng(np.asarray(jax.random.key_data(key))).integers(2**31))
        model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
        if self.regresses:
            by_rating = ((ratings, mask & ~np.isnan(ratings)) for ratings in np.asarray(data.targets).T)
            return [clone(model).fit(np.asarray(data.x)[rated], ratings[rated]) for ratings, rated in by_rating], {}
        return (model.fit(np.asarray(data.x)[mask], np.asarray(data.labels)[mask]), data.classes), {}

    def predict(self, state: Any, x: Any) -> np.ndarray:
        if self.regresses:
            return np.stack([model.predict(np.asarray(x)) for model in state], axis=1, dtype=np.float32)
        model, classes = state
        if not self.log_probabilities:
            return np.eye(classes, dtype=np.float32)[model.predict(np.asarray(x))]
        scores = np.full((len(x), classes), -np.inf, np.float32)
        with np.errstate(divide="ignore"):
            scores[:, model.classes_] = np.log(model.predict_proba(np.asarray(x)))
        return scores
