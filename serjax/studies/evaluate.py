"""The recogniser's accuracy on speakers that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from serjax.core.calibration import calibration_error
from serjax.core.weights import inverse_frequency_weights
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.contract import Learner
from serjax.learners.jobs import Job, Task
from serjax.learners.runner import run
from serjax.recognizer.recipe import MODES, RECIPE_NAME, check_modes, for_target, has_votes, in_mode, recipe
from serjax.studies.record import checkpoint_for, describe_run
from serjax.studies.results import Cell, Keys, Results
from serjax.studies.within_corpus import Experiment, convergence_notes


def evaluate(
    dataset: Dataset,
    *,
    test_speakers: str | Sequence[str] | None = None,
    folds: int | str | None = None,
    target: str = "category",
    label_map: Mapping[str, str] | None = None,
    soft_labels: bool = True,
    modes: Sequence[str] = MODES,
    learner: Learner | None = None,
    seeds: int | Sequence[int] = 1,
    resume: PathLike | None = None,
) -> Results:
    """Fits the recipe of `train` afresh in each fold, tuning included, and tests it in both modes.

    Args:
        dataset: From `extract`.
        test_speakers: The speakers to test on. See `speaker_splits`.
        folds: How many folds, or `speaker`.
        target: `category` for the corpus's own labels, or `arousal` or `valence`.
        label_map: Signs of arousal and valence for further labels.
        soft_labels: Train on listeners' votes if the corpus has them. Testing uses the hard labels.
        modes: `per-clip`, `per-speaker` or both.
        learner: Another learner to measure in the same way.
        seeds: How many seeds, or which. The default recipe uses none.
        resume: A folder in which finished parts are kept, and found again after an interruption.
    """
    settings = {name: value for name, value in locals().items() if name not in ("dataset", "resume")}
    check_modes(modes)
    relabelled = replace(dataset, corpus=for_target(dataset.corpus, target, label_map))
    soft_labels = soft_labels and has_votes(relabelled.corpus)
    experiment = Experiment.of(relabelled, test_speakers, folds, soft_labels)
    record, corpus = describe_run("evaluate", [dataset], settings), experiment.dataset.corpus
    erasure = experiment.erasure() if "per-speaker" in modes else ""
    withheld, modes = f"per-speaker is withheld: {erasure}.", [m for m in modes if m == "per-clip" or not erasure]
    if not modes:
        raise InputError(withheld)
    jobs = []
    for mode in modes:
        x, model = in_mode(experiment.data, mode).x, learner or recipe(dataset.columns, mode)
        tasks = [Task(experiment.training_data(split)._replace(x=x), split.test) for split in experiment.splits.folds]
        jobs += [Job(model, task, seed) for task in tasks for seed in record["seeds"]]
    outcomes = run(jobs, checkpoint=checkpoint_for(record, resume))
    remaining = iter(outcomes)
    cells: dict[Keys, Cell] = {}
    for mode in modes:
        scores = [[next(remaining).scores for _ in record["seeds"]] for _ in experiment.splits.folds]
        cells[mode,] = experiment.pooled(scores, model.log_probabilities)

    record["calibration_error"] = {
        mode: _balanced_error(cell) for (mode,), cell in cells.items() if model.log_probabilities
    }
    record["protocol"] = (
        f"{experiment.describe()} The recipe is {type(learner).__name__ if learner else RECIPE_NAME}, trained on "
        f"{'the shares of votes' if soft_labels else 'hard labels'}."
    )
    record["notes"] = [*experiment.notes(), *convergence_notes(outcomes)]
    if "per-speaker" in modes:
        record["notes"].append(
            "per-speaker equalises each test speaker by their own clips, without their labels. per-clip does not."
        )
    record["notes"].append(
        "Probabilities assume equally likely classes, and the calibration error weights clips likewise."
    )
    record["claims"] = [(("per-speaker",), ("per-clip",))] * (set(modes) == set(MODES))
    results = Results("evaluate", ("mode",), corpus.classes, experiment.clips(), cells, record)
    return results.withholding([("per-speaker",)], withheld) if erasure else results


def _balanced_error(cell: Cell) -> float:
    weights = inverse_frequency_weights(np.bincount(cell.truth))[cell.truth]
    return float(np.mean([calibration_error(scores, cell.truth, weights) for scores in cell.scores]))
