"""scikit-learn's RBF SVR with C chosen on inner speaker folds, on all cores, with its answers stretched.

Usage: python ratings.py DATA.npz, where the file holds x, ratings, speakers and each clip's fold.
"""

import sys

import numpy as np
from audmetric import concordance_cc
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR

if __name__ == "__main__":
    x, ratings, speakers, folds = (np.load(sys.argv[1])[name] for name in ("x", "ratings", "speakers", "folds"))
    pipeline = make_pipeline(StandardScaler(), SVR(cache_size=1000))
    search = GridSearchCV(pipeline, {"svr__C": [0.3, 1, 3]}, cv=GroupKFold(3))
    answers = cross_val_predict(
        search, x, scale(ratings), cv=PredefinedSplit(folds), params={"groups": speakers}, n_jobs=-1
    )
    # Stretching by the test answers' own deviation favours the peer.
    print(f"per-clip {concordance_cc(scale(ratings), scale(answers)):.3f}")
