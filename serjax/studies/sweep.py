"""Choosing a network's learning rate and weight decay on validation speakers."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd

from serjax.core.data import set_aside
from serjax.core.models.mlp import Training
from serjax.engine.jobs import Task
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.contract import Learner, Normalizer
from serjax.learners.networks import Ensemble
from serjax.learners.pipeline import scaled
from serjax.learners.splits import Split, without_shared_recordings
from serjax.studies.layout import Figures, Table
from serjax.studies.measures.recall import ua_by_seed
from serjax.studies.results import Cell, Keys, Results
from serjax.studies.study import Findings, Fitter, Study
from serjax.studies.within_corpus import Experiment


@dataclass(frozen=True, kw_only=True)
class Sweep(Study):
    """Tries every pair of settings and seed as axes of one program, then tests only the best pair of each fold.

    Validation uses the corpus's dev clips if it has them, and otherwise every fourth training speaker. The results
    have the rows `untuned` and `tuned`, and `details["validation"]()` gives each pair's validation UA, which is NaN
    for one that diverged.

    Attributes:
        learning_rates: The candidates.
        weight_decays: The candidates.
        learner: Any learner that holds a `Training`. By default, `Ensemble()`.
        normalizers: Applied in turn. A z-score follows if the learner still needs one.
        test_speakers: The speakers to test on. See `speaker_splits`.
        folds: How many folds, or `speaker`.
    """

    name: ClassVar = "sweep"
    title: ClassVar = "A sweep"
    facts: ClassVar = {"chosen": [dict]}

    learning_rates: Sequence[float] = (3e-4, 1e-3, 3e-3)
    weight_decays: Sequence[float] = (1e-4, 1e-2, 1.0)
    learner: Learner | None = None
    normalizers: Sequence[Normalizer] | None = None
    test_speakers: str | Sequence[str] | None = None
    folds: int | str | None = None
    seeds: int | Sequence[int] = 3

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        (dataset,) = datasets
        experiment = Experiment.of(dataset, self.test_speakers, self.folds)
        untuned = scaled(self.learner or Ensemble(), self.normalizers or ())
        grid, splits = list(itertools.product(self.learning_rates, self.weight_decays)), experiment.splits.folds
        if not grid or not any(map(_is_training, jax.tree.leaves(untuned, _is_training))):
            raise InputError("a sweep needs settings to try, and a learner that holds a Training")
        if untuned.by_speaker and (erasure := experiment.erasure()):
            raise InputError(f"a sweep cannot normalise these speakers: {erasure}")
        candidates = [_with_settings(untuned, *pair) for pair in grid]

        def scores(pairs: list[tuple[Learner, Task]], strict: bool = True) -> list[np.ndarray]:
            return [np.stack([outcome.scores for outcome in seeds]) for seeds in fitter.fit(pairs, strict)]

        inner = [experiment.task(_validation(experiment, split)) for split in splits]
        trials = [(candidate, task) for task in inner for candidate in candidates]
        uas = [
            np.nan if np.isnan(found).any() else np.mean(ua_by_seed(Cell(t.test, experiment.truth[t.test], found)))
            for (_, t), found in zip(trials, scores(trials, strict=False))
        ]
        rows = [(split.name, *pair) for split in splits for pair in grid]
        validation = pd.DataFrame(rows, columns=["fold", "learning_rate", "weight_decay"]).assign(ua=uas)
        best = np.nan_to_num(np.array(uas).reshape(len(splits), -1)).argmax(axis=1)
        outer = [experiment.task(split) for split in splits]
        tested = scores(
            [*((untuned, task) for task in outer), *((candidates[at], task) for at, task in zip(best, outer))]
        )
        cells: dict[Keys, Cell] = {
            ("untuned",): experiment.pooled(tested[: len(splits)], untuned.log_probabilities),
            ("tuned",): experiment.pooled(tested[len(splits) :], untuned.log_probabilities),
        }
        found = experiment.findings(cells)
        return replace(
            found,
            protocol=f"{found.protocol} In each fold, {len(grid)} settings are compared on validation speakers.",
            claims=[(("tuned",), ("untuned",))],
            facts={"chosen": validation.iloc[best + len(grid) * np.arange(len(splits))].to_dict("records")},
            details={"validation": validation.copy},
        )

    @staticmethod
    def tables(results: Results) -> list[Table]:
        figures, columns = Figures(results), ["fold", "learning rate", "weight decay", "validation UA"]
        chosen = [
            [row["fold"], f"{row['learning_rate']:g}", f"{row['weight_decay']:g}", f"{row['ua']:.1f}"]
            for row in results.run["chosen"]
        ]
        return [
            Table("chosen", "The settings chosen on validation speakers", columns, chosen),
            Table(
                "sweep",
                "UA on the test speakers",
                ["", "UA"],
                [[keys[0], figures.full(keys)] for keys in results.cells],
            ),
        ]


def sweep(dataset: Dataset, *, resume: PathLike | None = None, **settings: Any) -> Results:
    """`Sweep(**settings).run(dataset, resume=resume)`."""
    return Sweep(**settings).run(dataset, resume=resume)


def _is_training(part: Any) -> bool:
    return isinstance(part, Training)


def _with_settings(learner: Learner, learning_rate: float, weight_decay: float) -> Learner:
    def changed(part: Any) -> Any:
        return part.replace(learning_rate=learning_rate, weight_decay=weight_decay) if _is_training(part) else part

    return jax.tree.map(changed, learner, is_leaf=_is_training)


def _validation(experiment: Experiment, split: Split) -> Split:
    """A split inside this one that touches none of its test clips."""
    dataset, speakers = experiment.dataset, experiment.data.speakers
    held_out = np.asarray(dataset.corpus.clips.get("split", "") == "dev") & ~np.isin(speakers, speakers[split.test])
    held_out &= ~np.isin(speakers, speakers[split.train]) & ~np.isin(dataset.recordings, dataset.recordings[split.test])
    if not held_out.any():
        held_out = np.asarray(set_aside(speakers, split.train))
    if not held_out.any():
        raise InputError(f"{dataset.corpus.name}: a sweep needs at least two training speakers")
    train = without_shared_recordings(dataset.recordings, speakers, split.train & ~held_out, held_out)
    return Split(split.name, train, np.flatnonzero(held_out))
