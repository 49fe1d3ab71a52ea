"""The balanced ensemble, the stacked ensemble, the regressors and CSHE as scikit-learn estimators."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, RegressorMixin, TransformerMixin
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from serjax.core.data import Data
from serjax.core.models.mlp import Training
from serjax.core.normalization.equalisation import cshe, fit_cshe
from serjax.core.scoring.agreement import ccc
from serjax.core.scoring.fusion import FUSIONS
from serjax.engine.jobs import Job, Task
from serjax.engine.runner import run
from serjax.engine.scoring import Scorer
from serjax.learners.contract import Learner
from serjax.learners.linear import LinearSVM
from serjax.learners.networks import MLP, Ensemble, Stacked
from serjax.learners.pipeline import Standardized
from serjax.learners.rated import Ratings
from serjax.models.recipe import pipelines

# Inputs are padded to a few shapes, so that the folds of a search share one compiled program.
_CLIPS_A_BLOCK, _FEWEST_COLUMNS = 512, 16


def _padded(x: np.ndarray, columns: int = 0) -> np.ndarray:
    return np.pad(x, [(0, -len(x) % _CLIPS_A_BLOCK), (0, max(0, columns - x.shape[-1]))][: x.ndim])


def _task(x: np.ndarray, targets: np.ndarray, speakers: np.ndarray) -> Task:
    data = Data(_padded(x, _FEWEST_COLUMNS), _padded(targets), _padded(np.ones(len(x), bool)), _padded(speakers))
    return Task(data, np.arange(1))


def _seed(random_state: Any) -> int:
    return check_random_state(random_state).randint(2**31 - 1)


def _scores(learner: Any, state: Any, x: np.ndarray) -> np.ndarray:
    return Scorer(learner, state)(np.pad(x, ((0, 0), (0, max(0, _FEWEST_COLUMNS - x.shape[1]))))).astype(float)


def _numbered(speakers: Any, x: np.ndarray) -> np.ndarray:
    check_consistent_length(x, speakers)
    return np.unique(np.asarray(speakers).astype(str), return_inverse=True)[1].ravel()


def _choice(name: str, value: str, choices: dict[str, Any]) -> Any:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, but it must be one of {', '.join(choices)}")
    return choices[value]


class _EnsembleEstimator(ClassifierMixin, BaseEstimator):
    def _ensemble(self) -> Ensemble:
        training = Training(self.hidden, 100, self.epochs, self.min_steps, self.learning_rate, self.weight_decay)
        return Ensemble(training, self.members, self.grouping)

    def _fit_learner(self, learner: Learner, X: Any, y: Any, speakers: Any = None) -> Any:
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("at least two classes are needed, but y has one class")
        groups = 0 * labels if speakers is None else _numbered(speakers, X)
        targets = np.eye(len(self.classes_), dtype=np.float32)[labels]
        (fit,) = run([Job(Standardized(learner), _task(X, targets, groups), _seed(self.random_state))])
        self.learner_, self.state_ = fit.learner, fit.state
        self.subsets_ = next(found for name, found in fit.info.items() if name.endswith("subsets"))[:, : len(X)]
        return self

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "state_")
        return _scores(self.learner_, self.state_, validate_data(self, X, dtype=np.float32, reset=False))

    def _probabilities(self, X: Any) -> np.ndarray:
        probabilities = np.exp(self._scores(X))
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """UA rather than accuracy, so that a search does not undo the balancing."""
        return float(balanced_accuracy_score(y, self.predict(X), sample_weight=sample_weight))


class BalancedEnsembleClassifier(_EnsembleEstimator):
    """`Ensemble` behind a z-score. After `fit`, `subsets_` says how often each member saw each row.

    `fusion` is `avg`, `max` or `log`. The other parameters are those of `Ensemble` and `Training`.
    """

    def __init__(
        self,
        members: int | None = None,
        grouping: str = "random",
        fusion: str = "avg",
        hidden: int = 30,
        epochs: int = 30,
        min_steps: int = 360,
        learning_rate: float = 1e-3,
        weight_decay: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.members, self.grouping, self.hidden, self.epochs = members, grouping, hidden, epochs
        self.min_steps, self.learning_rate, self.weight_decay = min_steps, learning_rate, weight_decay
        self.fusion, self.random_state = fusion, random_state

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit_learner(self._ensemble().replace(fusion=_choice("fusion", self.fusion, FUSIONS)), X, y)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities for equally likely classes. `shift_prior` moves them to another prior."""
        return self._probabilities(X)


