"""Several corpora side by side, with each target that they share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from serjax.core.data import Data
from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import in_one_vocabulary
from serjax.corpora.ratings import Units
from serjax.engine.jobs import Task
from serjax.errors import InputError
from serjax.features.copies import same_recordings
from serjax.features.extract import Dataset
from serjax.learners.contract import Learner
from serjax.learners.normalizers import CSHE, CorpusZScore, SpeakerZScore
from serjax.learners.pipeline import Pipeline
from serjax.learners.splits import without_shared_recordings
from serjax.learners.targets import Target
from serjax.learners.training_data import in_one_scale, numbered, usable
from serjax.models.recipe import combined
from serjax.studies.grid_study import check_names
from serjax.studies.within_corpus import clip_table

# None of them looks across corpora, so one matrix serves every training set.
NORMALIZATIONS = {"none": (), "corpus": (CorpusZScore(),), "speaker": (SpeakerZScore(),), "cshe": (CSHE("normal"),)}


def shared_outputs(corpora: Sequence[Corpus], targets: Mapping[str, Target]) -> dict[str, tuple[str, ...]]:
    """Each target's outputs that all the corpora have. It refuses corpora that cannot be used."""
    if len(corpora) < 2:
        raise InputError("at least two corpora are needed")
    check_names([corpus.name for corpus in corpora])
    _ = [corpus.speakers for corpus in corpora]
    return {name: target.shared([target.labelled(corpus) for corpus in corpora]) for name, target in targets.items()}


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of all datasets, one after another."""

    datasets: Sequence[Dataset]
    whole: Dataset
    targets: Mapping[str, Target]
    outputs: dict[str, tuple[str, ...]]

    @staticmethod
    def of(datasets: Sequence[Dataset], targets: Mapping[str, Target]) -> "Pool":
        datasets = [usable(dataset, None) for dataset in datasets]
        outputs = shared_outputs([dataset.corpus for dataset in datasets], targets)
        pool = Pool(datasets, combined(datasets), targets, outputs)
        for name in pool.names:
            if pool.shared[pool.corpus_of == name].mean() > 0.5:
                raise InputError(f"{name}: most of its recordings are in another of the corpora too")
        return pool

    @cached_property
    def _labelled(self) -> dict[str, list[Corpus]]:
        return {
            name: [in_one_vocabulary(t.labelled(d.corpus)) for d in self.datasets] for name, t in self.targets.items()
        }

    @cached_property
    def truth(self) -> dict[str, np.ndarray]:
        return {
            name: np.concatenate([target.truth(corpus, self.outputs[name]) for corpus in self._labelled[name]])
            for name, target in self.targets.items()
        }

    def units(self, corpus: str, target: str) -> dict[str, Units]:
        labelled, truth = self._labelled[target][self.names.index(corpus)], self.truth[target]
        return self.targets[target].units(labelled, self.outputs[target], truth[self.corpus_of == corpus])

    @cached_property
    def names(self) -> list[str]:
        return [dataset.corpus.name for dataset in self.datasets]

    @cached_property
    def corpus_of(self) -> np.ndarray:
        return np.repeat(self.names, [len(dataset) for dataset in self.datasets])

    @cached_property
    def speakers(self) -> np.ndarray:
        """A number for each speaker of each corpus: the same id in two corpora is two speakers."""
        return numbered(self.whole.corpus.speakers)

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
        return np.flatnonzero((self.corpus_of == corpus) & self.targets[target].known(self.truth[target]))

    @cached_property
    def _data(self) -> Data:
        x, corpora = self.whole.x, self.whole.corpus.clips["source"].to_numpy()
        return Data(x, np.empty((len(x), 0)), np.ones(len(x), bool), self.speakers, corpora)

    def normalized(self, normalization: str) -> np.ndarray:
        return np.asarray(Pipeline(NORMALIZATIONS[normalization], Learner()).normalize(self._data)[1].x)

    def task(self, target: str, training: Collection[str]) -> Task:
        """Its answers are in the units of the first training corpus."""
        inside, kind, outputs = np.isin(self.corpus_of, list(training)), self.targets[target], self.outputs[target]
        targets = np.concatenate([kind.targets(corpus, outputs) for corpus in self._labelled[target]])
        wanted = inside & kind.known(self.truth[target]) & ~self.shared
        # A learner that splits by speaker inside must not find one recording under two.
        mask = without_shared_recordings(self.recordings, self.speakers, wanted, ~inside)
        data, _ = in_one_scale(self._data._replace(targets=targets, mask=mask), kind, outputs, self._labelled[target])
        return Task(data, np.flatnonzero(~inside))

    def overview(self) -> list[dict[str, Any]]:
        """The paper's Table 1."""
        return [
            {
                "name": name,
                "counts": {
                    target: kind.counts(self.outputs[target], self.truth[target][self.corpus_of == name])
                    for target, kind in self.targets.items()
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
        return self.targets[target].erasure(f"{corpus}'s {target}", self.speakers[rows], self.truth[target][rows])

    def notes(self) -> list[str]:
        notes: list[str] = []
        for at, name in enumerate(self.names):
            inside = self.corpus_of == name
            for target in self.targets:
                notes += self._labelled[target][at].notes
                if unlabelled := inside.sum() - len(self.rows(name, target)):
                    lacking = target.replace("category", "class that all corpora have")
                    notes.append(f"{name}: {unlabelled} clips have no {lacking} and are left out.")
            if shared := self.shared[inside].sum():
                notes.append(
                    f"{name}: {shared} clips are kept out of training, as their speakers are in another corpus too."
                )
        return list(dict.fromkeys(notes))
