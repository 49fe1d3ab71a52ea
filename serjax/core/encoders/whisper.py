"""Whisper's encoder up to its first layer, run at a clip's own length (Radford et al. 2022)."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen
from jaxtyping import Array, Bool, Float

from serjax.core.arrays import Count
from serjax.core.encoders.transformer import Stack, dense, gelu, taps
from serjax.core.signal.frames import HOP
from serjax.core.signal.mel import log_mel


class WhisperShape(NamedTuple):
    """The sizes of a checkpoint's encoder. `frames` is the most that it takes: 1,500, or 30 seconds."""

    bands: int
    width: int
    heads: int
    layers: int
    hidden: int
    frames: int = 1500
    bfloat16: bool = False

    @property
    def stack(self) -> Stack:
        return Stack(self.heads, self.hidden, bfloat16=self.bfloat16)

    @property
    def front(self) -> linen.Module:
        return _Front(self)

    @property
    def hop(self) -> int:
        return 2 * HOP

    @property
    def longest(self) -> int:
        return self.frames * self.hop

    def frames_in(self, samples: Count) -> Count:
        return (samples // HOP + 1) // 2


class _Front(linen.Module):
    shape: WhisperShape

    @linen.compact
    def __call__(self, waveform: Array, length: Count, real: Bool[Array, " frames"]) -> Float[Array, "frames width"]:
        def convolution(x: Array, stride: int, name: str) -> Array:
            return gelu(dense(self.shape.width, name)(taps(jnp.pad(x, ((1, 1), (0, 0))), 3, stride)))

        if len(waveform) > self.shape.longest:
            raise ValueError(f"Whisper takes at most {self.shape.longest:,} samples, not {len(waveform):,}")
        mel = log_mel(waveform, length, self.shape.bands)
        x = convolution(convolution(mel, 1, "first") * (jnp.arange(len(mel)) < length // HOP)[:, None], 2, "second")
        return x + self.param("positions", linen.initializers.zeros, (self.shape.frames, self.shape.width))[: len(x)]
