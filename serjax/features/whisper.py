"""Whisper as a feature set. JAX and the weights are loaded only when a clip is not in the cache."""

import itertools
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from serjax.features.cache import digest, file_digest
from serjax.features.extractor import Batch, Clip, Decoded, as_batch, decode
from serjax.features.whisper_weights import find_checkpoint, read_sizes, weight_files
from serjax.runtime import usable_cores

if TYPE_CHECKING:
    from serjax.features.whisper_batches import Batcher

# Part of the cache key: raise it when a change to the encoder or the pooling would change features.
_POOLING_VERSION = 1
# Clips are sorted into buckets, and cached, this many samples (20 minutes) at a time.
_SAMPLES_AT_ONCE = 20 * 60 * 16000


@dataclass(frozen=True)
class Whisper:
    """The mean and deviation over time of every layer of a Whisper encoder."""

    name: str

    @cached_property
    def folder(self) -> Path:
        return find_checkpoint(self.name)

    @property
    def fingerprint(self) -> str:
        return f"whisper {read_sizes(self.folder)} {self.checksum} pooling {_POOLING_VERSION}"

    @cached_property
    def checksum(self) -> str:
        # The hub's cache names each file by its SHA-256, which saves reading it.
        real = [path.resolve() for path in weight_files(self.folder)]
        hashed = [path.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", path.name) for path in real]
        contents = [bytes.fromhex(p.name)[:16] if known else file_digest(str(p)) for p, known in zip(real, hashed)]
        return digest(b"".join(contents)).hex()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        _, width, _, layers, *_ = read_sizes(self.folder)
        places = itertools.product(range(layers + 1), ("mean", "std"), range(width))
        return tuple(f"whisper{width}_layer{layer}_{statistic}_{unit}" for layer, statistic, unit in places)

    @cached_property
    def _batcher(self) -> "Batcher":
        from serjax.features.whisper_batches import Batcher

        return Batcher(self.folder)

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        return self._batcher.embed(signals) if len(signals) else np.empty((0, len(self.columns)), np.float32)

    def stream(self, clips: Sequence[Clip]) -> Iterator[Batch]:
        groups = _decoded_groups(clips)
        with ThreadPoolExecutor(1) as reader:
            upcoming = reader.submit(next, groups, None)
            while (decoded := upcoming.result()) is not None:
                upcoming = reader.submit(next, groups, None)
                yield as_batch(decoded, self.embed(decoded.signals))


def _decoded_groups(clips: Sequence[Clip]) -> Iterator[Decoded]:
    """Clips decoded in threads, a bounded amount of audio at a time."""
    group, samples, done, ahead = Decoded([], [], [], {}), 0, 0, 1
    with ThreadPoolExecutor(usable_cores()) as pool:
        while done < len(clips):
            found = list(pool.map(lambda at: decode([clips[at]], at), range(done, min(done + ahead, len(clips)))))
            sizes = [len(signal) for one in found for signal in one.signals]
            for one in found:
                group.positions.extend(one.positions)
                group.signals.extend(one.signals)
                group.recordings.extend(one.recordings)
                group.problems.update(one.problems)
            done, samples = done + len(found), samples + sum(sizes)
            # Long recordings are read one at a time.
            ahead = min(4 * usable_cores(), max(1, _SAMPLES_AT_ONCE // 4 // max(sizes, default=1)))
            if samples >= _SAMPLES_AT_ONCE or done == len(clips):
                yield group
                group, samples = Decoded([], [], [], {}), 0
