"""Features of degraded audio. They go through the cache, and no audio is written."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from serjax.corpora.folders import Folder
from serjax.errors import InputError
from serjax.features.cache import digest, file_digest
from serjax.features.conditions import Step, needs_voices, parse_condition
from serjax.features.extract import Dataset, clips_of, extract
from serjax.features.extractor import Clip, Extractor

LONGEST_SECONDS = 600
# Part of the cache key: raise it when a change to a degradation would change features.
_VERSION = 1
_MOST_VOICES = 48


@dataclass(frozen=True, eq=False)
class Degradation:
    """A condition with its sources of noise. A clip's draws follow from its own samples, and so not from its batch."""

    steps: tuple[Step, ...]
    voices: Sequence[Clip] = ()
    voices_digest: str = ""

    @cached_property
    def noises(self) -> dict[str, list[str]]:
        """The recordings of each folder."""
        found = {}
        for folder in filter(None, (step.folder for step in self.steps)):
            files = [os.path.join(folder, f) for f in Folder.scan(folder).media] if os.path.isdir(folder) else [folder]
            if not files:
                raise InputError(f"{folder}: there is no audio below this folder")
            found[folder] = files
        return found

    @cached_property
    def fingerprint(self) -> str:
        try:
            contents = digest(b"".join(file_digest(file) for files in self.noises.values() for file in files)).hex()
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        amounts = [(kind, low, high, bool(folder)) for kind, low, high, folder in self.steps]
        return f"{amounts} {contents} {self.voices_digest} degradation {_VERSION}"


@dataclass(frozen=True, eq=False)
class _Degraded(Extractor):
    inner: Extractor
    degradation: Degradation

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def columns(self) -> Sequence[str]:
        return self.inner.columns

    @property
    def fingerprint(self) -> str:
        return self.inner.fingerprint and f"{self.inner.fingerprint} {self.degradation.fingerprint}"

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        from serjax.features.degraded_batches import degrade

        return self.inner.embed(degrade(signals, self.degradation))


def degraded_features(dataset: Dataset, condition: str, voices: Sequence[Dataset] = ()) -> np.ndarray:
    """The dataset's features under a condition. Babble is made from the clips of `voices`."""
    name, steps = dataset.corpus.name, parse_condition(condition)
    if not dataset.extractors or not dataset.audio["rate"].all():
        raise InputError(f"{name}: {condition} needs the audio and a feature set, which a table of features lacks")
    if dataset.audio["seconds"].max() > LONGEST_SECONDS:
        raise InputError(f"{name}: clips over {LONGEST_SECONDS // 60} minutes cannot be degraded. List their segments")
    degradation = Degradation(steps)
    if needs_voices(condition):
        heard = {
            record["digest"].tobytes(): clip
            for other in voices
            if other.audio["rate"].all()
            for record, clip in zip(other.audio, clips_of(other.corpus))
        }
        if not heard:
            raise InputError(
                f"{name}: babble is made from training speakers' audio, and there is none. Give recordings of it as "
                "noise:SNR:FOLDER"
            )
        chosen = sorted(heard)[:_MOST_VOICES]
        degradation = Degradation(steps, [heard[key] for key in chosen], digest(b"".join(chosen)).hex())
    return extract(dataset.corpus.without_table(), [_Degraded(inner, degradation) for inner in dataset.extractors]).x
