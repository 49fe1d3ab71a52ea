"""IS09 and emo_large as feature sets. JAX is loaded only when a clip is not in the cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from serjax.core.signal.names import feature_names
from serjax.features.extractor import Extractor, Pure

# Part of the cache key: raise it when a change to `core/signal` would change features.
_VERSION = 1


@dataclass(frozen=True)
class Acoustic(Extractor):
    """One of the papers' sets, computed in JAX from 16-bit samples."""

    name: str

    @property
    def columns(self) -> tuple[str, ...]:
        return feature_names(self.name)

    @property
    def checksum(self) -> str:
        """Empty, as for openSMILE's set of the same name: a model trained on either takes the other."""
        return ""

    @property
    def fingerprint(self) -> str:
        return f"jax {self.name} {_VERSION}"

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        from serjax.features.acoustic_batches import embed

        return embed(self.name, signals) if len(signals) else np.empty((0, len(self.columns)), np.float32)

    def pure(self) -> Pure:
        from serjax.core.signal.frames import pcm16
        from serjax.core.signal.sets import SETS

        steps = SETS[self.name]
        return Pure(lambda _, waveform, length: steps.summarise(steps.contours(pcm16(waveform), length)))
