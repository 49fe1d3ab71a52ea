"""Running the Whisper encoder on many clips: windows, length buckets, and batches split among devices."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from serjax.core.encoders.whisper import SAMPLES_A_FRAME, WhisperShape, whisper_embedding
from serjax.core.parallel import AXIS, device_mesh, map_leading
from serjax.core.signal.mel import HOP
from serjax.features.whisper_weights import load_whisper

# In frames of 20 ms. Each length is one compiled program, and the gaps between them are padding.
_BUCKETS = (48, 72, 96, 112, 128, 144, 168, 192, 224, 272, 352, 480, 704, 1024)
_FRAMES_A_CORE, _FRAMES_AN_ACCELERATOR = 864, 12_000


@partial(jax.jit, static_argnames="shape")
def _embed_batch(shape: WhisperShape, params: Any, waveforms: jax.Array, lengths: jax.Array) -> jax.Array:
    return map_leading(lambda params, clip: whisper_embedding(shape, params, *clip), params, (waveforms, lengths))


class Batcher:
    """An encoder whose weights are on this host's devices."""

    def __init__(self, folder: Path) -> None:
        self.shape, self._params = load_whisper(folder)
        self.buckets = [*(size for size in _BUCKETS if size < self.shape.frames), self.shape.frames]
        self._placed: dict[int, Any] = {}

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        """Each clip's means and deviations. A clip over 30 seconds is cut into equal windows and pooled over all."""
        longest = self.shape.frames * SAMPLES_A_FRAME
        parts = [np.array_split(signal, -(-len(signal) // longest)) for signal in signals]
        windows = [window for clip in parts for window in clip]
        moments = np.empty((len(windows), self.shape.layers + 1, 2, self.shape.width), np.float32)
        pending: list[tuple[list[int], jax.Array]] = []
        for chosen, rows, frames, devices in self._batches([len(window) for window in windows]):
            pending.append((chosen, self._start([windows[at] for at in chosen], rows, frames, devices)))
            # One batch stays in flight while the next is prepared.
            for finished, result in pending[:-1]:
                moments[finished] = np.asarray(result)[: len(finished)].reshape(-1, *moments.shape[1:])
            del pending[:-1]
        moments[pending[0][0]] = np.asarray(pending[0][1])[: len(pending[0][0])].reshape(-1, *moments.shape[1:])
        by_clip = np.split(moments, np.cumsum([len(clip) for clip in parts])[:-1])
        return np.stack(
            [_merged(found, [(len(w) // HOP + 1) // 2 for w in clip]).ravel() for found, clip in zip(by_clip, parts)]
        )

    def _batches(self, lengths: list[int]) -> Iterator[tuple[list[int], int, int, int]]:
        """Windows from the longest down. A batch takes the bucket of its first, so only the last has empty rows."""
        order, devices = np.argsort(lengths)[::-1].tolist(), jax.local_device_count()
        budget = _FRAMES_A_CORE if jax.default_backend() == "cpu" else _FRAMES_AN_ACCELERATOR
        few = len(order) < 4
        while order:
            frames = next(size for size in self.buckets if size * SAMPLES_A_FRAME >= lengths[order[0]])
            rows = 1 if few else devices * max(1, budget // frames)
            yield order[:rows], rows, frames, 1 if few else devices
            del order[:rows]

    def _start(self, windows: list[np.ndarray], rows: int, frames: int, devices: int) -> jax.Array:
        waveforms, lengths = np.zeros((rows, frames * SAMPLES_A_FRAME), np.float32), np.full(rows, HOP, np.int32)
        for row, window in enumerate(windows):
            waveforms[row, : len(window)], lengths[row] = window, len(window)
        mesh = device_mesh(jax.local_devices()[:devices])
        if devices not in self._placed:
            self._placed[devices] = jax.device_put(self._params, NamedSharding(mesh, PartitionSpec()))
        batch = jax.device_put((waveforms, lengths), NamedSharding(mesh, PartitionSpec(AXIS)))
        with jax.set_mesh(mesh):
            return _embed_batch(self.shape, self._placed[devices], *batch)


def _merged(moments: np.ndarray, frames: list[int]) -> np.ndarray:
    """The mean and deviation over all windows, from those of each."""
    if len(moments) == 1:
        return moments[0]
    means, deviations = moments[:, :, 0].astype(float), moments[:, :, 1].astype(float)
    mean = np.average(means, axis=0, weights=frames)
    variance = np.average(deviations**2 + (means - mean) ** 2, axis=0, weights=frames)
    return np.stack([mean, np.sqrt(variance)], axis=1).astype(np.float32)
