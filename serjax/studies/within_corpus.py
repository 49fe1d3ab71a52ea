"""What every study on one corpus shares: its splits, pooling over folds, and the caveats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from serjax.core.data import Data
from serjax.corpora.corpus import Corpus
from serjax.engine.jobs import Task
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.learners.contract import Learner
from serjax.learners.erasure import label_erasure
from serjax.learners.pipeline import scaled
from serjax.learners.splits import Split, Splits, holding_out, speaker_splits
from serjax.learners.training_data import as_data, check_classes, usable
from serjax.studies.results import Cell, Keys
from serjax.studies.study import Findings, Fitter

_FEW_CLIPS = 5


@dataclass(frozen=True, eq=False)
class Experiment:
    """A labelled dataset with its splits. `truth` holds the hard labels, even where `data` has soft ones."""

    dataset: Dataset
    data: Data
    truth: np.ndarray
    splits: Splits

    @staticmethod
    def of(
        dataset: Dataset,
        test_speakers: str | Sequence[str] | None = None,
        folds: int | str | None = None,
        soft_labels: bool = False,
        hold_out: str | None = None,
    ) -> "Experiment":
        """The clips that have a speaker and a label, split as `speaker_splits` does, and by a column to hold out."""
        dataset = usable(dataset)
        splits, corpus = speaker_splits(dataset, test_speakers, folds), dataset.corpus
        splits = holding_out(splits, corpus, hold_out) if hold_out else splits
        for split in splits.folds:
            if len(seen := set(corpus.labels[split.train].tolist())) < 2:
                raise InputError(
                    f"{corpus.name}: the training clips of fold '{split.name}' have only the class "
                    f"{listing(seen) or 'none'}, but at least two are needed"
                )
        return Experiment(
            dataset, as_data(dataset, soft_labels), np.searchsorted(corpus.classes, corpus.labels), splits
        )

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([split.test for split in self.splits.folds])

    def task(self, split: Split) -> Task:
        """Training on the split's training clips, with no other label in reach, and scoring its test clips."""
        return Task(self.data._replace(mask=split.train, targets=self.data.targets * split.train[:, None]), split.test)

    def cross_validate(self, systems: Mapping[Keys, Learner], fitter: Fitter) -> Findings:
        """Fits each system in every fold and for every seed, and pools its predictions over the folds.

        A learner that needs scaled features gets them. One that would erase the label is withheld.
        """
        pipelines = {keys: scaled(learner) for keys, learner in systems.items()}
        erasure = self.erasure() if any(pipeline.by_speaker for pipeline in pipelines.values()) else ""
        erased = [keys for keys, pipeline in pipelines.items() if erasure and pipeline.by_speaker]
        tasks, cells = [self.task(split) for split in self.splits.folds], {}
        fits = iter(fitter.fit([(pipelines[keys], task) for keys in pipelines if keys not in erased for task in tasks]))
        for keys in (keys for keys in pipelines if keys not in erased):
            scores = [[outcome.scores for outcome in next(fits)] for _ in tasks]
            cells[keys] = self.pooled(scores, pipelines[keys].log_probabilities)
        reason = f"Figures that normalise speakers are withheld: {erasure}."
        return replace(self.findings(cells), withheld=dict.fromkeys(erased, reason))

    def findings(self, cells: Mapping[Keys, Cell]) -> Findings:
        """These cells, with the protocol and notes of this experiment."""
        return Findings(self.dataset.corpus.classes, self._clips(), cells, self.describe([self.dataset]), self._notes())

    def _clips(self) -> pd.DataFrame:
        fold = np.full(len(self.dataset), "", object)
        for split in self.splits.folds:
            fold[split.test] = split.name
        return clip_table(self.dataset).assign(fold=fold)

    def pooled(self, scores: Sequence[Sequence[np.ndarray] | np.ndarray], log_probabilities: bool) -> Cell:
        """One cell from the scores of each fold and seed."""
        order = np.argsort(self.tested)
        joined = np.concatenate(scores, axis=1)[:, order]
        return Cell(self.tested[order], self.truth[self.tested[order]], np.exp(joined) if log_probabilities else joined)

    def erasure(self) -> str:
        """Why normalising each speaker would mislead, among all clips or among those tested, or nothing."""
        name, speakers, tested = self.dataset.corpus.name, self.data.speakers, self.tested
        return label_erasure(name, speakers, self.truth) or label_erasure(name, speakers[tested], self.truth[tested])

    def describe(self, feature_sets: Sequence[Dataset]) -> str:
        corpus = self.dataset.corpus
        features = ", ".join(f"{one.x.shape[1]:,} features ({one.set_name})" for one in feature_sets)
        classes = np.array(corpus.classes)[np.unique(self.truth[self.tested])]
        return (
            f"{corpus.name}: {len(corpus):,} clips of {len(set(corpus.speakers))} speakers, with "
            f"{features}. "
            f"UA is over {len(classes)} classes ({listing(classes, 12)}), so "
            f"chance is {100 / len(classes):.1f}%. The protocol is {self.splits.description}."
        )

    def _notes(self) -> list[str]:
        corpus = self.dataset.corpus
        notes = [*corpus.notes, *self.splits.notes]
        if untested := set(corpus.classes) - set(corpus.labels[self.tested].tolist()):
            rest = listing([label for label in corpus.classes if label not in untested], 30)
            notes.append(f"No test clip is {listing(sorted(untested), 30)}, so UA averages only {rest}.")
        for split in self.splits.folds:
            trained, tested = (Counter(corpus.labels[rows].tolist()) for rows in (split.train, split.test))
            if unseen := set(corpus.classes) - set(trained):
                notes.append(
                    f"Fold '{split.name}' has no training clip of {listing(sorted(unseen), 30)} in {corpus.name}."
                )
            voices = Counter(label for label, _ in set(zip(corpus.labels[split.train], corpus.speakers[split.train])))
            if barely := [
                f"{label} ({trained[label]} clips of {voices[label]} speakers)"
                for label in sorted(set(tested) & set(trained))
                if trained[label] < max(_FEW_CLIPS, tested[label] / 4) or voices[label] == 1 < max(voices.values())
            ]:
                notes.append(f"Fold '{split.name}' tests what it has barely seen: {listing(barely)} in {corpus.name}.")
        return notes


def check_early(corpus: Corpus, test_speakers: str | Sequence[str] | None, folds: int | str | None) -> None:
    """Refuses a corpus or a split that cannot work, before any time goes into its features."""
    check_classes(corpus)
    speaker_splits(corpus, test_speakers, folds)


def clip_table(dataset: Dataset) -> pd.DataFrame:
    """The columns that identify each clip in the results."""
    clips = dataset.corpus.clips
    return clips[[name for name in ("file", "start", "end", "speaker") if name in clips]].assign(
        corpus=dataset.corpus.name
    )
