"""The ensemble study on scikit-learn, imbalanced-learn and SciPy: the same 30 cells, in float32, on all cores.

Usage: python ensemble.py DATA.npz SEEDS, where the file holds x, labels, speakers and each clip's test fold (or -1).
"""

import sys
import warnings

import numpy as np
from imblearn.over_sampling import SMOTE
from joblib import Parallel, delayed
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.metrics import balanced_accuracy_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight


def network(x: np.ndarray, y: np.ndarray, seed: int, weights: np.ndarray | None = None) -> MLPClassifier:
    epochs = max(30, -(-360 // -(-len(x) // 100)))
    model = MLPClassifier(
        (30,), "logistic", batch_size=min(100, len(x)), max_iter=epochs, n_iter_no_change=epochs, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(x, y, sample_weight=weights)


def equalise(x: np.ndarray, speakers: np.ndarray, train: np.ndarray) -> np.ndarray:
    reference, result = np.sort(x[train], axis=0), np.empty_like(x)
    for speaker in np.unique(speakers):
        rows = np.flatnonzero(speakers == speaker)
        position = (rankdata(x[rows], axis=0) - 0.5) / len(rows) * (len(reference) - 1)
        below = position.astype(int)
        low, high = np.take_along_axis(reference, below, 0), np.take_along_axis(reference, below + 1, 0)
        result[rows] = low + (position - below) * (high - low)
    return result


def subsets(x: np.ndarray, y: np.ndarray, grouping: str, seed: int) -> list[np.ndarray]:
    rng, counts = np.random.default_rng(seed), np.bincount(y)
    size = max(counts.min(), int(np.ceil(np.median(counts) / 4)))
    members, majority = int(np.clip(counts.max() // size, 8, 32)), np.flatnonzero(y == counts.argmax())
    if grouping == "random":
        groups = [np.empty(0, int)] * members
    else:
        clusters = KMeans(members, n_init=1, random_state=seed).fit_predict(x[majority])
        groups = [rng.permutation(majority[clusters == member])[:size] for member in range(members)]
    if grouping != "k-means":
        spare = rng.permutation(np.setdiff1d(majority, np.concatenate(groups)))
        for member, own in enumerate(groups):
            if len(spare) < size - len(own):
                spare = np.concatenate([spare, rng.permutation(majority)])
            groups[member], spare = np.concatenate([own, spare[: size - len(own)]]), spare[size - len(own) :]
    others = [np.flatnonzero(y == label) for label in range(len(counts)) if label != counts.argmax()]
    return [np.concatenate([own, *(np.resize(rng.permutation(rows), size) for rows in others)]) for own in groups]


def one_seed(x: np.ndarray, y: np.ndarray, test: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    weights, one_subset = compute_sample_weight("balanced", y), subsets(x, y, "random", seed)[0]
    answers = {
        "baseline": network(x, y, seed).predict(test),
        "smote": network(*SMOTE(random_state=seed).fit_resample(x, y), seed).predict(test),
        "sub-sample": network(x[one_subset], y[one_subset], seed).predict(test),
        "weighted": network(x, y, seed, weights).predict(test),
    }
    for grouping in ("random", "k-means", "k-means-b"):
        members = [network(x[rows], y[rows], 100 * seed + at) for at, rows in enumerate(subsets(x, y, grouping, seed))]
        outputs = np.array([member.predict_proba(test) for member in members])
        fused = {"max": outputs.max(axis=0), "avg": outputs.mean(axis=0), "log": np.log(outputs).mean(axis=0)}
        answers |= {f"ensemble-{rule} {grouping}": scores.argmax(axis=1) for rule, scores in fused.items()}
        if grouping == "random":
            learned = np.hstack([member.predict_proba(x) for member in members])
            svm = SVC(kernel="linear", class_weight="balanced").fit(learned, y)
            answers["stack-svm random"] = svm.predict(np.hstack(outputs))
            answers["stack-mlp random"] = network(learned, y, seed, weights).predict(np.hstack(outputs))
    return answers


def study(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, folds: np.ndarray, seeds: int) -> None:
    tests = [folds == fold for fold in np.unique(folds[folds >= 0])]

    def jobs():  # noqa: ANN202
        for name in ("basic", "cshe"):
            for test in tests:
                view = x if name == "basic" else equalise(x, speakers, ~test)
                view = StandardScaler().fit(view[~test]).transform(view)
                yield from (delayed(one_seed)(view[~test], y[~test], view[test], seed) for seed in range(seeds))

    found = np.reshape(Parallel(-1)(jobs()), (2, len(tests), seeds))
    truth = np.concatenate([y[test] for test in tests])
    for name, by_fold in zip(("basic", "cshe"), found):
        for system in by_fold[0, 0]:
            uas = [balanced_accuracy_score(truth, np.concatenate([f[system] for f in seed])) for seed in by_fold.T]
            print(f"{system} {name} {100 * np.mean(uas):.1f}")


if __name__ == "__main__":
    data = np.load(sys.argv[1])
    study(data["x"], data["labels"], data["speakers"], data["folds"], int(sys.argv[2]))
