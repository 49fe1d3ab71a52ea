"""What every feature set implements, and decoding a batch of clips for one."""

import inspect
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from serjax.core.signal import RATE
from serjax.errors import InputError
from serjax.features.cache import KEY_BYTES, digest
from serjax.features.landmarks import LANDMARK, MOST_LANDMARKS, find_landmarks
from serjax.runtime import usable_cores

# What is kept of each clip's audio. `digest` is of its decoded samples, and `rate` is the one it was stored at.
RECORDING = np.dtype(
    [("digest", f"V{KEY_BYTES}"), ("seconds", "<f4"), ("rate", "<i4"), ("landmarks", LANDMARK, MOST_LANDMARKS)]
)
# Clips are embedded, and cached, this many samples (20 minutes) at a time.
_SAMPLES_AT_ONCE = 20 * 60 * 16000
# Decoding goes on while the first group waits for its programs to compile.
_GROUPS_AHEAD = 4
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


class Pure(NamedTuple):
    """A feature set as the JAX function `function(params, waveform, length)`."""

    function: Callable[..., Any]
    params: Any = None


class Extractor:
    """A feature set. A subclass gives `name`, `columns` and `embed`, and `extract` decodes, batches and caches for it.

    Attributes:
        name: As reports show it.
        columns: The name of each feature.
    """

    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...

        @property
        def columns(self) -> Sequence[str]: ...

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        """One row for each signal, which is 16 kHz mono float32. A row must not depend on the other signals."""
        raise NotImplementedError

    def pure(self) -> Pure:
        """What `embed` gives one signal, for use under `jit`. A set that is computed in JAX may offer it."""
        raise InputError(f"{self.name} is not computed in JAX, so it has no pure function")

    @property
    def checksum(self) -> str:
        """A digest of the weights or settings, by which a model knows its features. By default, of the attributes."""
        import joblib

        try:
            return joblib.hash(vars(self))
        except (pickle.PicklingError, TypeError):
            return ""

    @property
    def fingerprint(self) -> str:
        """The key in the cache, which changes whenever the features would. If it is empty, nothing is cached.

        By default it covers the attributes, and the whole file that defines the class.
        """
        try:
            source = Path(inspect.getfile(type(self).embed)).read_bytes()
        except (OSError, TypeError):
            return ""
        return f"{type(self).__qualname__} {digest(source).hex()} {checksum}" if (checksum := self.checksum) else ""

    def stream(self, clips: Sequence[Clip]) -> Iterator[Batch]:
        """Batches in any order. By default, threads decode the next clips while `embed` works on the last."""
        groups, reader = _decoded_groups(clips), ThreadPoolExecutor(1)
        try:
            upcoming = deque(reader.submit(next, groups, None) for _ in range(_GROUPS_AHEAD))
            while (decoded := upcoming.popleft().result()) is not None:
                upcoming.append(reader.submit(next, groups, None))
                shape = (len(decoded.signals), len(self.columns))
                values = np.asarray(self.embed(decoded.signals) if decoded.signals else np.empty(shape), np.float32)
                if values.shape != shape:
                    raise InputError(f"{self.name}: embed gave the shape {values.shape}, not {shape}")
                yield as_batch(decoded, values)
        finally:
            reader.shutdown(cancel_futures=True)


class Decoded(NamedTuple):
    positions: list[int]
    signals: list[np.ndarray]
    recordings: list[tuple[bytes, float, int, np.ndarray]]
    problems: dict[int, str]


def decode(clips: Sequence[Clip], first: int = 0) -> Decoded:
    """Reads clips, numbering them from `first`."""
    from serjax.features.audio import read_audio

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


def _decoded_groups(clips: Sequence[Clip]) -> Iterator[Decoded]:
    """Clips decoded in threads, a bounded amount of audio at a time."""
    group, samples, cores = Decoded([], [], [], {}), 0, usable_cores()
    with ThreadPoolExecutor(cores) as pool:
        started: deque[Future[Decoded]] = deque()
        ahead, longest = 1, 1
        for done in range(len(clips)):
            upcoming = range(done + len(started), min(done + ahead, len(clips)))
            started.extend(pool.submit(decode, [clips[at]], at) for at in upcoming)
            positions, signals, recordings, problems = started.popleft().result()
            group.positions.extend(positions)
            group.signals.extend(signals)
            group.recordings.extend(recordings)
            group.problems.update(problems)
            samples, longest = samples + sum(map(len, signals)), max(longest // 2, *map(len, signals), 1)
            # Long recordings are read one at a time.
            ahead = min(4 * cores, max(1, _SAMPLES_AT_ONCE // 4 // longest))
            if samples >= _SAMPLES_AT_ONCE or done == len(clips) - 1:
                yield group
                # One that is several groups long takes as many places in the queue.
                yield from [Decoded([], [], [], {})] * min(samples // _SAMPLES_AT_ONCE - 1, _GROUPS_AHEAD)
                group, samples = Decoded([], [], [], {}), 0
