"""Classes are judged by unweighted average recall."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from serjax.core.scoring.metrics import macro_f1, mean_recall, recalls, unweighted_accuracy, weighted_accuracy
from serjax.errors import listing
from serjax.studies.layout import Chart, Table
from serjax.studies.measures.contract import Jackknife, Measure

if TYPE_CHECKING:
    from serjax.studies.results import Cell, Keys, Results


def percent(metric: Callable[..., jax.Array], *counts: np.ndarray) -> np.ndarray:
    """In double precision, so that a figure is rounded as it would be on paper."""
    with jax.enable_x64():
        return 100 * np.asarray(metric(*(np.asarray(part, float) for part in counts)))


def ua_by_seed(cell: "Cell") -> list[float]:
    return percent(unweighted_accuracy, cell.confusions).round(4).tolist()


def _speaker_counts(cell: "Cell", speakers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Hits, averaged over seeds, and clips, for each speaker number and class."""
    classes = cell.scores.shape[-1]
    slots = speakers * classes + cell.truth
    hits = np.bincount(slots, (cell.predicted == cell.truth).mean(axis=0), count * classes)
    return hits.reshape(count, classes), np.bincount(slots, minlength=count * classes).reshape(count, classes)


class Recall(Measure):
    columns, headings = ("ua", "wa", "macro_f1"), ("UA", "WA", "macro F1")
    digits, bounds, axis = 1, (0, 100), "UA (%)"
    meaning = "unweighted average recall (UA) in percent"
    # A chance likeness between two folds raises the figure twice, once in each direction. That adds the share of a
    # hit's variance that is linear in the scores, at most 2 / pi for Gaussian ones.
    shared_training = 1 + 2 / np.pi

    def figures(self, cell: "Cell") -> np.ndarray:
        return np.array([percent(one, cell.confusions) for one in (unweighted_accuracy, weighted_accuracy, macro_f1)])

    def jackknife(self, cell: "Cell", speakers: np.ndarray, count: int) -> Jackknife:
        hits, counts = _speaker_counts(cell, speakers, count)
        hits, totals = (part[:, counts.any(axis=0)] for part in (hits, counts))
        recall, clips = hits.sum(axis=0) / totals.sum(axis=0), totals.sum(axis=0)
        # Leaving a speaker out moves each recall by this. The factor makes it unbiased for a class of few speakers.
        influence = (hits - recall * totals) / np.sqrt(clips * np.maximum(clips - totals, 1))
        return Jackknife(100 * recall.mean(), 100 * influence.mean(axis=1), counts)

    def chance(self, outputs: int) -> float:
        return 100 / outputs

    def too_few(self, classes: Sequence[str], speakers: Mapping[int, int], needed: int) -> str:
        return f"each class needs {needed}, but {listing(f'{classes[at]} has {n}' for at, n in speakers.items())}"

    def are_alike(self, first: "Cell", second: "Cell") -> bool:
        return set(first.truth) == set(second.truth)

    def truth_columns(self, classes: Sequence[str], cells: Sequence["Cell"]) -> dict[str, Any]:
        truth = np.concatenate([np.tile(cell.truth, len(cell.scores)) for cell in cells])
        labels = np.concatenate([cell.predicted.ravel() for cell in cells])
        return {
            name: pd.Categorical.from_codes(codes, classes) for name, codes in (("truth", truth), ("label", labels))
        }

    def score_columns(self, classes: Sequence[str]) -> list[str]:
        return [f"score_{name}" for name in classes]

    def read_truth(self, column: pd.Series, classes: Sequence[str]) -> np.ndarray:
        if ((truth := column.cat.set_categories(classes).cat.codes.to_numpy(int)) < 0).any():
            raise ValueError("a truth is not one of the classes")
        return truth

    def detail_tables(self, results: "Results", cells: Mapping[str, "Cell"]) -> list[Table]:
        by_class = np.transpose([percent(recalls, cell.confusions.sum(axis=0)) for cell in cells.values()])
        rows = [[name, *map(self.text, row)] for name, row in zip(results.classes, by_class) if not np.isnan(row[0])]
        return [Table("recalls", "Recall by class, in percent", ["class", *cells], rows)]

    def balance_charts(self, results: "Results", shown: Mapping[str, list["Keys"]]) -> list[Chart]:
        """The classes of each corpus that is shown or, with one, of all its clips and of those tested."""
        cells = [results.cells[keys] for parts in shown.values() for keys in parts if keys in results.cells]
        counts = {
            results.clips["corpus"].iat[cell.rows[0]]: np.bincount(cell.truth, minlength=len(results.classes)).tolist()
            for cell in cells
        }
        if len(counts) == 1:
            (tested,) = counts.values()
            everything = [results.run["corpora"][0]["class_counts"].get(name, 0) for name in results.classes]
            counts = {"all": everything, "tested": tested} if sum(everything) > sum(tested) else {"tested": tested}
        bars = {"labels": results.classes, "series": counts, "unit": "clips"}
        return [Chart("class-balance", "The class balance", "bars", bars)]

    def error_charts(self, results: "Results", shown: Mapping[str, list["Keys"]]) -> list[Chart]:
        """Confusion and recall. The first system sorts the speakers."""
        confusions: dict[str, np.ndarray] = {}
        by_speaker: dict[str, dict[str, float]] = {}
        for name, parts in shown.items():
            if cells := [results.cells[keys] for keys in parts if keys in results.cells]:
                counts = [cell.confusions.sum(axis=0) for cell in cells]
                confusions[name] = 100 * np.mean([m / m.sum(axis=1, keepdims=True).clip(1) for m in counts], axis=0)
                by_speaker[name] = {who: ua for cell in cells for who, ua in _by_speaker(results, cell).items()}
        by_class = {name: percent(recalls, matrix).tolist() for name, matrix in confusions.items()}
        matrices = {"labels": results.classes, "series": confusions}
        bars = {"labels": results.classes, "series": by_class, "unit": "recall (%)"}
        return [
            Chart("confusion", "Confusion matrices, in percent of each true class", "confusions", matrices),
            Chart("recall-by-class", "Recall by class", "bars", bars),
            Chart("recall-by-speaker", "Each test speaker's mean recall over their classes", "speakers", by_speaker),
        ]


def _by_speaker(results: "Results", cell: "Cell") -> dict[str, float]:
    clips = results.clips.iloc[cell.rows]
    who = clips["speaker"] if results.clips["corpus"].nunique() == 1 else clips["corpus"] + " " + clips["speaker"]
    names, numbers = np.unique(who.to_numpy(str), return_inverse=True)
    return dict(zip(names.tolist(), percent(mean_recall, *_speaker_counts(cell, numbers, len(names))).tolist()))
