"""Fitting a model to keep."""

import importlib.metadata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from serjax.core.data import Data, set_aside
from serjax.core.resampling.weights import inverse_frequency_weights
from serjax.core.scoring.calibration import fit_calibration
from serjax.corpora.corpus import FEATURE_SET
from serjax.engine.jobs import Job, Task
from serjax.engine.runner import run
from serjax.errors import InputError, listing
from serjax.features.conditions import listed_copies, without_paths
from serjax.features.extract import Dataset
from serjax.features.sets import is_known_name
from serjax.learners.additions import Enlarged
from serjax.learners.contract import Learner
from serjax.learners.pipeline import Pipeline
from serjax.learners.rated import find_target
from serjax.learners.splits import without_shared_recordings
from serjax.learners.targets import Target
from serjax.learners.training_data import describe_data, in_one_scale, labelled, labelled_data, usable
from serjax.models.head import Head
from serjax.models.model import Recognizer
from serjax.models.provenance import provenance_of
from serjax.models.rater import kind_of_model
from serjax.models.recipe import RECOGNIZER, combined, describe_recipe, pipelines


def train(
    *datasets: Dataset,
    learner: str | Learner = RECOGNIZER,
    target: str | Target = "category",
    label_map: Mapping[str, str] | None = None,
    ratings: str | Sequence[str] = (),
    soft_labels: bool = True,
    augment: bool | Sequence[str] = False,
    seed: int = 0,
) -> Recognizer:
    """Fits a learner, in both modes, on every labelled clip. Use `evaluate` to learn how good it is.

    Args:
        datasets: One or more, with the same features. For the recogniser each counts equally, whatever its size.
        learner: `recognizer`, `ridge`, `svm`, `rf`, `nb`, `mlp`, `ensemble`, `stack-svm`, `stack-mlp`, or any learner
            or `Pipeline`. Scores that are not probabilities become such by a temperature from held-out speakers.
        target: `category` for the corpora's own labels, `arousal`, `valence`, or a `Target`.
        label_map: Signs of arousal and valence for further labels, such as `{"excited": "++"}`.
        ratings: Columns of numbers to learn instead. The model is then a `Rater`.
        soft_labels: Train on listeners' votes where a corpus has them.
        augment: Train on degraded copies too: the default mix, or one copy under each of these conditions.
        seed: For a learner that draws at random.
    """
    if not datasets:
        raise InputError("a dataset is needed to train on")
    target = find_target(target, label_map, ratings)
    relabelled = [labelled(dataset, target) for dataset in datasets]
    dataset = usable(combined([usable(dataset, None) for dataset in relabelled]), target)
    corpus, nobody = dataset.corpus, np.zeros(len(dataset), bool)
    outputs, soft_labels = target.outputs(corpus), soft_labels and target.has_votes(corpus)
    data = labelled_data(dataset, target, soft_labels)._replace(
        mask=without_shared_recordings(dataset.recordings, corpus.speakers, ~nobody, nobody),
        corpora=corpus.clips["source"].to_numpy() if len(datasets) > 1 else None,
    )
    data, units = in_one_scale(data, target, outputs, [one.corpus for one in relabelled])
    truth, copies = target.truth(corpus, outputs), listed_copies(augment)
    counts = target.counts(outputs, truth[data.mask])
    if lost := [name for name, count in counts.items() if not count]:
        raise InputError(f"{corpus.name}: every clip of {listing(lost)} is a copy of another speaker's recording")
    notes, modes = list(corpus.notes), pipelines(learner, dataset.columns, target)
    erasure = target.erasure(corpus.name, corpus.speakers, data.targets if units else truth)
    data = Enlarged.of(data).with_copies(dataset, copies, np.flatnonzero(data.mask)).data
    # A few clips are scored only so that a fit that diverges is noticed.
    whole = Task(data, np.arange(min(len(dataset), 8)))
    if units and len(datasets) > 1:
        notes.append("Each rating is answered on the scale of the first corpus that has it.")
    if erasure:
        notes.append(f"The model has no per-speaker mode: {erasure}.")
        if not (modes := {mode: pipeline for mode, pipeline in modes.items() if not pipeline.by_speaker}):
            raise InputError(notes[-1])
    fits = dict(zip(modes, run([Job(pipeline, whole, seed) for pipeline in modes.values()])))
    heads = {mode: Head(fit.learner, fit.state, _scale(modes[mode], data, seed)) for mode, fit in fits.items()}  # type: ignore[arg-type]

    if len(set(corpus.speakers)) == 1:
        notes.append("With one training speaker nothing could be held out, so the answers are not calibrated.")
    if not all(fit.converged for fit in fits.values()):
        notes.append("The solver stopped at its iteration limit before converging.")
    seconds = dataset.audio["seconds"]
    about: dict[str, Any] = {
        "recipe": describe_recipe(learner, target),
        "learner": learner if isinstance(learner, str) else learner.describe(),
        "target": target.name,
        "soft_labels": soft_labels,
        "copies": [without_paths(condition) for condition in copies],
        "penalty": {
            mode: fit.info["penalty"].astype(float).round(6).tolist()
            for mode, fit in fits.items()
            if "penalty" in fit.info
        },
        "units": units,
        "class_counts": counts,
        "clip_seconds": {"median": float(np.median(seconds)), "longest": float(seconds.max())},
        # A model gets passed on, so it names its corpora but not where they lay.
        "trained_on": [
            {k: v for k, v in describe_data(d).items() if k not in ("origin", "features")} for d in relabelled
        ],
        "synthetic": corpus.synthetic,
        "notes": notes,
        "serjax": importlib.metadata.version("serjax"),
    }
    # A table may remember a set by name, which then reads audio for the model. It cannot name a file.
    is_named = FEATURE_SET in corpus.clips and is_known_name(dataset.set_name)
    features = dataset.features if dataset.extractors else dataset.set_name if is_named else "table"
    known = (target.known(target.truth(one.corpus, target.outputs(one.corpus))) for one in relabelled)
    provenance = provenance_of([one.take((one.corpus.speakers != "") & own) for one, own in zip(relabelled, known)])
    checksums = tuple(extractor.checksum for extractor in dataset.extractors)
    return kind_of_model(about)(
        outputs, features, checksums, dataset.columns, heads, about, dataset.extractors, provenance
    )


def _scale(pipeline: Pipeline, data: Data, seed: int) -> float:
    """What turns the scores into logits, from a fit that holds out some speakers. It changes no answer."""
    if pipeline.log_probabilities or pipeline.regresses:
        return 1.0
    held_out = np.asarray(set_aside(data.speakers, data.mask))
    inner = Task(data._replace(mask=data.mask & ~held_out), held_out)
    if not len(inner.test) or len(inner.present) < 2:
        return 1.0
    (outcome,) = run([Job(pipeline, inner, seed)], keep_states=False)
    truth = np.eye(data.classes)[data.labels[inner.test]][:, inner.present]
    mass = truth * np.asarray(inverse_frequency_weights(truth.sum(axis=0)))
    return float(fit_calibration(outcome.scores[:, inner.present], mass, np.inf)[0][0, 0])
