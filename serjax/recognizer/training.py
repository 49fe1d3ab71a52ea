"""Fitting a recogniser to keep."""

import importlib.metadata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from serjax.errors import DivergedError, InputError
from serjax.features.extract import Dataset
from serjax.features.sets import find_extractors, names_a_table
from serjax.learners.erasure import label_erasure
from serjax.learners.ridge import KernelRidge
from serjax.learners.splits import without_shared_recordings
from serjax.learners.training_data import as_data, describe_data, usable
from serjax.recognizer.model import Recognizer
from serjax.recognizer.recipe import MODES, RECIPE_NAME, combined, for_target, has_votes, in_mode, recipe

_fit = jax.jit(KernelRidge.fit)


def train(
    *datasets: Dataset, target: str = "category", label_map: Mapping[str, str] | None = None, soft_labels: bool = True
) -> Recognizer:
    """Fits the default recipe, in both modes, on every labelled clip. Use `evaluate` to learn how good it is.

    Args:
        datasets: One or more, with the same features. Each corpus counts equally, whatever its size.
        target: `category` for the corpora's own labels, or `arousal` or `valence`.
        label_map: Signs of arousal and valence for further labels, such as `{"excited": "++"}`.
        soft_labels: Train on listeners' votes where a corpus has them.
    """
    if not datasets:
        raise InputError("a dataset is needed to train on")
    relabelled = [replace(dataset, corpus=for_target(dataset.corpus, target, label_map)) for dataset in datasets]
    dataset = usable(combined([usable(dataset, ["speaker"]) for dataset in relabelled]), ["label"])
    corpus, nobody = dataset.corpus, np.zeros(len(dataset), bool)
    soft_labels = soft_labels and has_votes(corpus)
    data = as_data(dataset, soft_labels)._replace(
        mask=without_shared_recordings(dataset.recordings, corpus.speakers, ~nobody, nobody),
        corpora=corpus.clips["source"].to_numpy() if len(datasets) > 1 else None,
    )
    erasure = label_erasure(corpus.name, corpus.speakers, corpus.labels)
    modes = MODES[:1] if erasure else MODES
    learners = {mode: recipe(dataset.columns, mode).plan(data) for mode in modes}
    fits = {mode: jax.device_get(_fit(learners[mode], jax.random.key(0), in_mode(data, mode))) for mode in modes}

    notes = [*corpus.notes, *[f"The model has no per-speaker mode: {erasure}."] * bool(erasure)]
    if not all(np.isfinite(state.coefficients).all() for state, _ in fits.values()):
        raise DivergedError(f"{corpus.name}: the fit diverged. Check the scale of the features")
    if len(set(corpus.speakers)) == 1:
        notes.append("With one training speaker nothing could be held out, so the probabilities are not calibrated.")
    if not all(info.converged for _, info in fits.values()):
        notes.append("The solver stopped at its iteration limit before converging.")
    seconds = dataset.audio["seconds"]
    about: dict[str, Any] = {
        "recipe": RECIPE_NAME,
        "target": target,
        "soft_labels": soft_labels,
        "penalty": {mode: round(float(info.penalty), 6) for mode, (_, info) in fits.items()},
        "class_counts": dict(zip(corpus.classes, data.counts.tolist())),
        "clip_seconds": {"median": float(np.median(seconds)), "longest": float(seconds.max())},
        # A model gets passed on, so it names its corpora but not where they lay.
        "trained_on": [
            {k: v for k, v in describe_data(d).items() if k not in ("origin", "features")} for d in relabelled
        ],
        "synthetic": corpus.synthetic,
        "notes": notes,
        "serjax": importlib.metadata.version("serjax"),
    }
    features = "table" if names_a_table(dataset.features) else dataset.features
    checksums = () if features == "table" else tuple(extractor.checksum for extractor in find_extractors(features))
    return Recognizer(
        corpus.classes, features, checksums, dataset.columns, {m: fit[0] for m, fit in fits.items()}, about
    )
