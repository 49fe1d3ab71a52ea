"""Whether a clip holds speech, and where a long recording pauses."""

import itertools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from serjax.core.signal import RATE
from serjax.core.signal.speech import SPEECH_HOP, SPEECH_WINDOW, speech_likeness
from serjax.features.batcher import Batcher
from serjax.features.extractor import Extractor

# Steady noise reaches about 0.05, and all but a few of the faintest acted clips 0.08.
LEAST_LIKENESS = 0.065
# In frames of 20 ms. A piece of a long recording brings along the context that its first and last frames need.
_PIECE, _CONTEXT = 3000, 50
_SHORTEST_PAUSE, _MARGIN, _SHORTEST_TURN = 25, 15, 5
_BUCKETS = [256 * SPEECH_HOP, 768 * SPEECH_HOP, (_PIECE + 2 * _CONTEXT) * SPEECH_HOP]


def _likeness(_: None, waveform: jax.Array, length: jax.Array) -> jax.Array:
    return speech_likeness(waveform, length)


_BATCHER = Batcher(_likeness, _BUCKETS, 2**19, together=1)


def likeness(signals: Sequence[np.ndarray]) -> list[np.ndarray]:
    """`speech_likeness` of signals of any length."""
    spans = [range(0, max(len(signal) - SPEECH_WINDOW, 0) // SPEECH_HOP + 1, _PIECE) for signal in signals]
    pieces = [
        signal[max(at - _CONTEXT, 0) * SPEECH_HOP : (at + _PIECE + _CONTEXT) * SPEECH_HOP]
        for signal, starts in zip(signals, spans)
        for at in starts
    ]
    found = iter(_BATCHER(pieces))
    return [np.concatenate([next(found)[min(at, _CONTEXT) :][:_PIECE] for at in own])[: own.stop] for own in spans]


class SpeechCheck(Extractor):
    """As a feature, it is decoded in threads and cached."""

    name, columns, fingerprint = "speech detection", ("speech_likeness",), "speech likeness 1"

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([[found.max()] for found in likeness(signals)])


def find_turns(signal: np.ndarray, longest: float = 10.0) -> list[tuple[float, float]]:
    """The start and end, in seconds, of each stretch of speech between pauses of half a second or more.

    Args:
        signal: Floats at 16 kHz.
        longest: A turn of more seconds than this is cut where it is least like speech.
    """
    (found,) = likeness([signal])
    voiced: np.ndarray = np.flatnonzero(found > LEAST_LIKENESS)
    runs = np.split(voiced, np.flatnonzero(np.diff(voiced) > _SHORTEST_PAUSE) + 1)
    runs = [run for run in runs if len(run) >= _SHORTEST_TURN]
    # The margins hold unvoiced sounds. Two turns share the pause between them.
    limits = [0, *(int(before[-1] + after[0]) // 2 for before, after in itertools.pairwise(runs)), len(found)]
    spans = [
        (max(run[0] - _MARGIN, low), min(run[-1] + _MARGIN, high)) for run, low, high in zip(runs, limits, limits[1:])
    ]
    frames = [part for span in spans for part in _no_longer(found, *span, max(round(longest * RATE / SPEECH_HOP), 4))]

    def seconds(frame: int) -> float:
        return round({0: 0, len(found): len(signal)}.get(frame, int(frame + 1) * SPEECH_HOP) / RATE, 3)

    return [(seconds(first), seconds(last)) for first, last in frames]


def _no_longer(found: np.ndarray, first: int, last: int, most: int) -> Iterator[tuple[int, int]]:
    while last - first > most:
        earliest, latest = first + most // 4, min(first + most, last - most // 4)
        cut = earliest + int(found[earliest:latest].argmin())
        yield first, cut
        first = cut
    yield first, last
