"""Continuous ratings as a target, and finding a target by the settings that name it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from serjax.corpora.corpus import RATED, Corpus
from serjax.corpora.ratings import Units, has_rating, no_such_rating, rating_of, scale_of
from serjax.errors import InputError, listed, listing
from serjax.learners.contract import Learner
from serjax.learners.erasure import rating_erasure
from serjax.learners.splits import Split
from serjax.learners.targets import CATEGORY, Dimension, Target

MOST_RATINGS = 64


@dataclass(frozen=True)
class Ratings(Target):
    """Columns of numbers to learn. They are the outputs, and the truth has a column of each, with NaN for a gap."""

    names: Sequence[str]

    name = "ratings"
    noun = "rating"
    keys = ("rating",)
    measure = "ccc"
    fewest_outputs = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(listed(self.names)))
        if not 0 < len(self.names) <= MOST_RATINGS:
            raise InputError(f"--ratings takes from 1 to {MOST_RATINGS} columns")

    def labelled(self, corpus: Corpus) -> Corpus:
        """With those of the ratings that it has, each under one name in every corpus."""
        if not (found := {RATED + name: rating_of(corpus, name) for name in self.outputs(corpus)}):
            raise no_such_rating(corpus, self.names[0])
        return replace(corpus, clips=corpus.clips.assign(**found))

    def outputs(self, corpus: Corpus) -> tuple[str, ...]:
        return tuple(name for name in self.names if has_rating(corpus, name))

    def check(self, corpus: Corpus) -> None:
        truth = np.transpose([rating_of(corpus, name) for name in self.names])
        if lack := self.lacking(self.names, truth):
            raise InputError(f"{corpus.name}: its clips have {lack}")

    def truth(self, corpus: Corpus, outputs: Sequence[str]) -> np.ndarray:
        return corpus.clips.reindex(columns=[RATED + name for name in outputs]).to_numpy(np.float32)

    def known(self, truth: np.ndarray) -> np.ndarray:
        return ~np.isnan(truth).reshape(len(truth), -1).all(axis=1)

    def has_votes(self, corpus: Corpus) -> bool:
        return False

    def targets(self, corpus: Corpus, outputs: Sequence[str], soft_labels: bool = False) -> np.ndarray:
        return self.truth(corpus, outputs)

    def learner(self, learner: Learner) -> Learner:
        return learner.as_regressor()

    def counts(self, outputs: Sequence[str], truth: np.ndarray) -> dict[str, int]:
        return dict(zip(outputs, (~np.isnan(truth)).sum(axis=0).tolist()))

    def lacking(self, outputs: Sequence[str], truth: np.ndarray) -> str:
        flat = [name for name, values in zip(outputs, truth.T) if len(np.unique(values[~np.isnan(values)])) < 2]
        return f"no two different values of {listing(flat)}" * bool(flat)

    def erasure(self, name: str, speakers: np.ndarray, truth: np.ndarray) -> str:
        return next(filter(None, (rating_erasure(name, speakers, values) for values in truth.T)), "")

    def part_keys(self, outputs: Sequence[str]) -> list[tuple[str, ...]]:
        return [(name,) for name in outputs]

    def part(self, number: int, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return truth[:, number], scores[..., [number]]

    def score_names(self, outputs: Sequence[str]) -> tuple[str, ...]:
        return ("answer",)

    def spelling(self, output: str) -> str:
        return output

    def units(self, corpus: Corpus, outputs: Sequence[str], truth: np.ndarray) -> dict[str, Units]:
        rated = ((name, values) for name, values in zip(outputs, truth.T) if not np.isnan(values).all())
        return {name: Units.of(values, scale_of(corpus, name)) for name, values in rated}

    def shared(self, corpora: Sequence[Corpus]) -> tuple[str, ...]:
        for corpus in corpora:
            self.check(corpus)
        return tuple(self.names)

    def describe(self, outputs: Sequence[str], truth: np.ndarray, which: str = "") -> str:
        ranges = [
            f"{name} ({(~np.isnan(values)).sum():,} test clips, from {np.nanmin(values):g} to {np.nanmax(values):g})"
            for name, values in zip(outputs, truth.T)
            if not np.isnan(values).all()
        ]
        return f"The ratings{which} are {listing(ranges, MOST_RATINGS)}."

    def notes(self, corpus: Corpus, splits: Sequence[Split]) -> list[str]:
        counts = self.counts(self.names, self.truth(corpus, self.names)[np.concatenate([s.test for s in splits])])
        return [f"{corpus.name}: no test clip has a rating of {name}." for name, count in counts.items() if not count]


def find_target(
    target: str | Target = "category", label_map: Mapping[str, str] | None = None, ratings: str | Sequence[str] = ()
) -> Target:
    """These ratings, a target by the name `category`, `arousal` or `valence`, or the user's own."""
    if ratings:
        if target != "category":
            raise InputError("give --target for classes or --ratings for numbers, not both")
        return Ratings(ratings)
    if isinstance(target, Target):
        return target
    return CATEGORY if target == "category" else Dimension(target, label_map)


def find_targets(
    targets: Sequence[str], label_map: Mapping[str, str] | None, ratings: str | Sequence[str]
) -> dict[str, Target]:
    """Each by itself and by its name. Ratings take the place of the targets."""
    return {name: Ratings([name]) for name in listed(ratings)} or {n: find_target(n, label_map) for n in targets}
