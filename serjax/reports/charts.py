"""What each study's figures show, as plain data."""

from collections import Counter
from typing import Any

import numpy as np

from serjax.core.metrics import mean_recall, recalls
from serjax.reports.cross_corpus_tables import caveat, distinct
from serjax.reports.drawing import Chart
from serjax.studies.intervals import speaker_counts
from serjax.studies.results import Keys, Results


def charts(results: Results) -> list[Chart]:
    found = _cross_corpus(results) if results.study == "cross-corpus" else _within_corpus(results)
    return [chart._replace(synthetic=results.run["synthetic"]) for chart in found]


def _within_corpus(results: Results) -> list[Chart]:
    shown: dict[str, list[Keys]] = {keys[0]: [keys] for keys in results.cells}
    if results.study == "ensemble":
        shown = {
            "baseline, basic": [("baseline", "", "basic")],
            "ensemble-avg, basic": [("ensemble-avg", "random", "basic")],
            "ensemble-avg, CSHE": [("ensemble-avg", "random", "cshe")],
        }
    first = next(iter(results.cells.values()))
    tested = Counter(np.array(results.classes)[first.truth].tolist())
    counts = {"tested": [tested[name] for name in results.classes]}
    everything = [results.run["corpora"][0]["class_counts"].get(name, 0) for name in results.classes]
    if sum(everything) > len(first.truth):
        counts = {"all": everything, **counts}
    found = [
        Chart(
            "class-balance", "The class balance", "bars", {"labels": results.classes, "series": counts, "unit": "clips"}
        ),
        *_errors(results, shown),
    ]
    if results.study == "ensemble":
        found += [
            Chart(
                "cshe",
                "One feature of five speakers, before and after CSHE",
                "distributions",
                results.run["cshe_example"],
            ),
            Chart(
                "members",
                "UA against the number of members averaged (band: range over seeds)",
                "curves",
                results.run["ua_by_members"],
            ),
        ]
    return found


def _errors(results: Results, shown: dict[str, list[Keys]]) -> list[Chart]:
    """Confusion and recall, for systems that are each one or more cells."""
    confusions: dict[str, np.ndarray] = {}
    by_speaker: dict[str, dict[str, float]] = {}
    for name, parts in shown.items():
        if not (cells := [results.cells[keys] for keys in parts if keys in results.cells]):
            continue
        matrices = [cell.confusions.sum(axis=0) for cell in cells]
        confusions[name] = 100 * np.mean([m / np.maximum(m.sum(axis=1, keepdims=True), 1) for m in matrices], axis=0)
        by_speaker[name] = {}
        for cell in cells:
            clips = results.clips.iloc[cell.rows]
            who = clips["speaker"] if len(cells) == 1 else clips["corpus"] + " " + clips["speaker"]
            names, numbers = np.unique(who.to_numpy(str), return_inverse=True)
            by_speaker[name] |= dict(zip(names.tolist(), (100 * mean_recall(*speaker_counts(numbers, cell))).tolist()))
    by_class = {name: (100 * recalls(matrix)).tolist() for name, matrix in confusions.items()}
    return [
        Chart(
            "confusion",
            "Confusion matrices, in percent of each true class",
            "confusions",
            {"labels": results.classes, "series": confusions},
        ),
        Chart(
            "recall-by-class",
            "Recall by class",
            "bars",
            {"labels": results.classes, "series": by_class, "unit": "recall (%)"},
        ),
        Chart("recall-by-speaker", "Each test speaker's mean recall over their classes", "speakers", by_speaker),
    ]


def _cross_corpus(results: Results) -> list[Chart]:
    targets, tests, learners = (distinct(results, key) for key in ("target", "test", "learner"))
    normalizations, learners = distinct(results, "normalization"), [name for name in learners if name != "all"]
    found = []
    for normalization in normalizations:
        table = results.table[results.table["normalization"] == normalization]
        points: dict[str, dict[str, list[Any]]] = {target: {} for target in targets}
        for row in table[table["test"].isin(tests) & table["learner"].isin(learners)].itertuples():
            points[row.target].setdefault(row.strategy, []).append(
                (row.ua, tests.index(row.test), learners.index(row.learner))
            )
        caption = f"Figure 1. UA on each test corpus. {caveat(normalization)}"
        name = "figure1" if normalization == normalizations[0] else f"figure1-{normalization}"
        found.append(
            Chart(
                name,
                caption,
                "strategies",
                {
                    "tests": tests,
                    "learners": learners,
                    "points": points,
                    "title": caveat(normalization),
                },
            )
        )
    counts = {
        f"{target} {sign}": [corpus[target][at] for corpus in results.run["overview"]]
        for target in targets
        for at, sign in enumerate("-+")
    }
    found.append(
        Chart("class-balance", "The class balance", "bars", {"labels": tests, "series": counts, "unit": "clips"})
    )
    last = [keys[-1] for keys in results.cells][-1]
    shown: dict[str, list[Keys]] = {
        f"{target}: {learners[0]} pool, {last}": [(target, test, learners[0], "pool", "", last) for test in tests]
        for target in targets
    }
    return found + _errors(results, shown)
