"""Degrading many clips, one step at a time through the batcher."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from serjax.core.signal import RATE
from serjax.core.signal.degradation import add_noise, change_gain, change_speed, pink_noise, reverberate, telephone
from serjax.core.signal.frames import WINDOW
from serjax.errors import InputError
from serjax.features.audio import SHORTEST_SECONDS, duration, prepare_signal, read_audio
from serjax.features.batcher import Batcher
from serjax.features.cache import digest
from serjax.features.degraded import Degradation
from serjax.features.extractor import Clip

_BUCKETS = [2**power for power in range(16, 28)]
_TALKERS = 6
# Each is a function of the key, the padded clip, its amount and its length. Recorded noise is a second column.
_STEPS: dict[str, Callable[..., jax.Array]] = {
    "noise": lambda key, clip, snr, length: add_noise(
        clip, jax.random.normal(key, clip.shape, clip.dtype), snr, length
    ),
    "pink": lambda key, clip, snr, length: add_noise(clip, pink_noise(key, len(clip)), snr, length),
    "recorded": lambda key, pair, snr, length: add_noise(pair[:, 0], pair[:, 1], snr, length),
    "telephone": lambda key, clip, _, length: telephone(clip, length),
    "reverb": reverberate,
    "gain": lambda key, clip, decibels, length: change_gain(clip, decibels),
}


def _step(
    kind: str, speed: float, _: None, clip: jax.Array, length: jax.Array, seed: jax.Array, amount: jax.Array
) -> jax.Array:
    if kind == "speed":
        return change_speed(clip, speed, length)
    return _STEPS[kind](jax.random.key(seed), clip, amount, length)


@functools.cache
def _batcher(kind: str, speed: float) -> Batcher:
    return Batcher(functools.partial(_step, kind, speed), _BUCKETS, 8 * _BUCKETS[0], together=1)


def degrade(signals: Sequence[np.ndarray], degradation: Degradation) -> list[np.ndarray]:
    salt = degradation.fingerprint.encode()
    draws = [np.random.default_rng(list(digest(salt + digest(signal.data)))) for signal in signals]
    voices = [_read(clip) for clip in degradation.voices]
    for kind, low, high, folder in degradation.steps:
        speed = low if kind == "speed" else 1.0
        lengths = [max(int(len(signal) / speed), WINDOW) for signal in signals]
        if folder or kind == "babble":
            files = degradation.noises.get(folder)
            noises = [_recorded(rng, files, n) if files else _babble(rng, voices, n) for rng, n in zip(draws, lengths)]
            kind, signals = "recorded", [np.stack(pair, axis=1) for pair in zip(signals, noises)]
        seeds = np.array([rng.integers(2**32) for rng in draws], np.uint32)
        amounts = np.array([rng.uniform(low, high) for rng in draws], np.float32)
        signals = [found[:length] for found, length in zip(_batcher(kind, speed)(signals, seeds, amounts), lengths)]
    return [prepare_signal(signal, RATE) for signal in signals]


def _looped(rng: np.random.Generator, sound: np.ndarray, samples: int) -> np.ndarray:
    return np.resize(np.roll(sound, -rng.integers(len(sound))), samples)


def _babble(rng: np.random.Generator, voices: list[np.ndarray], samples: int) -> np.ndarray:
    talkers = [voices[at] for at in rng.choice(len(voices), _TALKERS, replace=len(voices) < _TALKERS)]
    return np.sum([_looped(rng, voice, samples) / (voice.std() + 1e-9) for voice in talkers], axis=0)


def _recorded(rng: np.random.Generator, files: list[str], samples: int) -> np.ndarray:
    """A stretch of a random file. Silence cannot be brought to any level, so it is drawn again."""
    for _ in range(20):
        file, seconds = files[rng.integers(len(files))], samples / RATE + SHORTEST_SECONDS
        try:
            spare = duration(file) - seconds
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        start = rng.uniform(0, max(spare, 0))
        sound = _read(Clip(file, start, start + seconds) if spare > 0 else Clip(file))
        if (noise := sound[:samples] if len(sound) >= samples else _looped(rng, sound, samples)).any():
            return noise
    raise InputError(f"{file}: this noise, and the others that were tried, are silent")


def _read(clip: Clip) -> np.ndarray:
    try:
        return read_audio(*clip).signal
    except InputError as error:
        raise InputError(f"{clip.path}: {error}") from error
