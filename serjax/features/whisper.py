"""Whisper as a feature set. JAX and the weights are loaded only when a clip is not in the cache."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from serjax.features.cache import digest, file_digest
from serjax.features.extractor import Extractor, Pure
from serjax.features.whisper_weights import find_checkpoint, read_sizes, weight_files

if TYPE_CHECKING:
    from serjax.features.whisper_batches import Encoder

# Part of the cache key: raise it when a change to the encoder or the pooling would change features.
_POOLING_VERSION = 1


@dataclass(frozen=True)
class Whisper(Extractor):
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
    def _encoder(self) -> "Encoder":
        from serjax.features.whisper_batches import Encoder

        return Encoder(self.folder)

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        return self._encoder.embed(signals) if len(signals) else np.empty((0, len(self.columns)), np.float32)

    def pure(self) -> Pure:
        from serjax.core.encoders.whisper import whisper_embedding

        return Pure(partial(whisper_embedding, self._encoder.shape), self._encoder.batcher.params)


def is_before_context(column: str) -> bool:
    """Whether a feature is of layer 0, which has seen no context and tells speakers apart better than emotions."""
    return bool(re.search(r"(^|\.)whisper\d+_layer0_", column))
