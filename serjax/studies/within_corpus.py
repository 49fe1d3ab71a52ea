"""What every study on one corpus shares: its splits, pooling over folds, and the caveats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from serjax.core.data import Data
from serjax.corpora.corpus import Corpus
from serjax.engine.jobs import Task
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.learners.additions import Enlarged
from serjax.learners.contract import Learner
from serjax.learners.erasure import withheld_for
from serjax.learners.pipeline import Pipeline, scaled
from serjax.learners.splits import Split, Splits, holding_out, speaker_splits
from serjax.learners.targets import CATEGORY, Target
from serjax.learners.training_data import labelled, labelled_data, usable
from serjax.studies.results import Cell, Keys
from serjax.studies.study import Findings, Fitter


@dataclass(frozen=True, eq=False)
class Experiment:
    """A labelled dataset with its splits. `truth` holds the hard labels, even where `data` has soft ones."""

    dataset: Dataset
    data: Data
    truth: np.ndarray
    splits: Splits
    target: Target = CATEGORY

    @staticmethod
    def of(
        dataset: Dataset,
        test_speakers: str | Sequence[str] | None = None,
        folds: int | str | None = None,
        soft_labels: bool = False,
        hold_out: str | None = None,
        target: Target = CATEGORY,
    ) -> "Experiment":
        """The clips that have a speaker and the target, split as `speaker_splits` does, and by a column to hold out."""
        dataset = usable(labelled(dataset, target), target)
        splits, corpus = speaker_splits(dataset, test_speakers, folds), dataset.corpus
        splits = holding_out(splits, corpus, hold_out) if hold_out else splits
        outputs = target.outputs(corpus)
        truth = target.truth(corpus, outputs)
        for split in splits.folds:
            if lack := target.lacking(outputs, truth[split.train]):
                raise InputError(f"{corpus.name}: the training clips of fold '{split.name}' have {lack}")
        return Experiment(dataset, labelled_data(dataset, target, soft_labels), truth, splits, target)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.target.outputs(self.dataset.corpus)

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([split.test for split in self.splits.folds])

    def task(self, split: Split) -> Task:
        """Training on the split's training clips, with no other label in reach, and scoring its test clips."""
        return Task(Enlarged.of(self.data).trained_on(split.train), split.test)

    def cross_validate(self, systems: Mapping[Keys, Learner], fitter: Fitter) -> Findings:
        """Fits each system in every fold and for every seed, and pools its predictions over the folds.

        A learner that needs scaled features gets them. One that would erase the label is withheld. With ratings, the
        name of each is added to every system's keys.
        """
        pipelines = {keys: scaled(self.target.learner(learner)) for keys, learner in systems.items()}
        erased, tasks = self.erased(pipelines), [self.task(split) for split in self.splits.folds]
        cells: dict[Keys, Cell] = {}
        fits = iter(fitter.fit([(pipelines[keys], task) for keys in pipelines if keys not in erased for task in tasks]))
        for keys in (keys for keys in pipelines if keys not in erased):
            scores = [[outcome.scores for outcome in next(fits)] for _ in tasks]
            parts = self.pooled(scores, pipelines[keys].log_probabilities).parts(self.target, self.outputs)
            cells |= {(*keys, *part): cell for part, cell in parts.items()}
        withheld = {(*keys, *part): erased[keys] for keys in erased for part in self.target.part_keys(self.outputs)}
        return replace(self.findings(cells), withheld=withheld)

    def erased[Key](self, pipelines: Mapping[Key, Pipeline]) -> dict[Key, str]:
        """Those that must have no figure because they normalise speakers, with the reason."""
        by_speaker = [key for key, pipeline in pipelines.items() if pipeline.by_speaker]
        return dict.fromkeys(by_speaker, withheld_for(erasure)) if by_speaker and (erasure := self.erasure()) else {}

    def findings(self, cells: Mapping[Keys, Cell]) -> Findings:
        """These cells, with the protocol and notes of this experiment."""
        corpus, names = self.dataset.corpus, self.target.score_names(self.outputs)
        notes = [*corpus.notes, *self.splits.notes, *self.target.notes(corpus, self.splits.folds)]
        return Findings(names, self._clips(), cells, self.describe([self.dataset]), notes, measure=self.target.measure)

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
        of_all = self.target.erasure(name, speakers, self.truth)
        return of_all or self.target.erasure(name, speakers[tested], self.truth[tested])

    def describe(self, feature_sets: Sequence[Dataset]) -> str:
        corpus = self.dataset.corpus
        features = ", ".join(f"{one.x.shape[1]:,} features ({one.set_name})" for one in feature_sets)
        return (
            f"{corpus.name}: {len(corpus):,} clips of {len(set(corpus.speakers))} speakers, with {features}. "
            f"{self.target.describe(self.outputs, self.truth[self.tested])} The protocol is {self.splits.description}."
        )


def check_early(
    corpus: Corpus, test_speakers: str | Sequence[str] | None, folds: int | str | None, target: Target = CATEGORY
) -> None:
    """Refuses a corpus or a split that cannot work, before any time goes into its features."""
    target.check(target.labelled(corpus))
    speaker_splits(corpus, test_speakers, folds)


def clip_table(dataset: Dataset) -> pd.DataFrame:
    """The columns that identify each clip in the results."""
    clips = dataset.corpus.clips
    return clips[[name for name in ("file", "start", "end", "speaker") if name in clips]].assign(
        corpus=dataset.corpus.name
    )
