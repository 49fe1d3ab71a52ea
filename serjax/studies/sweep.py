"""Choosing a network's learning rate and weight decay on validation speakers."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from serjax.core.data import deal_speakers
from serjax.core.mlp import Training
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.learners.contract import Learner, Normalizer
from serjax.learners.jobs import Job, Task
from serjax.learners.networks import Ensemble
from serjax.learners.normalizers import ZScore
from serjax.learners.runner import run
from serjax.learners.splits import Split, without_shared_recordings
from serjax.studies.record import describe_run
from serjax.studies.results import Cell, Keys, Results, ua_by_seed
from serjax.studies.within_corpus import Experiment

_ONE_SPEAKER_IN = 4


def sweep(
    dataset: Dataset,
    *,
    learning_rates: Sequence[float] = (3e-4, 1e-3, 3e-3),
    weight_decays: Sequence[float] = (1e-4, 1e-2, 1.0),
    learner: Learner | None = None,
    normalizers: Sequence[Normalizer] | None = None,
    test_speakers: str | Sequence[str] | None = None,
    folds: int | str | None = None,
    seeds: int | Sequence[int] = 3,
) -> Results:
    """Tries every pair of settings and seed as axes of one program, then tests only the best pair of each fold.

    Validation uses the corpus's dev clips if it has them, and otherwise every fourth training speaker. The results
    have the rows `untuned` and `tuned`, and `details["validation"]()` gives each pair's validation UA,
    which is NaN for one that diverged.

    Args:
        dataset: From `extract`.
        learning_rates: The candidates.
        weight_decays: The candidates.
        learner: Any learner that holds a `Training`. By default, `Ensemble()`.
        normalizers: Applied in turn. By default, `ZScore()`.
        test_speakers: The speakers to test on. See `speaker_splits`.
        folds: How many folds, or `speaker`.
        seeds: How many seeds, or which.
    """
    settings = {name: value for name, value in locals().items() if name != "dataset"}
    experiment, record = Experiment.of(dataset, test_speakers, folds), describe_run("sweep", [dataset], settings)
    untuned, grid = learner or Ensemble(), list(itertools.product(learning_rates, weight_decays))
    if not grid or not any(map(_is_training, jax.tree.leaves(untuned, _is_training))):
        raise InputError("a sweep needs settings to try, and a learner that holds a Training")
    if any(step.by_speaker for step in normalizers or ()) and (erasure := experiment.erasure()):
        raise InputError(f"a sweep cannot normalise these speakers: {erasure}")
    candidates = [_with_settings(untuned, *pair) for pair in grid]

    def task(split: Split) -> Task:
        return experiment.task(split, [ZScore()] if normalizers is None else normalizers)

    def scores(pairs: list[tuple[Learner, Task]], strict: bool = True) -> list[np.ndarray]:
        outcomes = iter(run([Job(*pair, seed) for pair in pairs for seed in record["seeds"]], strict=strict))
        return [np.stack([next(outcomes).scores for _ in record["seeds"]]) for _ in pairs]

    splits = experiment.splits.folds
    trials = [
        (candidate, inner) for inner in (task(_validation(experiment, s)) for s in splits) for candidate in candidates
    ]
    uas = [
        np.mean(ua_by_seed(Cell(t.test, experiment.truth[t.test], found))) if not np.isnan(found).any() else np.nan
        for (_, t), found in zip(trials, scores(trials, strict=False))
    ]
    validation = pd.DataFrame(
        [(split.name, *pair) for split in splits for pair in grid], columns=["fold", "learning_rate", "weight_decay"]
    ).assign(ua=uas)
    best, tasks = (
        np.nan_to_num(np.array(uas).reshape(len(splits), -1)).argmax(axis=1),
        [task(split) for split in splits],
    )
    tested = scores(
        [*((untuned, outer) for outer in tasks), *((candidates[at], outer) for at, outer in zip(best, tasks))]
    )
    cells: dict[Keys, Cell] = {
        ("untuned",): experiment.pooled(tested[: len(splits)], untuned.log_probabilities),
        ("tuned",): experiment.pooled(tested[len(splits) :], untuned.log_probabilities),
    }
    record["protocol"] = (
        f"{experiment.describe()} In each fold, {len(grid)} settings are compared on validation speakers."
    )
    record["chosen"] = validation.iloc[best + len(grid) * np.arange(len(splits))].to_dict("records")
    record["notes"], record["claims"] = experiment.notes(), [(("tuned",), ("untuned",))]
    classes = experiment.dataset.corpus.classes
    return Results(
        "sweep", ("system",), classes, experiment.clips(), cells, record, details={"validation": validation.copy}
    )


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
        held_out = split.train & (deal_speakers(speakers, split.train, _ONE_SPEAKER_IN) == 1)
    if not held_out.any():
        raise InputError(f"{dataset.corpus.name}: a sweep needs at least two training speakers")
    train = without_shared_recordings(dataset.recordings, speakers, split.train & ~held_out, held_out)
    return Split(split.name, train, np.flatnonzero(held_out))
