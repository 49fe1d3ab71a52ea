"""From a dataset to the arrays that learners take, with the checks and the description that every use needs."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from serjax.core.data import Data
from serjax.corpora.corpus import VOTES, Corpus, clip_names, is_role
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.features.outliers import tame_outliers

MOST_CLASSES = 200


def usable(dataset: Dataset, needed: Sequence[str] = ("speaker", "label")) -> Dataset:
    """The clips that have what is `needed`, with outlying rows drawn in. Notes name each clip affected."""
    for column in needed:
        corpus = dataset.corpus
        known = (corpus.speakers if column == "speaker" else corpus.labels) != ""
        if not known.all():
            names = listing(corpus.clips["file"][~known], 3)
            dataset = dataset.take(known).noting(
                f"{corpus.name}: {(~known).sum()} clips have no {column} and are left out: {names}."
            )
    if "label" in needed:
        check_classes(dataset.corpus)
    x, rows = tame_outliers(dataset.x)
    if not len(rows):
        return dataset
    return replace(dataset, x=x).noting(
        f"{dataset.corpus.name}: {len(rows)} rows have values far beyond all others, which are drawn in so that they "
        f"do not set the scale: {listing(clip_names(dataset.corpus.clips.iloc[rows]), 5)}."
    )


def check_classes(corpus: Corpus) -> None:
    classes = corpus.classes
    if len(classes) < 2:
        raise InputError(
            f"{corpus.name}: at least two classes are needed, but it has only {listing(classes) or 'none'}"
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{corpus.name}: {len(classes)} classes are past the limit of {MOST_CLASSES}: {listing(classes, 4)}"
        )


def as_data(dataset: Dataset, soft_labels: bool = False) -> Data:
    """Every clip, masked only if its speaker is unknown. The target columns are `dataset.corpus.classes`.

    With `soft_labels`, a clip's target is its share of votes for those classes, or its label if it has no votes.
    """
    corpus = dataset.corpus
    targets = (corpus.labels[:, None] == np.array(corpus.classes)).astype(np.float32)
    if soft_labels:
        columns = [VOTES + label for label in corpus.classes]
        if not set(columns) & set(corpus.clips):
            raise InputError(f"{corpus.name}: soft labels need votes, in columns such as {columns[0]}")
        votes = corpus.clips.reindex(columns=columns).fillna(0).to_numpy(np.float32)
        total = votes.sum(axis=1, keepdims=True)
        targets = np.where(total > 0, votes / np.where(total > 0, total, 1), targets)
    speakers = np.unique(corpus.speakers, return_inverse=True)[1].astype(np.int32)
    return Data(dataset.x, targets, corpus.speakers != "", speakers)


def _fingerprint(dataset: Dataset) -> str:
    """A digest of the features and the annotation, but not of where the files lie."""
    annotation = dataset.corpus.clips[sorted(set(filter(is_role, dataset.corpus.clips)) - {"path", "file"})]
    digest = hashlib.sha256(np.ascontiguousarray(dataset.x).data)
    digest.update(json.dumps({name: column.tolist() for name, column in annotation.items()}).encode())
    return digest.hexdigest()[:32]


def describe_data(dataset: Dataset) -> dict[str, Any]:
    """What a run or a model records of its data."""
    return {
        "name": dataset.corpus.name,
        "origin": dataset.corpus.origin,
        "features": dataset.features,
        **({"feature_columns": list(dataset.feature_columns)} if dataset.feature_columns else {}),
        "extractors": [type(extractor).__name__ for extractor in dataset.extractors],
        "feature_count": dataset.x.shape[1],
        "clips": len(dataset),
        "speakers": len(set(dataset.corpus.speakers) - {""}),
        "class_counts": dict(sorted(Counter(dataset.corpus.clips.get("label", [])).items())),
        "skipped": list(dataset.skipped),
        "fingerprint": _fingerprint(dataset),
    }
