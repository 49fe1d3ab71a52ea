"""Running an encoder on clips of any length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import PyTree

from serjax.core.encoders.states import EncoderShape, encoder_embedding, encoder_states
from serjax.features.batcher import Batcher
from serjax.features.encoders import STATISTICS

# In steps of 20 ms. The gaps between them are padding.
_BUCKETS = [320 * steps for steps in (48, 72, 96, 112, 128, 144, 168, 192, 224, 272, 352, 480, 704, 1024)]
_SAMPLES_A_CORE = 320 * 864


@dataclass(frozen=True)
class _Embed:
    """Equal for encoders of one shape, which then share their compiled programs. With no pooling, the last states."""

    shape: EncoderShape
    pooling: str | None
    layers: range

    def __call__(self, params: PyTree, waveform: jax.Array, length: jax.Array) -> jax.Array:
        if self.pooling is None:
            return encoder_states(self.shape, params, waveform, length)[self.layers[-1]]
        by_layer = encoder_embedding(self.shape, params, waveform, length, self.pooling).reshape(
            self.shape.layers + 1, -1
        )
        return by_layer[self.layers.start : self.layers.stop].ravel()


class Loaded:
    """An encoder whose weights are on this host's devices. A clip over 30 seconds is cut into equal windows."""

    def __init__(self, shape: EncoderShape, params: PyTree, pooling: str, layers: range) -> None:
        self.shape = shape
        self._pooling, buckets = (
            pooling,
            [*(size for size in _BUCKETS if size < self.shape.longest), self.shape.longest],
        )
        self.pooled = Batcher(_Embed(self.shape, pooling, layers), buckets, _SAMPLES_A_CORE, params=params)
        self._unpooled = replace(self.pooled, function=_Embed(self.shape, None, layers))

    def _by_window(self, batcher: Batcher, signals: Sequence[np.ndarray]) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        clips = [np.array_split(signal, -(-len(signal) // self.shape.longest)) for signal in signals]
        found = iter(batcher([window for clip in clips for window in clip]))
        return [[(window, next(found)) for window in clip] for clip in clips]

    def frames(self, signals: Sequence[np.ndarray]) -> list[np.ndarray]:
        clips = self._by_window(self._unpooled, signals)
        return [np.concatenate([found[: self.shape.frames_in(len(w))] for w, found in clip]) for clip in clips]

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([self._merged(*zip(*clip)) for clip in self._by_window(self.pooled, signals)])

    def _merged(self, windows: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> np.ndarray:
        """The statistics over all windows, from those of each. For `speech`, a window counts by its level."""
        if len(found) == 1:
            return found[0]
        shape = len(found), -1, len(STATISTICS[self._pooling]), self.shape.width
        means, deviations, *trends = np.moveaxis(np.reshape(found, shape).astype(float), 2, 0)
        weights = np.array([w.std() + 1e-9 if trends else self.shape.frames_in(len(w)) for w in windows], float)
        mean, *trends = (np.average(part, axis=0, weights=weights) for part in (means, *trends))
        variance = np.average(deviations**2 + (means - mean) ** 2, axis=0, weights=weights)
        return np.stack([mean, np.sqrt(variance), *trends], axis=1).astype(np.float32).ravel()
