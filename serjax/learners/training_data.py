"""From a dataset to the arrays that learners take, with the checks and the description that every use needs."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from serjax.core.data import Data
from serjax.corpora.corpus import Corpus, clip_names, is_role
from serjax.corpora.ratings import Units, in_units
from serjax.errors import listing
from serjax.features.extract import Dataset
from serjax.features.outliers import tame_outliers
from serjax.learners.targets import CATEGORY, Target


def labelled(dataset: Dataset, target: Target) -> Dataset:
    return replace(dataset, corpus=target.labelled(dataset.corpus))


def usable(dataset: Dataset, target: Target | None = CATEGORY) -> Dataset:
    """The clips that have a speaker and any target, with outlying rows drawn in. Notes name each clip affected."""
    dataset = _only(dataset, dataset.corpus.speakers != "", "speaker")
    if target is not None:
        dataset = _only(
            dataset, target.known(target.truth(dataset.corpus, target.outputs(dataset.corpus))), target.noun
        )
        target.check(dataset.corpus)
    x, rows = tame_outliers(dataset.x)
    if not len(rows):
        return dataset
    return replace(dataset, x=x).noting(
        f"{dataset.corpus.name}: {len(rows)} rows have values far beyond all others, which are drawn in so that they "
        f"do not set the scale: {listing(clip_names(dataset.corpus.clips.iloc[rows]), 5)}."
    )


def _only(dataset: Dataset, known: np.ndarray, noun: str) -> Dataset:
    if known.all():
        return dataset
    name, files = dataset.corpus.name, listing(dataset.corpus.clips["file"][~known], 3)
    return dataset.take(known).noting(f"{name}: {(~known).sum()} clips have no {noun} and are left out: {files}.")


def as_data(dataset: Dataset, soft_labels: bool = False, target: Target = CATEGORY) -> Data:
    """Every clip, masked only if its speaker is unknown. The target columns are `dataset.corpus.classes`.

    With `soft_labels`, a clip's target is its share of votes for those classes, or its label if it has no votes. With
    `target=Ratings([...])`, the columns are those ratings.
    """
    return labelled_data(labelled(dataset, target), target, soft_labels)


def labelled_data(dataset: Dataset, target: Target, soft_labels: bool) -> Data:
    corpus = dataset.corpus
    targets = target.targets(corpus, target.outputs(corpus), soft_labels)
    return Data(dataset.x, targets, corpus.speakers != "", numbered(corpus.speakers))


def numbered(speakers: np.ndarray) -> np.ndarray:
    return np.unique(speakers, return_inverse=True)[1].astype(np.int32)


def in_one_scale(
    data: Data, target: Target, outputs: Sequence[str], corpora: Sequence[Corpus]
) -> tuple[Data, dict[str, Units]]:
    """Each corpus's targets in the units of the first that has them, by unmasked clips alone, and those units."""
    targets, common = np.array(data.targets), dict[str, Units]()
    for at, corpus in enumerate(corpora):
        rows = data.mask if data.corpora is None else data.mask & (data.corpora == at)
        own = target.units(corpus, outputs, targets[rows])
        targets[rows], common = in_units(targets[rows], outputs, own, common, by_moments=True), own | common
    return data._replace(targets=targets), common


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