class StackedEnsembleClassifier(_EnsembleEstimator):
    """`Stacked` behind a z-score. `stacker` is `svm` or `mlp`. With `folds`, `fit` needs `speakers`."""

    __metadata_request__fit: ClassVar = {"speakers": True}

    def __init__(
        self,
        stacker: str = "svm",
        folds: int = 0,
        members: int | None = None,
        grouping: str = "random",
        hidden: int = 30,
        epochs: int = 30,
        min_steps: int = 360,
        learning_rate: float = 1e-3,
        weight_decay: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.members, self.grouping, self.hidden, self.epochs = members, grouping, hidden, epochs
        self.min_steps, self.learning_rate, self.weight_decay = min_steps, learning_rate, weight_decay
        self.stacker, self.folds, self.random_state = stacker, folds, random_state

    def fit(self, X: Any, y: Any, speakers: Any = None) -> Self:
        if self.folds and speakers is None:
            raise ValueError("out-of-fold stacking splits by speaker, so fit needs speakers")
        ensemble = self._ensemble()
        stacker = _choice("stacker", self.stacker, {"svm": LinearSVM(), "mlp": MLP(ensemble.training, weighted=True)})
        return self._fit_learner(Stacked(stacker, ensemble, self.folds), X, y, speakers)

    @available_if(lambda self: self.stacker == "mlp")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._probabilities(X)

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


class RatingRegressor(RegressorMixin, BaseEstimator):
    """The recogniser, `ridge`, `mlp` or `ensemble` as a regressor, or any `Learner`. `score` is the mean CCC.

    `y` may have several columns. `fit` asks for `speakers`, by which it tunes and stretches its answers. Without them
    every row counts as another speaker's, which stretches the answers too little for new speakers.
    """

    __metadata_request__fit: ClassVar = {"speakers": True}

    def __init__(self, learner: str | Learner = "recognizer", random_state: Any = 0) -> None:
        self.learner, self.random_state = learner, random_state

    def fit(self, X: Any, y: Any, speakers: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, multi_output=True, y_numeric=True)
        self.is_flat_, targets = y.ndim == 1, np.asarray(y, np.float32).reshape(len(X), -1)
        groups = np.arange(len(X)) if speakers is None else _numbered(speakers, X)
        self.varies_, self.constants_ = np.ptp(targets, axis=0) > 0, targets[0].astype(float)
        if self.varies_.any():
            pipeline = pipelines(self.learner, (), Ratings(["y"]))["per-clip"]
            (fit,) = run([Job(pipeline, _task(X, targets[:, self.varies_], groups), _seed(self.random_state))])
            self.head_ = fit.learner, fit.state
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "varies_")
        X = validate_data(self, X, dtype=np.float32, reset=False)
        answers = np.tile(self.constants_, (len(X), 1))
        if self.varies_.any():
            answers[:, self.varies_] = _scores(*self.head_, X)
        return answers[:, 0] if self.is_flat_ else answers

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """CCC rather than R squared, which would undo the stretching."""
        answers, weights = self.predict(X), None if sample_weight is None else np.asarray(sample_weight, float)
        return float(ccc(np.asarray(y, float).reshape(answers.shape), answers, weights=weights).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class CSHETransformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """`cshe` onto the `pooled` training rows or a `normal` distribution. `fit` and `transform` ask for `speakers`.

    If neither gets speakers there is nobody to equalise: it warns, and passes the rows on unchanged.
    """

    __metadata_request__fit: ClassVar = {"speakers": True}
    __metadata_request__transform: ClassVar = {"speakers": True}

    def __init__(self, target: str = "pooled") -> None:
        self.target = target

    def fit(self, X: Any, y: Any = None, speakers: Any = None) -> Self:
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        self.reference_ = fit_cshe(X) if _choice("target", self.target, {"pooled": True, "normal": False}) else None
        self.needs_speakers_ = speakers is not None
        return self

    def transform(self, X: Any, speakers: Any = None) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        if speakers is not None:
            return np.asarray(cshe(X, _numbered(speakers, X), self.reference_), X.dtype)
        if self.needs_speakers_:
            # A search would turn this error into a warning, score every candidate NaN and return the first.
            warnings.filterwarnings("error", "(?s)Scoring failed.*CSHETransformer was fitted with speakers")
            raise ValueError(
                "CSHETransformer was fitted with speakers, so transform needs them too. In a search, enable metadata "
                "routing and leave scoring unset, which scores UA: named scorers do not pass speakers on"
            )
        warnings.warn("CSHETransformer got no speakers, so it equalises nothing", stacklevel=2)
        return X.copy()

    def fit_transform(self, X: Any, y: Any = None, speakers: Any = None) -> np.ndarray:
        return self.fit(X, y, speakers).transform(X, speakers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
