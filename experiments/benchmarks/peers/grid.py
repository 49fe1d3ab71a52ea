"""A grid by scikit-learn: a tuned RBF SVM, a linear SVM and a balanced ensemble, per clip and per speaker.

Usage: python grid.py NAME.npz...
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from ensemble import Parallel, delayed, equalise, network, subsets
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC


def one_fold(path: str, mode: str, fold: int) -> dict[str, np.ndarray]:
    """The two SVMs get their kernels from matrix products, which is their fastest way on wide features."""
    x, labels, speakers, folds = (np.load(path)[name] for name in ("x", "labels", "speakers", "folds"))
    train = folds != fold
    x = equalise(x, speakers, train) if mode == "per-speaker" else x
    z, unit, y = StandardScaler().fit(x[train]).transform(x), MinMaxScaler().fit(x[train]).transform(x), labels[train]
    lengths = (z**2).sum(axis=1)
    rbf, linear = np.exp((2 * z @ z[train].T - lengths[:, None] - lengths[train]) / z.shape[1]), unit @ unit[train].T
    svm = SVC(C=0.05, kernel="precomputed", class_weight="balanced")
    search = GridSearchCV(svm, {"C": [0.3, 1, 3]}, scoring="balanced_accuracy", cv=GroupKFold(3))
    members = [network(z[train][rows], y[rows], 0) for rows in subsets(z[train], y, "random", 0)[:8]]
    return {
        "recognizer": search.fit(rbf[train], y, groups=speakers[train]).predict(rbf[~train]),
        "svm": svm.fit(linear[train], y).predict(linear[~train]),
        "ensemble": np.mean([member.predict_proba(z[~train]) for member in members], axis=0).argmax(axis=1),
    }


if __name__ == "__main__":
    cells = list(itertools.product(sys.argv[1:], ("per-clip", "per-speaker")))
    found = iter(Parallel(-1)(delayed(one_fold)(*cell, fold) for cell in cells for fold in range(5)))
    for path, mode in cells:
        data, folds = np.load(path), [next(found) for _ in range(5)]
        truth = data["labels"][np.argsort(data["folds"], kind="stable")]
        for learner in folds[0]:
            ua = balanced_accuracy_score(truth, np.concatenate([fold[learner] for fold in folds]))
            print(Path(path).stem, learner, mode, f"{100 * ua:.1f}")
