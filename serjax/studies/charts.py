"""The charts that any study can show."""

from collections.abc import Mapping

import numpy as np

from serjax.core.scoring.metrics import mean_recall, recalls
from serjax.studies.intervals import speaker_counts
from serjax.studies.layout import Chart
from serjax.studies.results import Keys, Results, percent


def class_balance(results: Results) -> Chart:
    tested = np.bincount(next(iter(results.cells.values())).truth, minlength=len(results.classes)).tolist()
    everything = [results.run["corpora"][0]["class_counts"].get(name, 0) for name in results.classes]
    counts = {"all": everything, "tested": tested} if sum(everything) > sum(tested) else {"tested": tested}
    return Chart(
        "class-balance", "The class balance", "bars", {"labels": results.classes, "series": counts, "unit": "clips"}
    )


def error_charts(results: Results, shown: Mapping[str, list[Keys]]) -> list[Chart]:
    """Confusion and recall, for systems of one or more cells each. The first, the default, sorts the speakers."""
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
            who = (
                clips["speaker"] if results.clips["corpus"].nunique() == 1 else clips["corpus"] + " " + clips["speaker"]
            )
            names, numbers = np.unique(who.to_numpy(str), return_inverse=True)
            by_speaker[name] |= dict(zip(names.tolist(), percent(mean_recall, *speaker_counts(numbers, cell)).tolist()))
    by_class = {name: percent(recalls, matrix).tolist() for name, matrix in confusions.items()}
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
