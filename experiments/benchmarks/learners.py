"""Each learner's fit, with its plan, against its twin in scikit-learn. Each side is a process of this module."""

import itertools
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from experiments.benchmarks.measure import Table, fau_aibo_like, process

TWINS = {
    "svm": "`SVC`, on a Gram matrix",
    "nb": "`GaussianNB`",
    "ridge": "`KernelRidge`",
    "mlp": "`MLPClassifier`",
    "ensemble": "eight of those",
}
SIZES = list(itertools.product((500, 18000), (384, 6552)))
# A peer that is this much slower is not waited for.
MOST_RATIO, REPEATS = 2.5, 3


def _ours(name: str, x: np.ndarray, labels: np.ndarray) -> Callable[[], Any]:
    import serjax

    serjax.configure()
    learner = {
        "svm": serjax.LinearSVM(1.0 if x.shape[1] < 1000 else 0.05, unit_range=x.shape[1] > 1000),
        "nb": serjax.NaiveBayes(),
        "ridge": serjax.KernelRidge((1.0,), gamma=0.25, relevance=0.0, calibrated=False),
        "mlp": serjax.MLP(weighted=True),
        "ensemble": serjax.Ensemble(members=8),
    }[name]
    data = serjax.Data(x, np.eye(5, dtype="f")[labels], np.ones(len(x), bool), 0 * labels)
    return lambda: serjax.run([serjax.Job(learner, serjax.Task(data, np.arange(1)))])


def _peer(name: str, x: np.ndarray, labels: np.ndarray) -> Callable[[], Any]:
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.naive_bayes import GaussianNB
    from sklearn.preprocessing import minmax_scale
    from sklearn.svm import SVC

    from experiments.benchmarks.peers import ensemble

    weights = ensemble.compute_sample_weight("balanced", labels).astype("f")

    def svm() -> SVC:
        points, c = (x, 1.0) if x.shape[1] < 1000 else (minmax_scale(x), 0.05)
        return SVC(C=c, kernel="precomputed", class_weight="balanced").fit(points @ points.T, labels)

    def networks() -> list[Any]:
        subsets = ensemble.subsets(x, labels, "random", 0)[:8]
        return ensemble.Parallel(-1)(ensemble.delayed(ensemble.network)(x[rows], labels[rows], 0) for rows in subsets)

    ridge = KernelRidge(kernel="rbf", gamma=0.25 / x.shape[1])
    return {
        "svm": svm,
        "nb": lambda: GaussianNB().fit(x, labels),
        "ridge": lambda: ridge.fit(x, np.eye(5, dtype="f")[labels], weights),
        "mlp": lambda: ensemble.network(x, labels, 0, weights),
        "ensemble": networks,
    }[name]


def _seconds(side: str, name: str, clips: int, features: int, deadline: float = np.inf) -> float:
    """The median of the calls after the first, or the first alone of a peer that takes seconds. Infinite if stopped."""
    run = process("-m", __name__, side, name, clips, features, deadline=deadline)
    return float(run.output) if run.finished else np.inf


def learners() -> Table:
    rows: Table = [["learner", "twin", *(f"{clips:,} x {features:,}" for clips, features in SIZES)]]
    for name, twin in TWINS.items():
        rows.append([f"`{name}`", twin])
        for size in SIZES:
            ours = _seconds("ours", name, *size)
            theirs = _seconds("peer", name, *size, deadline=15 + MOST_RATIO * ours)
            ratio = f"{theirs / ours:.2g}x" if theirs < np.inf else f"over {MOST_RATIO}x"
            rows[-1].append(f"{1000 * ours:,.0f} ms, {ratio}")
        print(*rows[-1], sep=" | ", flush=True)
    return rows


def growth() -> Table:
    """The third `evaluate` of 1,000 clips of 20 speakers in 4 classes with one seed, and of ten times each."""
    import pandas as pd

    import serjax
    from serjax.corpora.corpus import FeatureMatrix

    def seconds(learner: str, clips: int = 1000, speakers: int = 20, classes: int = 4, seeds: int = 1) -> float:
        rng = np.random.default_rng(0)
        labels, who = rng.integers(classes, size=clips), np.arange(clips) * speakers // clips
        x = fau_aibo_like(clips, speakers)["x"] + rng.normal(0, 0.05, (classes, 384)).astype("f")[labels]
        table = pd.DataFrame({"file": np.arange(clips), "speaker": who, "label": [f"c{n}" for n in labels]}).astype(str)
        dataset = serjax.extract(serjax.Corpus("made", table, FeatureMatrix(x, tuple(map(str, range(384))))))
        options = {"learner": learner, "seeds": seeds, "modes": ["per-clip"], "folds": 2}
        return timeit.repeat(lambda: serjax.evaluate(dataset, **options).table, number=1, repeat=3)[2]

    larger = {"clips": 10_000, "speakers": 200, "classes": 40, "seeds": 10}
    rows: Table = [["learner", "at first", *(f"ten times the {name}" for name in larger)]]
    for learner in ("recognizer", "svm", "nb", "ensemble"):
        first = seconds(learner)
        ratios = (f"{seconds(learner, **{name: size}) / first:.1f}x" for name, size in larger.items())
        rows.append([f"`{learner}`", f"{first:.2f} s", *ratios])
    return rows


GROUPS = {"learners": learners, "growth": growth}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    side, name, clips, features = sys.argv[1:]
    problem = fau_aibo_like(int(clips), int(clips) // 50, features=int(features))
    x = (problem["x"] - problem["x"].mean(axis=0)) / problem["x"].std(axis=0)
    work, times = (_ours if side == "ours" else _peer)(name, x, problem["labels"]), []
    while len(times) <= REPEATS and not (sum(times[side == "ours" :]) > 3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(np.median(times[1:] or times))
