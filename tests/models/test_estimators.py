import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from serjax import (
    BalancedEnsembleClassifier,
    CSHETransformer,
    RatingRegressor,
    StackedEnsembleClassifier,
    cshe,
    fit_cshe,
)
from tests.toys import toy_dataset


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        BalancedEnsembleClassifier,
        pytest.param(StackedEnsembleClassifier, marks=pytest.mark.slow),
        RatingRegressor,
        CSHETransformer,
    ],
)
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator(), on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
    assert len(results) > 40


@pytest.mark.slow
def test_a_grid_search_routes_speakers_through_a_pipeline():
    dataset = toy_dataset()
    x, labels, speakers = dataset.x, dataset.corpus.labels, dataset.corpus.speakers
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(CSHETransformer(), StackedEnsembleClassifier(folds=2, hidden=8, min_steps=100))
        search = GridSearchCV(
            pipeline, {"stackedensembleclassifier__learning_rate": [0.0, 0.01]}, cv=GroupKFold(2), error_score="raise"
        )
        search.fit(x, labels, groups=speakers, speakers=speakers)
        assert search.best_params_ == {"stackedensembleclassifier__learning_rate": 0.01}
        assert search.best_score_ > 0.75
        with pytest.raises(ValueError, match="transform needs them too"):
            search.predict(x)
        with pytest.raises(UserWarning, match="leave scoring unset"):
            sklearn.clone(search).set_params(scoring="balanced_accuracy", error_score=np.nan).fit(
                x, labels, groups=speakers, speakers=speakers
            )
    numbers = np.unique(speakers, return_inverse=True)[1]
    np.testing.assert_array_equal(search.best_estimator_[0].transform(x, speakers), cshe(x, numbers, fit_cshe(x)))


@pytest.mark.parametrize(("rate", "message"), [(np.nan, "learning_rate is nan"), (1e4, "diverged")])
def test_a_learning_rate_that_cannot_work_is_refused(rate, message):
    dataset = toy_dataset()
    with pytest.raises(ValueError, match=message):
        BalancedEnsembleClassifier(learning_rate=rate).fit(dataset.x, dataset.corpus.labels)
