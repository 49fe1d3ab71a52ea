"""What a model is asked to recognise. All that depends on the kind of target is asked of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from serjax.corpora.cells import is_number, to_number
from serjax.corpora.corpus import VOTES, Corpus
from serjax.corpora.dimensions import POLES, with_dimension
from serjax.corpora.labels import canonical, in_one_vocabulary
from serjax.corpora.ratings import Units
from serjax.errors import InputError, listing
from serjax.learners.contract import Learner
from serjax.learners.erasure import label_erasure
from serjax.learners.splits import Split

MOST_CLASSES = 200
_FEW_CLIPS = 5


class Target:
    """The classes to recognise. This one is the corpus's own. A subclass may derive others, as from its metadata.

    A model has a score for each of its *outputs*, which here are the classes. The *truth* is each clip's number among
    them, or -1. `Ratings` is the other kind.

    Attributes:
        name: As a model and a run record it.
        noun: What a clip without it lacks.
        keys: The keys that it adds to those of the results.
        measure: The name of the figure that tells how well it is recognised.
        fewest_outputs: To learn or to test anything.
    """

    name: str = "category"
    noun: str = "label"
    keys: tuple[str, ...] = ()
    measure: str = "ua"
    fewest_outputs: int = 2

    def labelled(self, corpus: Corpus) -> Corpus:
        """The corpus with this target in its `label` column, which is empty for a clip that has none."""
        return corpus

    def outputs(self, corpus: Corpus) -> tuple[str, ...]:
        return corpus.classes

    def check(self, corpus: Corpus) -> None:
        classes = corpus.classes
        if len(classes) < 2:
            raise InputError(
                f"{corpus.name}: at least two classes are needed, but it has only {listing(classes) or 'none'}"
            )
        if _are_measurements(classes, len(corpus)):
            raise InputError(
                f"{corpus.name}: its labels are {len(classes):,} distinct numbers, such as {listing(classes[:3])}, and "
                "so look like ratings. Give --ratings label to learn them as such"
            )
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"{corpus.name}: {len(classes)} classes are past the limit of {MOST_CLASSES}: {listing(classes, 4)}"
            )

    def truth(self, corpus: Corpus, outputs: Sequence[str]) -> np.ndarray:
        return pd.Index(outputs, dtype=object).get_indexer(corpus.labels)

    def known(self, truth: np.ndarray) -> np.ndarray:
        return truth >= 0

    def has_votes(self, corpus: Corpus) -> bool:
        return any(VOTES + label in corpus.clips for label in corpus.classes)

    def targets(self, corpus: Corpus, outputs: Sequence[str], soft_labels: bool = False) -> np.ndarray:
        """What `Data` holds. With `soft_labels`, a clip's shares of votes, or its label if it has no votes."""
        targets = (self.truth(corpus, outputs)[:, None] == np.arange(len(outputs))).astype(np.float32)
        if not soft_labels:
            return targets
        columns = [VOTES + label for label in outputs]
        if not self.has_votes(corpus):
            raise InputError(f"{corpus.name}: soft labels need votes, in columns such as {columns[0]}")
        votes = corpus.clips.reindex(columns=columns).fillna(0).to_numpy(np.float32)
        total = votes.sum(axis=1, keepdims=True)
        return np.where(total > 0, votes / np.where(total > 0, total, 1), targets)

    def learner(self, learner: Learner) -> Learner:
        """The learner in the form that learns this target."""
        if learner.regresses:
            raise InputError(f"{learner.describe()} learns ratings, not classes. Name them with ratings=")
        return learner

    def counts(self, outputs: Sequence[str], truth: np.ndarray) -> dict[str, int]:
        return dict(zip(outputs, np.bincount(truth[truth >= 0], minlength=len(outputs)).tolist()))

    def lacking(self, outputs: Sequence[str], truth: np.ndarray) -> str:
        """Why nothing can be learnt from these clips, or nothing."""
        seen = [name for name, count in self.counts(outputs, truth).items() if count]
        return f"only the class {listing(seen) or 'none'}, but at least two are needed" * (len(seen) < 2)

    def erasure(self, name: str, speakers: np.ndarray, truth: np.ndarray) -> str:
        """Why normalising these speakers would mislead, or nothing."""
        return label_erasure(name, speakers, truth)

    def part_keys(self, outputs: Sequence[str]) -> list[tuple[str, ...]]:
        """The values of `keys` for each figure that one model gives."""
        return [()]

    def part(self, number: int, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the scores behind one such figure."""
        return truth, scores

    def score_names(self, outputs: Sequence[str]) -> tuple[str, ...]:
        """Those of a part's scores."""
        return tuple(outputs)

    def spelling(self, output: str) -> str:
        """An output's name in every corpus."""
        return canonical(output)

    def units(self, corpus: Corpus, outputs: Sequence[str], truth: np.ndarray) -> dict[str, Units]:
        """Of the outputs that have any, from these clips."""
        return {}

    def shared(self, corpora: Sequence[Corpus]) -> tuple[str, ...]:
        """The outputs that all these labelled corpora have."""
        classes = tuple(sorted(set.intersection(*(set(in_one_vocabulary(corpus).classes) for corpus in corpora))))
        if len(classes) < 2:
            names = listing(corpus.name for corpus in corpora)
            raise InputError(f"{names} have {listing(classes) or 'no class'} in common. --merge renames classes")
        return classes

    def describe(self, outputs: Sequence[str], truth: np.ndarray, which: str = "") -> str:
        """A sentence on what the figures of these test clips are of."""
        classes = [name for name, count in self.counts(outputs, truth).items() if count]
        return (
            f"UA is over {len(classes)} classes{which} ({listing(classes, 30)}), so chance is {1 / len(classes):.1%}."
        )

    def notes(self, corpus: Corpus, splits: Sequence[Split]) -> list[str]:
        """What a reader should know of how it is spread over the folds."""
        notes, labels = [], corpus.labels
        if untested := set(corpus.classes) - {label for split in splits for label in labels[split.test].tolist()}:
            rest = listing([label for label in corpus.classes if label not in untested], 30)
            notes.append(f"No test clip is {listing(sorted(untested), 30)}, so UA averages only {rest}.")
        for split in splits:
            trained, tested = (Counter(labels[rows].tolist()) for rows in (split.train, split.test))
            if unseen := set(corpus.classes) - set(trained):
                notes.append(
                    f"Fold '{split.name}' has no training clip of {listing(sorted(unseen), 30)} in {corpus.name}."
                )
            voices = Counter(label for label, _ in set(zip(labels[split.train], corpus.speakers[split.train])))
            if barely := [
                f"{label} ({trained[label]} clips of {voices[label]} speakers)"
                for label in sorted(set(tested) & set(trained))
                if trained[label] < max(_FEW_CLIPS, tested[label] / 4) or voices[label] == 1 < max(voices.values())
            ]:
                notes.append(f"Fold '{split.name}' tests what it has barely seen: {listing(barely)} in {corpus.name}.")
        return notes


CATEGORY = Target()


def _are_measurements(classes: Sequence[str], clips: int) -> bool:
    """Whole numbers may be the codes of classes, unless they are very many or have few clips each."""
    if not all(map(is_number, classes)):
        return False
    has_fractions = any(to_number(label) % 1 for label in classes)
    return len(classes) > (10 if has_fractions else 20 if clips < 5 * len(classes) else 50)


@dataclass(frozen=True)
class Dimension(Target):
    """Binary arousal or valence."""

    name: str
    label_map: Mapping[str, str] | None = None

    def labelled(self, corpus: Corpus) -> Corpus:
        return with_dimension(corpus, self.name, self.label_map)

    def shared(self, corpora: Sequence[Corpus]) -> tuple[str, ...]:
        for corpus in corpora:
            for pole in set(POLES) - set(corpus.classes):
                raise InputError(f"{corpus.name}: no clip has {pole} {self.name}. Leave the corpus or the target out")
        return POLES
