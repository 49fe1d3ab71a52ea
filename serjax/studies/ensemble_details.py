"""The inside of the ensemble study: what each member saw and said, and what CSHE did to a feature."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from serjax.corpora.corpus import clip_names
from serjax.engine.jobs import Outcome
from serjax.learners.contract import Learner, Normalizer
from serjax.learners.pipeline import Pipeline
from serjax.learners.splits import Split
from serjax.studies.measures.recall import ua_by_seed
from serjax.studies.results import Cell
from serjax.studies.within_corpus import Experiment


@dataclass(frozen=True, eq=False)
class Members:
    """`ensembles` holds, for each grouping and normalisation, the outcome of each fold and seed."""

    experiment: Experiment
    seeds: list[int]
    ensembles: Mapping[tuple[str, ...], list[list[Outcome]]]

    def _each(self) -> Iterator[tuple[dict[str, Any], Split, Outcome]]:
        for (grouping, normalization), folds in self.ensembles.items():
            for split, outcomes in zip(self.experiment.splits.folds, folds):
                for seed, outcome in zip(self.seeds, outcomes):
                    keys = {"grouping": grouping, "normalization": normalization, "fold": split.name, "seed": seed}
                    yield keys, split, outcome

    def _table(self, parts: list[tuple[dict[str, Any], dict[str, np.ndarray]]]) -> pd.DataFrame:
        part_of_row = np.repeat(np.arange(len(parts)), [len(columns["file"]) for _, columns in parts])
        keys = pd.DataFrame([keys for keys, _ in parts])
        keys = keys.astype({name: "category" for name in keys if name != "seed"}).take(part_of_row)
        columns = {name: np.concatenate([columns[name] for _, columns in parts]) for name in parts[0][1]}
        columns["file"] = pd.Categorical(clip_names(self.experiment.dataset.corpus.clips))[columns["file"]]
        return keys.reset_index(drop=True).assign(**columns)

    def subsets(self) -> pd.DataFrame:
        """One row for each clip that a member trained on, with how many `times` its subset holds it."""
        parts = []
        for keys, _, outcome in self._each():
            member, row = np.nonzero(outcome.info["subsets"])
            parts.append((keys, {"member": member, "file": row, "times": outcome.info["subsets"][member, row]}))
        return self._table(parts)

    def answers(self) -> pd.DataFrame:
        """Each member's probabilities for each test clip, for the random grouping: the learned representation."""
        parts = []
        for keys, split, outcome in self._each():
            if keys["grouping"] == "random":
                clips, members, classes = outcome.scores["members"].shape
                scores = np.exp(outcome.scores["members"]).reshape(-1, classes).T
                named = {
                    f"score_{name}": column for name, column in zip(self.experiment.dataset.corpus.classes, scores)
                }
                parts.append(
                    (keys, {"member": np.tile(np.arange(members), clips), "file": split.test.repeat(members), **named})
                )
        return self._table(parts)

    def ua_by_count(self) -> dict[str, list[list[float]]]:
        """For each normalisation, the UA of each seed when the first 1, 2, ... members are averaged."""
        curves, rows = {}, self.experiment.tested
        for (grouping, normalization), folds in self.ensembles.items():
            if grouping == "random":
                count = min(fold[0].scores["members"].shape[1] for fold in folds)
                scores = np.concatenate([[o.scores["members"][:, :count] for o in fold] for fold in folds], axis=1)
                sums = np.exp(np.moveaxis(scores, 2, 0), order="C").cumsum(axis=0)
                curves[normalization] = [ua_by_seed(Cell(rows, self.experiment.truth[rows], part)) for part in sums]
        return curves


def cshe_example(experiment: Experiment, steps: Mapping[str, Sequence[Normalizer]]) -> dict[str, Any]:
    """Percentiles of one feature for five speakers in each view: the feature in which they differ most."""
    speakers = experiment.dataset.corpus.speakers
    rows = {
        name: np.flatnonzero(speakers == name)
        for name in pd.Series(speakers).value_counts().sort_index().nlargest(5).index
    }
    data = experiment.task(experiment.splits.folds[0]).data

    def normalized(view: str, x: np.ndarray) -> np.ndarray:
        return np.asarray(Pipeline(steps[view], Learner()).normalize(data._replace(x=x))[1].x)

    basic = normalized("basic", data.x)
    feature = int(np.std([np.median(basic[found[:500]], axis=0) for found in rows.values()], axis=0).argmax())
    views = {view: normalized(view, data.x[:, [feature]]) for view in steps}
    percentiles = {
        view: {name: np.percentile(x[found], range(2, 100, 4)).round(3).tolist() for name, found in rows.items()}
        for view, x in views.items()
    }
    return {"feature": experiment.dataset.columns[feature], "percentiles": percentiles}
