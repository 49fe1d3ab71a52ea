"""scikit-learn's RBF SVM with C chosen on inner speaker folds, in both modes, on all cores.

Usage: python recognizer.py DATA.npz, where the file holds x, labels, speakers and each clip's fold.
"""

import sys

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

if __name__ == "__main__":
    x, labels, speakers, folds = (np.load(sys.argv[1])[name] for name in ("x", "labels", "speakers", "folds"))
    within = x.copy()
    for speaker in np.unique(speakers):
        within[speakers == speaker] = StandardScaler().fit_transform(x[speakers == speaker])
    pipeline = make_pipeline(StandardScaler(), SVC(class_weight="balanced", cache_size=1000))
    search = GridSearchCV(pipeline, {"svc__C": [0.3, 1, 3]}, scoring="balanced_accuracy", cv=GroupKFold(3))
    for mode, view in (("per-clip", x), ("per-speaker", within)):
        answers = cross_val_predict(
            search, view, labels, cv=PredefinedSplit(folds), params={"groups": speakers}, n_jobs=-1
        )
        print(f"{mode} {100 * balanced_accuracy_score(labels, answers):.1f}", flush=True)
