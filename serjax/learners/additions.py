"""Rows that are added to training and never tested: degraded copies, and other corpora's clips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from serjax.core.data import Data
from serjax.features.conditions import needs_voices
from serjax.features.degraded import degraded_features
from serjax.features.extract import Dataset
from serjax.features.outliers import tame_outliers


class Enlarged(NamedTuple):
    """A dataset's rows and then the added ones. `source` is the clip that each row stands for, or -1 for none."""

    data: Data
    source: np.ndarray

    @staticmethod
    def of(data: Data) -> "Enlarged":
        return Enlarged(data, np.arange(len(data.x)))

    def trained_on(self, train: np.ndarray) -> Data:
        """These clips with their copies and the other corpora, and no other label in reach."""
        mask = np.where(self.source < 0, self.data.mask, train[self.source])
        return self.data._replace(mask=mask, targets=np.where(mask[:, None], self.data.targets, 0))

    def with_copies(self, dataset: Dataset, conditions: Sequence[str], rows: np.ndarray) -> "Enlarged":
        """A copy of these rows under each condition."""
        if not conditions:
            return self
        source = np.concatenate([self.source, *[rows] * len(conditions)])
        data = Data(*(None if part is None else part[source] for part in self.data))
        copies = np.repeat(np.arange(len(conditions) + 1), [len(self.source), *[len(rows)] * len(conditions)])
        for number, condition in enumerate(conditions, 1):
            data.x[copies == number] = tame_outliers(_copied(dataset.take(rows), condition))[0]
        return Enlarged(data._replace(copies=copies.astype(np.int32)), source)

    def with_corpora(self, others: Sequence[Data]) -> "Enlarged":
        """Other corpora's unmasked clips, whose targets have these classes."""
        if not others:
            return self
        parts, sizes = [self.data, *others], [len(data.x) for data in (self.data, *others)]
        firsts = np.cumsum([0, *(data.speakers.max() + 1 for data in parts)])
        corpora = np.repeat(np.arange(len(parts), dtype=np.int32), sizes)
        data = Data(
            np.concatenate([data.x for data in parts]),
            np.concatenate([data.targets for data in parts]),
            np.concatenate([data.mask for data in parts]),
            np.concatenate([data.speakers + first for data, first in zip(parts, firsts)]),
            corpora,
            None if self.data.copies is None else np.pad(self.data.copies, (0, sum(sizes[1:]))),
            corpora > 0,
        )
        return Enlarged(data, np.pad(self.source, (0, sum(sizes[1:])), constant_values=-1))


def _copied(dataset: Dataset, condition: str) -> np.ndarray:
    """A copy's babble is of its own speaker, so that no split, outer or inner, finds a held-out voice in it."""
    if not needs_voices(condition):
        return degraded_features(dataset, condition)
    x = np.empty_like(dataset.x)
    for own in (dataset.corpus.speakers == speaker for speaker in np.unique(dataset.corpus.speakers)):
        x[own] = degraded_features(dataset.take(own), condition, [dataset.take(own)])
    return x
