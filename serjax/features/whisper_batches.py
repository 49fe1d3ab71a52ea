"""Running the Whisper encoder on clips of any length."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree

from serjax.core.encoders.whisper import SAMPLES_A_FRAME, WhisperShape, whisper_embedding
from serjax.core.signal.frames import HOP
from serjax.features.batcher import Batcher
from serjax.features.whisper_weights import load_whisper

# In frames of 20 ms. The gaps between them are padding.
_BUCKETS = (48, 72, 96, 112, 128, 144, 168, 192, 224, 272, 352, 480, 704, 1024)
_FRAMES_A_CORE = 864


@dataclass(frozen=True)
class _Embed:
    """Equal for encoders of one shape, which then share their compiled programs."""

    shape: WhisperShape

    def __call__(self, params: PyTree, waveform: jax.Array, length: jax.Array) -> jax.Array:
        return whisper_embedding(self.shape, params, waveform, length)


class Encoder:
    """An encoder whose weights are on this host's devices."""

    def __init__(self, folder: Path) -> None:
        self.shape, params = load_whisper(folder)
        frames = [*(size for size in _BUCKETS if size < self.shape.frames), self.shape.frames]
        buckets = [size * SAMPLES_A_FRAME for size in frames]
        self.batcher = Batcher(_Embed(self.shape), buckets, _FRAMES_A_CORE * SAMPLES_A_FRAME, params=params)

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        """Each clip's means and deviations. A clip over 30 seconds is cut into equal windows and pooled over all."""
        clips = [np.array_split(signal, -(-len(signal) // self.batcher.buckets[-1])) for signal in signals]
        found = iter(self.batcher([window for clip in clips for window in clip]))
        return np.stack([self._merged(np.stack([next(found) for _ in clip]), clip) for clip in clips])

    def _merged(self, moments: np.ndarray, windows: list[np.ndarray]) -> np.ndarray:
        """The mean and deviation over all windows, from those of each."""
        if len(moments) == 1:
            return moments[0]
        means, deviations = np.moveaxis(moments.astype(float).reshape(len(moments), -1, 2, self.shape.width), 2, 0)
        frames = [(len(window) // HOP + 1) // 2 for window in windows]
        mean = np.average(means, axis=0, weights=frames)
        variance = np.average(deviations**2 + (means - mean) ** 2, axis=0, weights=frames)
        return np.stack([mean, np.sqrt(variance)], axis=1).astype(np.float32).ravel()
