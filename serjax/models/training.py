"""Fitting a model to keep."""

import importlib.metadata
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from serjax.core.data import Data
from serjax.core.resampling.weights import inverse_frequency_weights
from serjax.core.scoring.calibration import fit_calibration
from serjax.corpora.corpus import FEATURE_SET
from serjax.engine.jobs import Job, Task
from serjax.engine.runner import run
from serjax.errors import InputError, listing
from serjax.features.conditions import listed_copies
from serjax.features.extract import Dataset
from serjax.features.sets import is_known_name
from serjax.learners.additions import Enlarged
from serjax.learners.contract import Learner
from serjax.learners.erasure import label_erasure
from serjax.learners.pipeline import Pipeline
from serjax.learners.splits import without_shared_recordings
from serjax.learners.targets import Target, find_target
from serjax.learners.training_data import as_data, describe_data, usable
from serjax.models.head import Head
from serjax.models.model import Recognizer
from serjax.models.provenance import provenance_of
from serjax.models.recipe import RECOGNIZER, combined, describe_recipe, has_votes, pipelines

_ONE_SPEAKER_IN = 4


def train(
    *datasets: Dataset,
    learner: str | Learner = RECOGNIZER,
    target: str | Target = "category",
    label_map: Mapping[str, str] | None = None,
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
        soft_labels: Train on listeners' votes where a corpus has them.
        augment: Train on degraded copies too: the default mix, or one copy under each of these conditions.
        seed: For a learner that draws at random.
    """
    if not datasets:
        raise InputError("a dataset is needed to train on")
    target = find_target(target, label_map)
    relabelled = [replace(dataset, corpus=target.labelled(dataset.corpus)) for dataset in datasets]
    dataset = usable(combined([usable(dataset, ["speaker"]) for dataset in relabelled]), ["label"])
    corpus, nobody = dataset.corpus, np.zeros(len(dataset), bool)
    soft_labels = soft_labels and has_votes(corpus)
    data = as_data(dataset, soft_labels)._replace(
        mask=without_shared_recordings(dataset.recordings, corpus.speakers, ~nobody, nobody),
        corpora=corpus.clips["source"].to_numpy() if len(datasets) > 1 else None,
    )
    counts, copies = data.counts.tolist(), listed_copies(augment)
    data = Enlarged.of(data).with_copies(dataset, copies, np.flatnonzero(data.mask)).data
    # A few clips are scored only so that a fit that diverges is noticed.
    whole = Task(data, np.arange(min(len(dataset), 8)))
    if lost := np.delete(corpus.classes, whole.present).tolist():
        raise InputError(f"{corpus.name}: every clip of {listing(lost)} is a copy of another speaker's recording")
    notes, modes = list(corpus.notes), pipelines(learner, dataset.columns)
    if erasure := label_erasure(corpus.name, corpus.speakers, corpus.labels):
        notes.append(f"The model has no per-speaker mode: {erasure}.")
        if not (modes := {mode: pipeline for mode, pipeline in modes.items() if not pipeline.by_speaker}):
            raise InputError(notes[-1])
    fits = dict(zip(modes, run([Job(pipeline, whole, seed) for pipeline in modes.values()])))
    heads = {mode: Head(fit.learner, fit.state, _scale(modes[mode], data, seed)) for mode, fit in fits.items()}  # type: ignore[arg-type]

    if len(set(corpus.speakers)) == 1:
        notes.append("With one training speaker nothing could be held out, so the probabilities are not calibrated.")
    if not all(fit.converged for fit in fits.values()):
        notes.append("The solver stopped at its iteration limit before converging.")
    seconds = dataset.audio["seconds"]
    about: dict[str, Any] = {
        "recipe": describe_recipe(learner, dataset.columns),
        "learner": learner if isinstance(learner, str) else learner.describe(),
        "target": target.name,
        "soft_labels": soft_labels,
        "copies": [re.sub(r"(noise:[^:+]+):.*", r"\1:recorded", condition) for condition in copies],
        "penalty": {mode: round(float(fit.info["penalty"]), 6) for mode, fit in fits.items() if "penalty" in fit.info},
        "class_counts": dict(zip(corpus.classes, counts)),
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
    provenance = provenance_of(
        [one.take((one.corpus.speakers != "") & (one.corpus.labels != "")) for one in relabelled]
    )
    checksums = tuple(extractor.checksum for extractor in dataset.extractors)
    return Recognizer(
        corpus.classes, features, checksums, dataset.columns, heads, about, dataset.extractors, provenance
    )


def _scale(pipeline: Pipeline, data: Data, seed: int) -> float:
    """What turns the scores into logits, from a fit that holds out some speakers. It changes no answer."""
    held_out = data.speakers % _ONE_SPEAKER_IN == 1
    inner = Task(data._replace(mask=data.mask & ~held_out), data.mask & held_out)
    if pipeline.log_probabilities or not len(inner.test) or len(inner.present) < 2:
        return 1.0
    (outcome,) = run([Job(pipeline, inner, seed)], keep_states=False)
    truth = np.eye(data.classes)[data.labels[inner.test]][:, inner.present]
    mass = truth * np.asarray(inverse_frequency_weights(truth.sum(axis=0)))
    return float(fit_calibration(outcome.scores[:, inner.present], mass, np.inf)[0][0, 0])
