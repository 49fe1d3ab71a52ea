"""A pretrained encoder as a feature set. JAX and the weights are loaded only when a clip is not in the cache."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from serjax.errors import InputError
from serjax.features.cache import digest
from serjax.features.checkpoints import EncoderName, find_checkpoint, read_config, weights_digest
from serjax.features.extractor import Extractor, Pure

if TYPE_CHECKING:
    from serjax.features.encoder_batches import Loaded

# Part of the cache key: raise it when a change to an encoder or a pooling would change features.
_VERSION = 1
STATISTICS = {"moments": ("mean", "std"), "speech": ("speech_mean", "speech_std", "speech_trend")}
# Whisper's layer 0 has seen no context, and tells speakers apart better than emotions. The other two are noisier.
_EMPHASES = {r"(^|\.)whisper\d+_layer0_": 0.0, r"_layer\d+_speech_std_": 0.5, r"_layer\d+_speech_trend_": 0.7}


@dataclass(frozen=True)
class Encoder(Extractor):
    """The pooled layers of Whisper, wav2vec 2.0, HuBERT or WavLM. `name` is what `--features` takes."""

    name: str

    @cached_property
    def _named(self) -> EncoderName:
        return EncoderName.of(self.name)

    @cached_property
    def folder(self) -> Path:
        return find_checkpoint(self._named)

    @cached_property
    def _config(self) -> dict[str, Any]:
        return read_config(self.folder)

    @property
    def fingerprint(self) -> str:
        return (
            f"{self._config} {self.checksum} {self._named.pooling} {self._layers} {_VERSION}"
            + " bfloat16" * self._named.bfloat16
        )

    @cached_property
    def checksum(self) -> str:
        # Whisper's weights imply its settings. Those of the others do not.
        weights, is_whisper = weights_digest(self.folder), self._config["model_type"] == "whisper"
        return weights if is_whisper else digest(f"{weights} {list(self._config.values())}".encode()).hex()

    @property
    def _layers(self) -> range:
        return kept_layers(self._named, self._config["layers"])

    @cached_property
    def columns(self) -> tuple[str, ...]:
        kind, width = self._config["model_type"], self._config["width"]
        stem = f"{kind}{'_' * kind[-1].isdigit()}{width}"
        places = itertools.product(self._layers, STATISTICS[self._named.pooling], range(width))
        return tuple(f"{stem}_layer{layer}_{statistic}_{unit}" for layer, statistic, unit in places)

    @cached_property
    def _loaded(self) -> "Loaded":
        from serjax.features.encoder_batches import Loaded
        from serjax.features.encoder_weights import load_encoder

        return Loaded(*load_encoder(self.name), self._named.pooling, self._layers)

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        return self._loaded.embed(signals) if len(signals) else np.empty((0, len(self.columns)), np.float32)

    def frames(self, signals: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each signal's states in the last layer that is kept, as `(frames, width)`, computed on all devices."""
        return self._loaded.frames(signals)

    def pure(self) -> Pure:
        return Pure(self._loaded.pooled.function, self._loaded.pooled.params)


def kept_layers(name: EncoderName, layers: int) -> range:
    """Layer 0 is the input of the first."""
    last = layers if name.last is None else name.last
    if not name.first <= last <= layers:
        raise InputError(f"{name.source} has the layers 0 to {layers}, so it cannot keep {name.first} to {last}")
    return range(name.first, last + 1)


def emphasis_of(columns: Sequence[str]) -> np.ndarray | float:
    """The recogniser's weight for each feature. It goes by name, so that a table of the features gets it too."""
    stems = [column.rstrip("0123456789") for column in columns]
    weights = {stem: next((w for rule, w in _EMPHASES.items() if re.search(rule, stem)), 1) for stem in set(stems)}
    is_uneven = any(weights.values()) and set(weights.values()) != {1}
    return np.array([weights[stem] for stem in stems], np.float32) if is_uneven else 1.0


def penalties_for(columns: Sequence[str]) -> tuple[float, ...]:
    """The recogniser's candidates, if not its usual ones. `speech` pooling does best at the lowest of those."""
    return (0.04, 0.1, 0.4) if any("_speech_trend_" in column for column in columns) else ()
