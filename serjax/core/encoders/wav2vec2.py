"""wav2vec 2.0 (Baevski et al. 2020), HuBERT and WavLM up to their first layer."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen
from jaxtyping import Array, Bool, Float

from serjax.core.arrays import Count, matmul
from serjax.core.encoders.transformer import Stack, dense, gelu, norm, taps
from serjax.core.signal import RATE

_TAPS_AT_ONCE = 8


class Wav2Vec2Shape(NamedTuple):
    """The sizes and variants of a wav2vec 2.0, HuBERT or WavLM checkpoint.

    Attributes:
        convolutions: The channels, taps and stride of each one on the waveform.
        group_norm: Whether the first is normalised over time, as in base models. Otherwise each has a layer norm.
        standardize: Whether the waveform is z-scored first.
        projection_norm: Whether a layer norm follows the last.
        position_taps: Of the convolution that tells positions, which has `position_groups` groups.
    """

    width: int
    layers: int
    stack: Stack
    convolutions: tuple[tuple[int, int, int], ...]
    group_norm: bool = True
    standardize: bool = True
    projection_norm: bool = True
    position_taps: int = 128
    position_groups: int = 16

    @property
    def front(self) -> linen.Module:
        return _Front(self)

    @property
    def hop(self) -> int:
        return math.prod(stride for *_, stride in self.convolutions)

    @property
    def longest(self) -> int:
        return 30 * RATE

    def frames_in(self, samples: Count) -> Count:
        for _, count, stride in self.convolutions:
            samples = (samples - count) // stride + 1
        return samples


def _standardized(x: Float[Array, "frames channels"], count: Count, epsilon: float) -> Array:
    """Each channel over its first `count` frames, as padding would otherwise change them all."""
    real = (jnp.arange(len(x)) < count)[:, None]
    centred = jnp.where(real, x - jnp.where(real, x, 0).sum(axis=0) / count, 0)
    return centred * jax.lax.rsqrt((centred**2).sum(axis=0) / count + epsilon)


class _Front(linen.Module):
    shape: Wav2Vec2Shape

    @linen.compact
    def __call__(self, waveform: Array, length: Count, real: Bool[Array, " frames"]) -> Float[Array, "frames width"]:
        shape, x = self.shape, jnp.where(jnp.arange(len(waveform)) < length, waveform, 0)[:, None]
        x = _standardized(x, length, 1e-7) if shape.standardize else x
        for number, (channels, count, stride) in enumerate(shape.convolutions):
            x = dense(channels, f"convolution{number}", shape.stack.bfloat16 and number > 0)(taps(x, count, stride))
            if not shape.group_norm:
                x = norm(f"norm{number}")(x)
            elif number == 0:
                scale, bias = self.param("group_norm", linen.initializers.ones, (2, channels))
                x = _standardized(x, (length - count) // stride + 1, 1e-5) * scale + bias
            x = gelu(x)
        x = norm("projection_norm", shape.stack.epsilon)(x) if shape.projection_norm else x
        x = jnp.where(real[:, None], dense(shape.width, "projection")(x), 0)
        x += gelu(self._positions(x))
        return x if shape.stack.norm_first else norm("input_norm", shape.stack.epsilon)(x)

    def _positions(self, x: Float[Array, "frames width"]) -> Array:
        """A grouped convolution, a few taps at a time."""
        count, groups, size = (
            self.shape.position_taps,
            self.shape.position_groups,
            x.shape[1] // self.shape.position_groups,
        )
        kernel = self.param("position_kernel", linen.initializers.normal(), (count, groups, size, size))
        together = math.gcd(count, _TAPS_AT_ONCE)
        padded = jnp.pad(x, ((count // 2, count // 2), (0, 0))).reshape(-1, groups, size)
        windows = taps(padded, together, 1).swapaxes(0, 1)

        def add(total: Array, part: tuple[Array, Array]) -> tuple[Array, None]:
            shifted = jax.lax.dynamic_slice_in_dim(windows, part[0], len(x), axis=1)
            weights = part[1].swapaxes(0, 1).reshape(groups, -1, size)
            return total + matmul(shifted, weights), None

        parts = jnp.arange(0, count, together), kernel.reshape(-1, together, groups, size, size)
        total, _ = jax.lax.scan(add, jnp.zeros((groups, len(x), size), x.dtype), parts)
        bias = self.param("position_bias", linen.initializers.zeros, (x.shape[1],))
        return total.swapaxes(0, 1).reshape(x.shape) + bias
