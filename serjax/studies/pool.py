"""Several corpora side by side, with binary arousal and valence, or the classes that all have, as their labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from serjax.core.data import Data
from serjax.corpora.corpus import DIMENSIONS, Corpus
from serjax.corpora.dimensions import POLES, binary_labels, describe_mapping
from serjax.corpora.labels import in_one_vocabulary
from serjax.engine.jobs import Task
from serjax.errors import InputError, listing
from serjax.features.copies import same_recordings
from serjax.features.extract import Dataset
from serjax.learners.contract import Learner
from serjax.learners.erasure import label_erasure
from serjax.learners.normalizers import CSHE, CorpusZScore, SpeakerZScore
from serjax.learners.pipeline import Pipeline
from serjax.learners.splits import without_shared_recordings
from serjax.learners.training_data import usable
from serjax.models.recipe import combined
from serjax.studies.within_corpus import clip_table

# None of them looks across corpora, so one matrix serves every training set.
NORMALIZATIONS = {"none": (), "corpus": (CorpusZScore(),), "speaker": (SpeakerZScore(),), "cshe": (CSHE("normal"),)}


class Truth(NamedTuple):
    """A target's classes, and each clip's number among them, or -1 if it has none of them."""

    classes: tuple[str, ...]
    numbers: np.ndarray


def common_labels(
    corpora: Sequence[Corpus], targets: Sequence[str], label_map: Mapping[str, str] | None
) -> dict[str, Truth]:
    """Each target's labels in all the corpora, one after another. It refuses corpora that cannot be used."""
    names = [corpus.name for corpus in corpora]
    if len(names) < 2:
        raise InputError("at least two corpora are needed")
    if len(set(names)) < len(names) or "mean" in names:
        raise InputError(f"the corpora need distinct names other than 'mean', but they are {listing(names)}")
    _, truth = [corpus.speakers for corpus in corpora], {}
    for target in targets:
        is_category = target == "category"
        labels = [in_one_vocabulary(c).labels if is_category else binary_labels(c, target, label_map) for c in corpora]
        classes = tuple(sorted(set.intersection(*(set(own.tolist()) for own in labels)) - {""}))
        if is_category and len(classes) < 2:
            raise InputError(
                f"{listing(names)} have {listing(classes) or 'no class'} in common. --merge renames classes"
            )
        if len(classes) < 2:
            name, pole = next((name, pole) for name, own in zip(names, labels) for pole in POLES if pole not in own)
            raise InputError(f"{name}: no clip has {pole} {target}. Leave the corpus or the target out")
        truth[target] = Truth(classes, pd.Index(classes).get_indexer(np.concatenate(labels)))
    return truth


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of all datasets, one after another."""

    datasets: Sequence[Dataset]
    whole: Dataset
    classes: dict[str, tuple[str, ...]]
    truth: dict[str, np.ndarray]

    @staticmethod
    def of(datasets: Sequence[Dataset], targets: Sequence[str], label_map: Mapping[str, str] | None) -> "Pool":
        datasets = [usable(dataset, ["speaker"]) for dataset in datasets]
        labels = common_labels([dataset.corpus for dataset in datasets], targets, label_map)
        classes = {target: truth.classes for target, truth in labels.items()}
        pool = Pool(datasets, combined(datasets), classes, {target: truth.numbers for target, truth in labels.items()})
        for name in pool.names:
            if pool.shared[pool.corpus_of == name].mean() > 0.5:
                raise InputError(f"{name}: most of its recordings are in another of the corpora too")
        return pool

    @cached_property
    def names(self) -> list[str]:
        return [dataset.corpus.name for dataset in self.datasets]

    @cached_property
    def corpus_of(self) -> np.ndarray:
        return np.repeat(self.names, [len(dataset) for dataset in self.datasets])

    @cached_property
    def speakers(self) -> np.ndarray:
        """A number for each speaker of each corpus: the same id in two corpora is two speakers."""
        return np.unique(self.whole.corpus.speakers, return_inverse=True)[1].astype(np.int32)

    @cached_property
    def recordings(self) -> np.ndarray:
        return same_recordings(self.datasets)

    @cached_property
    def shared(self) -> np.ndarray:
        """The clips of every speaker who has a recording in more than one corpus, and so is in both."""
        corpora = pd.Series(self.corpus_of).groupby(self.recordings).transform("nunique")
        return np.isin(self.speakers, self.speakers[corpora.to_numpy() > 1])

    def clips(self) -> pd.DataFrame:
        return pd.concat(map(clip_table, self.datasets), ignore_index=True).assign(fold=self.corpus_of)

    def rows(self, corpus: str, target: str) -> np.ndarray:
        return np.flatnonzero((self.corpus_of == corpus) & (self.truth[target] >= 0))

    @cached_property
    def _data(self) -> Data:
        x, corpora = self.whole.x, self.whole.corpus.clips["source"].to_numpy()
        return Data(x, np.empty((len(x), 0)), np.ones(len(x), bool), self.speakers, corpora)

    def normalized(self, normalization: str) -> np.ndarray:
        return np.asarray(Pipeline(NORMALIZATIONS[normalization], Learner()).normalize(self._data)[1].x)

    def task(self, target: str, training: Collection[str]) -> Task:
        inside, truth = np.isin(self.corpus_of, list(training)), self.truth[target]
        targets = (truth[:, None] == np.arange(len(self.classes[target]))).astype(np.float32)
        # A learner that splits by speaker inside must not find one recording under two.
        mask = without_shared_recordings(self.recordings, self.speakers, inside & (truth >= 0) & ~self.shared, ~inside)
        return Task(self._data._replace(targets=targets, mask=mask), np.flatnonzero(~inside))

    def overview(self) -> list[dict[str, Any]]:
        """The paper's Table 1."""
        return [
            {
                "name": name,
                **{
                    target: np.bincount(truth[self.rows(name, target)]).tolist() for target, truth in self.truth.items()
                },
                "clips": len(dataset),
                "speakers": len(set(dataset.corpus.speakers)),
                "seconds": float(dataset.audio["seconds"].sum(dtype=float)),
                "rates": [rate for rate in np.unique(dataset.audio["rate"]).tolist() if rate],
            }
            for name, dataset in zip(self.names, self.datasets)
        ]

    def erasure(self, corpus: str, target: str) -> str:
        rows = self.rows(corpus, target)
        return label_erasure(f"{corpus}'s {target}", self.speakers[rows], self.truth[target][rows])

    def notes(self) -> list[str]:
        notes: list[str] = []
        for name, dataset in zip(self.names, self.datasets):
            corpus, inside = dataset.corpus, self.corpus_of == name
            notes += corpus.notes
            for target, truth in self.truth.items():
                if target in DIMENSIONS:
                    notes.append(describe_mapping(corpus, target, np.array([*POLES, ""])[truth[inside]]))
                if unlabelled := (truth[inside] < 0).sum():
                    lacking = target if target in DIMENSIONS else "class that all corpora have"
                    notes.append(f"{name}: {unlabelled} clips have no {lacking} and are left out.")
            if shared := self.shared[inside].sum():
                notes.append(
                    f"{name}: {shared} clips are kept out of training, as their speakers are in another corpus too."
                )
        return list(dict.fromkeys(notes))
