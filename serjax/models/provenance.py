"""What a model keeps of its training clips and speakers, so that it is never scored on them."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from serjax.corpora.corpus import clip_names
from serjax.errors import InputError, listing
from serjax.features.cache import digest
from serjax.features.copies import compared_columns, same_content
from serjax.features.extract import Dataset
from serjax.features.extractor import RECORDING
from serjax.features.marks import cell_sizes, is_marked, marks_of

# The names of these arrays are part of the model's format.
Provenance = Mapping[str, np.ndarray]

_LANDMARKS_KEPT = 4


def provenance_of(datasets: Sequence[Dataset]) -> Provenance:
    audio = np.concatenate([dataset.audio for dataset in datasets])
    audio = audio[np.argsort(audio["rate"] == 0, kind="stable")]
    heard, x = audio[audio["rate"] > 0], np.concatenate([compared_columns(dataset.x) for dataset in datasets])
    sizes = cell_sizes(x)
    return {
        "digest": audio["digest"].copy().view(np.uint8),
        "seconds": heard["seconds"],
        "times": heard["landmarks"]["time"][:, :_LANDMARKS_KEPT],
        "hashes": heard["landmarks"]["hash"][:, :_LANDMARKS_KEPT],
        "cells": sizes,
        "marks": marks_of(x, sizes),
        "speakers": np.unique(np.concatenate([speaker_marks(dataset).ravel() for dataset in datasets])),
    }


def speaker_marks(dataset: Dataset) -> np.ndarray:
    """Two digests a clip. An id is one person within a corpus of one name, and within one folder of audio."""
    corpus = dataset.corpus
    folders = [os.path.dirname(path) for path in corpus.clips["path"]] if "path" in corpus.clips else None
    places = zip(corpus.speakers.tolist(), folders or [corpus.name] * len(corpus))
    marks = b"".join(
        digest(f"{place}\0{who}".encode())[:8] for who, folder in places for place in (corpus.name, folder)
    )
    return np.frombuffer(marks, np.int64).reshape(-1, 2)


def seen_clips(provenance: Provenance, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the dataset's clips that are training recordings, and of those whose speaker is a training speaker."""
    digests, heard = provenance["digest"].view(RECORDING["digest"]), slice(len(provenance["seconds"]))
    known = np.zeros(len(digests), RECORDING)
    known["digest"], known["landmarks"]["time"] = digests, np.nan
    known["seconds"][heard], known["rate"][heard] = provenance["seconds"], 1
    for part, name in (("time", "times"), ("hash", "hashes")):
        known["landmarks"][part][heard, :_LANDMARKS_KEPT] = provenance[name]
    recordings = same_content(np.concatenate([known, dataset.audio]))[len(known) :] < len(known)
    if "marks" in provenance and not (known["rate"].all() and dataset.audio["rate"].all()):
        recordings |= is_marked(dataset.x, provenance["cells"], provenance["marks"])
    return recordings, np.isin(speaker_marks(dataset), provenance["speakers"]).sum(axis=1) > 0


def refuse_seen(provenance: Provenance, dataset: Dataset) -> None:
    corpus, (recordings, voices) = dataset.corpus, seen_clips(provenance, dataset)
    if recordings.any():
        names = listing(clip_names(corpus.clips[recordings]), 3)
        raise InputError(f"{corpus.name}: the model was trained on {recordings.sum()} of its recordings: {names}")
    if voices.any():
        raise InputError(
            f"{corpus.name}: the model was trained on its speakers {listing(np.unique(corpus.speakers[voices]))}"
        )
