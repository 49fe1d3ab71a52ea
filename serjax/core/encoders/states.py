"""Any of the encoders as pure functions of a waveform."""

from collections.abc import Callable
from typing import cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

from serjax.core.arrays import Count, widened
from serjax.core.encoders.pooling import SAMPLES_A_WEIGHT, pool_frames, speech_weights
from serjax.core.encoders.transformer import run_layers
from serjax.core.encoders.wav2vec2 import Wav2Vec2Shape
from serjax.core.encoders.whisper import WhisperShape

EncoderShape = WhisperShape | Wav2Vec2Shape


def _real(shape: EncoderShape, waveform: Array, length: Count) -> Bool[Array, " frames"]:
    if jnp.ndim(waveform) != 1 or shape.frames_in(len(waveform)) < 1:
        raise ValueError(f"the encoder takes one waveform of 25 ms or more at 16 kHz, not {jnp.shape(waveform)}")
    return jnp.arange(shape.frames_in(len(waveform))) < shape.frames_in(length)


def _encode(
    shape: EncoderShape, params: PyTree, waveform: Array, length: Count, keep: Callable[[Array], Array]
) -> Array:
    real = _real(shape, waveform, length)
    x = cast(Array, shape.front.apply({"params": params["front"]}, widened(waveform), length, real))
    return run_layers(shape.stack, params["stack"], x, real, keep)


def encoder_states(
    shape: EncoderShape, params: PyTree, waveform: Float[Array, " samples"], length: Count | None = None
) -> Float[Array, "layers+1 frames width"]:
    """The input of the first layer and the output of each, the last after any final layer norm.

    Args:
        shape: The encoder's sizes, from `load_encoder`. It is static under `jit`.
        params: Its weights.
        waveform: Floats at 16 kHz. Whisper takes at most 30 seconds.
        length: Samples past this are padding. They change none of the first `shape.frames_in(length)` frames.

    Returns:
        The states of each layer, at 50 frames a second.

    >>> from serjax import load_encoder
    >>> shape, params = load_encoder("whisper-tiny")  # doctest: +SKIP
    >>> encoder_states(shape, params, jnp.zeros(16000)).shape  # doctest: +SKIP
    (5, 50, 384)
    """
    return _encode(shape, params, waveform, len(waveform) if length is None else length, jnp.asarray)


def encoder_embedding(
    shape: EncoderShape,
    params: PyTree,
    waveform: Float[Array, " samples"],
    length: Count | None = None,
    pooling: str = "moments",
) -> Float[Array, " features"]:
    """`pool_frames` of each of `encoder_states` in turn.

    Args:
        shape: The encoder's sizes, from `load_encoder`. It is static under `jit`.
        params: Its weights.
        waveform: Floats at 16 kHz. Whisper takes at most 30 seconds.
        length: Samples past this are padding, and change nothing.
        pooling: `moments` for the mean and deviation over the real frames, or `speech` for those and the trend, by
            `speech_weights`. It is static.

    Returns:
        One vector, which can be differentiated with respect to `params` or `waveform`.

    >>> from serjax import load_encoder
    >>> shape, params = load_encoder("whisper-tiny")  # doctest: +SKIP
    >>> encoder_embedding(shape, params, jnp.zeros(16000)).shape  # doctest: +SKIP
    (3840,)
    """
    if pooling not in ("moments", "speech"):
        raise ValueError(f"the pooling is {pooling!r}, but it must be 'moments' or 'speech'")
    length, by_speech = len(waveform) if length is None else length, pooling == "speech"
    weights = _real(shape, waveform, length)
    if by_speech:
        places = np.arange(len(weights)) * shape.hop // SAMPLES_A_WEIGHT
        weights *= speech_weights(waveform, length).at[places].get(mode="clip")
    return _encode(shape, params, waveform, length, lambda x: pool_frames(x, weights, by_speech)).ravel()


def encoder_layers(
    shape: EncoderShape, stack: PyTree, states: Float[Array, "frames width"], mask: Bool[Array, " frames"]
) -> Float[Array, "frames width"]:
    """Some of an encoder's layers by themselves, to train them on the states that the frozen ones give.

    Args:
        shape: The encoder's sizes, from `load_encoder`. It is static under `jit`.
        stack: `params["stack"]`, in which each array of `"layers"` may be cut to the last few.
        states: The input of the first of those.
        mask: False for frames of padding.

    Returns:
        The output of the last.

    >>> from serjax import load_encoder
    >>> shape, params = load_encoder("whisper-tiny")  # doctest: +SKIP
    >>> encoder_layers(shape, params["stack"], jnp.zeros((50, 384)), jnp.ones(50, bool)).shape  # doctest: +SKIP
    (50, 384)
    """
    return run_layers(shape.stack, stack, widened(states), mask, jnp.asarray)[-1]


whisper_states = encoder_states
whisper_embedding = encoder_embedding
