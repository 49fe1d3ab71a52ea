"""What every feature set implements, and decoding a batch of clips for one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from serjax.errors import InputError
from serjax.features.cache import KEY_BYTES, digest
from serjax.features.landmarks import LANDMARK, MOST_LANDMARKS, find_landmarks

# What is kept of each clip's audio. `digest` is of its decoded samples, and `rate` is the one it was stored at.
RECORDING = np.dtype(
    [("digest", f"V{KEY_BYTES}"), ("seconds", "<f4"), ("rate", "<i4"), ("landmarks", LANDMARK, MOST_LANDMARKS)]
)
PAST_THE_END = "the segment goes past the end of the recording"


class Clip(NamedTuple):
    """A file, or its part from `start` to `end` seconds. An end of NaN is the end of the file."""

    path: str
    start: float = 0.0
    end: float = np.nan


class Batch(NamedTuple):
    """Features for the clips at `positions`, and why the clips in `problems` have none."""

    positions: list[int]
    values: np.ndarray
    recordings: np.ndarray
    problems: dict[int, str]


class Extractor(Protocol):
    """A feature set. `fingerprint` changes whenever the features would."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def checksum(self) -> str:
        """A digest of the weights or configuration, where the name alone does not fix them."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        """One row for each signal from `prepare_signal`."""

    def stream(self, clips: Sequence[Clip]) -> Iterator[Batch]:
        """Decodes and embeds clips on every core, yielding batches in any order."""


class Decoded(NamedTuple):
    positions: list[int]
    signals: list[np.ndarray]
    recordings: list[tuple[bytes, float, int, np.ndarray]]
    problems: dict[int, str]


def decode(clips: Sequence[Clip], first: int = 0) -> Decoded:
    """Reads clips, numbering them from `first`."""
    from serjax.features.audio import RATE, read_audio

    decoded = Decoded([], [], [], {})
    for position, clip in enumerate(clips, first):
        try:
            signal, rate = read_audio(*clip)
            decoded.signals.append(signal)
            decoded.recordings.append((digest(signal.data), len(signal) / RATE, rate, find_landmarks(signal, RATE)))
            decoded.positions.append(position)
        except InputError as error:
            decoded.problems[position] = str(error)
    return decoded


def as_batch(decoded: Decoded, values: np.ndarray) -> Batch:
    """Pairs decoded clips with their features. A row that is not finite becomes a problem."""
    good = np.isfinite(values).all(axis=1)
    positions = np.array(decoded.positions, int)
    problems = dict.fromkeys(positions[~good].tolist(), "too short for these features, or they are not finite")
    recordings = np.array(decoded.recordings, RECORDING)
    return Batch(positions[good].tolist(), values[good], recordings[good], decoded.problems | problems)


def concatenate(batches: Sequence[Batch]) -> Batch:
    return Batch(
        [position for batch in batches for position in batch.positions],
        np.concatenate([batch.values for batch in batches]),
        np.concatenate([batch.recordings for batch in batches]),
        {position: problem for batch in batches for position, problem in batch.problems.items()},
    )
