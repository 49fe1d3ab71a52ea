"""The cross-corpus protocol on scikit-learn, with one Gram matrix a training set, or on Weka. Both use all cores.

Usage: python cross_corpus.py DATA.npz sklearn|weka, where the file holds x, each clip's corpus, and two rows of labels.
"""

import itertools
import sys

import numpy as np
import weka
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

LEARNERS = ("svm", "rf", "nb")


def by_sklearn(x: np.ndarray, labels: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    """The probability or vote for the positive class, by target and learner."""
    low, span = x.min(axis=0), np.maximum(np.ptp(x, axis=0), 1e-30)
    scaled = (x - low) / span
    gram = (scaled @ scaled.T).astype(float)

    def fit(y: np.ndarray, learner: str) -> np.ndarray:
        weights = (np.bincount(y).max() / np.bincount(y))[y]
        if learner == "svm":
            svm = SVC(C=0.05, kernel="precomputed").fit(gram, y, sample_weight=weights)
            plane = svm.dual_coef_[0].astype("f") @ scaled[svm.support_]
            return 1.0 * ((test - low) / span @ plane + svm.intercept_ > 0)
        if learner == "rf":
            forest = RandomForestClassifier(
                10, criterion="entropy", max_features=int(np.log2(x.shape[1])) + 1, random_state=0
            )
            return forest.fit(x, y, sample_weight=weights).predict_proba(test)[:, 1]
        return 1.0 * GaussianNB(priors=[0.5, 0.5]).fit(x, y).predict(test)

    return Parallel(-1, prefer="threads")(delayed(fit)(y, learner) for y in labels for learner in LEARNERS)


def by_weka(x: np.ndarray, labels: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    return Parallel(-1, prefer="threads")(
        delayed(weka.predict)(learner, x, y, test) for y in labels for learner in LEARNERS
    )


def study(x: np.ndarray, corpus: np.ndarray, labels: np.ndarray, library: str) -> None:
    names, scores = frozenset(corpus.tolist()), {}
    for training in {*(frozenset([name]) for name in names), *(names - {name} for name in names)}:
        inside, scores[training] = np.isin(corpus, list(training)), np.zeros((2, 3, len(x)))
        found = (by_weka if library == "weka" else by_sklearn)(x[inside], labels[:, inside], x[~inside])
        scores[training][..., ~inside] = np.reshape(found, (2, 3, -1))
    for target, (at, learner), strategy in itertools.product(range(2), enumerate(LEARNERS), ("pool", "vote")):
        uas = []
        for test in names:
            voters = [names - {test}] if strategy == "pool" else [frozenset([name]) for name in names - {test}]
            share = np.mean([scores[voter][target, at, corpus == test] for voter in voters], axis=0)
            uas.append(balanced_accuracy_score(labels[target, corpus == test], share > 0.5))
        print(f"{('arousal', 'valence')[target]} {learner} {strategy} {100 * np.mean(uas):.1f}")


if __name__ == "__main__":
    data = np.load(sys.argv[1])
    study(data["x"], data["corpus"], data["labels"], sys.argv[2])
