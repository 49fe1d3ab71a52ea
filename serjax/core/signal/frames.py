"""Cutting a waveform into frames, and what can be measured on a frame's samples."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from serjax.core.arrays import divided, root, widened

WINDOW, HOP = 400, 160


def pcm16(waveform: Float[Array, "*samples"]) -> Float[Array, "*samples"]:
    """`round(32768 x) / 32768` within full scale, as a 16-bit file holds it. Gradients pass as if it were `x`.

    Args:
        waveform: Floats from -1 to 1.

    Returns:
        Floats of the same shape.

    >>> (32768 * pcm16(jnp.array([0.0001, 2.0]))).tolist()
    [3.0, 32767.0]
    """
    waveform = widened(waveform)
    rounded = jnp.clip(jnp.rint(32768 * waveform), -32768, 32767) / 32768
    return jax.lax.stop_gradient(rounded) + (waveform - jax.lax.stop_gradient(waveform))


def split_frames(waveform: Float[Array, " samples"], size: int = WINDOW, hop: int = HOP) -> Float[Array, "frames size"]:
    """Frame t is `waveform[t * hop : t * hop + size]`. A last frame that is not whole is dropped.

    Args:
        waveform: At least `size` samples.
        size: Samples in a frame: 25 ms at 16 kHz. It is static.
        hop: Samples from one frame to the next: 10 ms. It is static.

    Returns:
        One row a frame.

    >>> split_frames(jnp.arange(6.0), size=3, hop=2).tolist()
    [[0.0, 1.0, 2.0], [2.0, 3.0, 4.0]]
    """
    chex.assert_rank(waveform, 1)
    if len(waveform) < size:
        raise ValueError(f"a frame takes {size} samples, but the waveform has {len(waveform)}")
    starts = hop * np.arange((len(waveform) - size) // hop + 1)
    return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(widened(waveform), start, size))(starts)


def emphasise(frames: Float[Array, "frames size"], factor: float = 0.97) -> Float[Array, "frames size"]:
    """Pre-emphasis within each frame, `x[i] - factor * x[i - 1]`, and then a Hamming window.

    Args:
        frames: From `split_frames`. A frame's first sample counts as the one before it too.
        factor: How strongly high frequencies are raised.

    Returns:
        Frames of the same shape.

    >>> emphasise(jnp.array([[0.0, 1.0, 0.5]]), factor=0.5).tolist()
    [[0.0, 1.0, 0.0]]
    """
    frames = widened(frames)
    before = jnp.hstack([frames[:, :1], frames[:, :-1]])
    return (frames - factor * before) * np.hamming(frames.shape[1]).astype(frames.dtype)


def rms_energy(frames: Float[Array, "frames size"]) -> Float[Array, " frames"]:
    """`sqrt(mean(x^2))` of each frame.

    Args:
        frames: One row a frame.

    Returns:
        One value a frame.

    >>> rms_energy(jnp.array([[2.0, -2.0]])).tolist()
    [2.0]
    """
    return root((widened(frames) ** 2).mean(axis=-1))


def zero_crossing_rate(frames: Float[Array, "frames size"]) -> Float[Array, " frames"]:
    """The share of a frame's samples at which the sign changes, as openSMILE counts it.

    A zero counts unless both its neighbours lie on one side, so digital silence scores nearly 1.

    Args:
        frames: One row a frame.

    Returns:
        One value a frame.

    >>> zero_crossing_rate(jnp.array([[1.0, -1.0, -1.0, 1.0]])).tolist()  # The last pair is not looked at.
    [0.25]
    """
    return divided(crossings(widened(frames), axis=1).sum(axis=1), frames.shape[1])


def crossings(series: Array, axis: int) -> Array:
    """1 where a series crosses zero, for all its values but the first and the last."""
    size = series.shape[axis] - 2
    before, here, after = (jnp.sign(jax.lax.slice_in_dim(series, at, at + size, axis=axis)) for at in range(3))
    return jnp.where(here == 0, before * after <= 0, before * here < 0).astype(series.dtype)
