"""The one type that every source of data is read into."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from serjax.errors import InputError

VOTES, RATED = "votes_", "rated_"
DIMENSIONS = ("arousal", "valence")
COPY_OF, FEATURE_SET = "copy_of", "feature_set"


def is_role(column: str) -> bool:
    """Whether serjax gives a meaning to this column of `Corpus.clips`. The others are metadata."""
    roles = ("file", "path", "start", "end", "speaker", "label", "split", "fold", *DIMENSIONS)
    return column in roles or column.startswith(VOTES)


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """One row of float32 features a clip, the name of each column, and the corpus's note that tells of them."""

    values: np.ndarray
    columns: tuple[str, ...]
    note: str = ""


@dataclass(frozen=True, eq=False)
class Corpus:
    """Clips with what is known about them.

    Attributes:
        name: Short name, as tables show it.
        clips: One row a clip. `file` is always there. The others are there when the source has them: `path`
            (the audio), `start` and `end` (seconds), `speaker`, `label`, `split`, `fold`, `arousal`, `valence`
            and a `votes_<class>` column for each class. Any further columns are the source's metadata.
        table: The features, when the source was a feature table.
        notes: What a reader of the results should know about how the source was read.
        synthetic: Whether the audio was synthesised, so that figures from it say nothing about speech.
        origin: The arguments with which `load_corpus` read it.
        doubt: Why the source's own features cannot be used. It is no error until they are asked for.
        scales: The stated ends of each rating's scale. Those under the empty name are of every other rating.
        label_sets: What `labels` can choose from, for a published corpus.
        shares_speakers: Whether its own split may put a speaker on both sides, and is to be used all the same.
    """

    name: str
    clips: pd.DataFrame
    table: FeatureMatrix | None = None
    notes: tuple[str, ...] = ()
    synthetic: bool = False
    origin: dict[str, Any] = field(default_factory=dict)
    doubt: str = ""
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    label_sets: tuple[str, ...] = ()
    shares_speakers: bool = False

    def __len__(self) -> int:
        return len(self.clips)

    @cached_property
    def speakers(self) -> np.ndarray:
        """Each clip's speaker id, as text. It is empty for a clip whose speaker is unknown."""
        if "speaker" not in self.clips:
            raise InputError(
                f"{self.name}: the speakers are unknown, so they cannot be kept apart. Give a speaker column, or "
                "--pattern with {speaker}, which serjax inspect may propose, or say --assume-speakers each-clip (all "
                "differ) or one (all the same)"
            )
        return self.clips["speaker"].to_numpy(str)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each clip's class, as text. It is empty for a clip that has none."""
        if "label" not in self.clips:
            continuous = [name for name in DIMENSIONS if name in self.clips]
            remedy = (
                f"--ratings {continuous[0]} or --target {continuous[0]}"
                if continuous
                else "a label column, --labels FILE, --pattern or --ratings"
            )
            raise InputError(f"{self.name}: there are no class labels. Give {remedy}")
        return self.clips["label"].to_numpy(str)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The distinct labels, sorted."""
        return tuple(sorted(set(self.labels.tolist()) - {""}))

    def take(self, rows: np.ndarray) -> "Corpus":
        """The corpus of these rows, given as indices or as a mask."""
        table = self.table and replace(self.table, values=self.table.values[rows])
        return replace(self, clips=self.clips.iloc[rows].reset_index(drop=True), table=table)

    def without_table(self) -> "Corpus":
        """The corpus as a manifest, for features that come from elsewhere."""
        notes = tuple(note for note in self.notes if self.table is None or note != self.table.note)
        return replace(
            self, clips=self.clips.drop(columns=FEATURE_SET, errors="ignore"), table=None, notes=notes, doubt=""
        )

    def noting(self, *notes: str) -> "Corpus":
        """The same corpus with further notes."""
        return replace(self, notes=self.notes + notes)


def clip_names(clips: pd.DataFrame) -> list[str]:
    """Each clip's file, followed by its times where it is a segment."""
    if "start" not in clips:
        return list(clips["file"])
    return [
        f"{file} [{start:g}-{'end' if np.isnan(end) else format(end, 'g')} s]"
        for file, start, end in zip(clips["file"], clips["start"], clips["end"])
    ]
