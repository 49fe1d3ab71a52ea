"""Whisper's encoder in Flax, run at a clip's own length, and the statistics that summarise it."""

from functools import partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
from flax import linen
from jaxtyping import Array, Bool, Float, PyTree

from serjax.core.arrays import Count, matmul
from serjax.core.signal.frames import HOP
from serjax.core.signal.mel import log_mel

SAMPLES_A_FRAME = 2 * HOP


class WhisperShape(NamedTuple):
    """The sizes of a checkpoint's encoder. `frames` is the most that it takes: 1,500, or 30 seconds."""

    bands: int
    width: int
    heads: int
    layers: int
    hidden: int
    frames: int = 1500


def _dense(features: int, name: str) -> linen.Dense:
    return linen.Dense(features, precision="highest", name=name)


def _norm(name: str) -> linen.LayerNorm:
    return linen.LayerNorm(1e-5, use_fast_variance=False, name=name)


_gelu = partial(jax.nn.gelu, approximate=False)


def _moments(states: Array, real: Array) -> Array:
    share = real / real.sum()
    mean = matmul(share, states)
    return jnp.stack([mean, jnp.sqrt(matmul(share, (states - mean) ** 2) + 1e-12)])


class _Layer(linen.Module):
    shape: WhisperShape
    pooled: bool

    @linen.compact
    def __call__(self, x: Array, real: Array) -> tuple[Array, Array]:
        """The layer's output, and its input or that input's moments."""
        width, heads, seen = self.shape.width, self.shape.heads, _moments(x, real) if self.pooled else x
        projected = _dense(3 * width, "query_key_value")(_norm("attention_norm")(x))
        query, key, value = projected.reshape(len(x), 3, heads, -1).transpose(1, 2, 0, 3)
        logits = matmul(query * (width // heads) ** -0.5, key.swapaxes(1, 2)) + jnp.where(real, 0, -1e30)
        attention = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
        attended = matmul(attention, value) / attention.sum(axis=-1, keepdims=True)
        x += _dense(width, "attention_out")(attended.swapaxes(0, 1).reshape(len(x), width))
        return x + _dense(width, "down")(_gelu(_dense(self.shape.hidden, "up")(_norm("feed_forward_norm")(x)))), seen


class WhisperEncoder(linen.Module):
    """From log-mel frames to the hidden states of every layer or, if `pooled`, their means and deviations."""

    shape: WhisperShape
    pooled: bool = False

    @linen.compact
    def __call__(self, mel: Float[Array, "frames bands"], inside: Bool[Array, " frames"]) -> Array:
        def convolution(x: Array, stride: int, name: str) -> Array:
            """Three taps as one matrix product, which a CPU runs faster than a convolution."""
            padded = jnp.pad(x, ((1, 1), (0, 0)))
            taps = jnp.concatenate([padded[tap : tap + len(x) : stride] for tap in range(3)], axis=1)
            return _gelu(_dense(self.shape.width, name)(taps))

        x = convolution(convolution(mel, 1, "first") * inside[:, None], 2, "second")
        x += self.param("positions", linen.initializers.zeros, (self.shape.frames, self.shape.width))[: len(x)]
        layers = linen.scan(
            _Layer, {"params": 0}, split_rngs={"params": True}, in_axes=linen.broadcast, length=self.shape.layers
        )
        x, earlier = layers(self.shape, self.pooled, name="layers")(x, inside[::2])
        last = _norm("final_norm")(x)
        return jnp.concatenate([earlier, (_moments(last, inside[::2]) if self.pooled else last)[None]])


def _encode(encoder: WhisperEncoder, params: PyTree, waveform: Array, length: Count | None) -> Array:
    if not HOP <= len(waveform) <= encoder.shape.frames * SAMPLES_A_FRAME:
        raise ValueError(f"the encoder takes 10 ms to 30 s at 16 kHz, not {len(waveform):,} samples")
    mel = log_mel(waveform, length, encoder.shape.bands)
    inside = jnp.arange(len(mel)) < (len(waveform) if length is None else length) // HOP
    return cast(Array, encoder.apply({"params": params}, mel, inside))


def whisper_states(
    shape: WhisperShape, params: PyTree, waveform: Float[Array, " samples"], length: Count | None = None
) -> Float[Array, "layers+1 frames width"]:
    """The input of the first layer and the output of each, the last after its layer norm.

    Args:
        shape: The encoder's sizes, from `load_whisper`. It is static under `jit`.
        params: Its weights.
        waveform: At most 30 seconds at 16 kHz.
        length: Samples past this are padding, and change nothing.

    Returns:
        The states of each layer, at 50 frames a second.

    >>> from serjax import load_whisper
    >>> shape, params = load_whisper("whisper-tiny")  # doctest: +SKIP
    >>> whisper_states(shape, params, jnp.zeros(16000)).shape  # doctest: +SKIP
    (5, 50, 384)
    """
    return _encode(WhisperEncoder(shape), params, waveform, length)


def whisper_embedding(
    shape: WhisperShape, params: PyTree, waveform: Float[Array, " samples"], length: Count | None = None
) -> Float[Array, " features"]:
    """The mean and then the deviation over the real frames, for each of `whisper_states` in turn.

    Args:
        shape: The encoder's sizes, from `load_whisper`. It is static under `jit`.
        params: Its weights.
        waveform: At most 30 seconds at 16 kHz.
        length: Samples past this are padding, and change nothing.

    Returns:
        One vector, which can be differentiated with respect to `params` or `waveform`.

    >>> from serjax import load_whisper
    >>> shape, params = load_whisper("whisper-tiny")  # doctest: +SKIP
    >>> whisper_embedding(shape, params, jnp.zeros(16000)).shape  # doctest: +SKIP
    (3840,)
    """
    return _encode(WhisperEncoder(shape, pooled=True), params, waveform, length).ravel()
