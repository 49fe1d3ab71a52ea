"""Whisper's log-mel front end (Radford et al. 2022), for a clip of any length."""

import functools

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from serjax.core.arrays import Count, matmul, take

RATE, WINDOW, HOP = 16000, 400, 160


@functools.cache
def _windowed_fourier_basis() -> np.ndarray:
    angles = 2 * np.pi * np.outer(np.arange(WINDOW), np.arange(WINDOW // 2 + 1)) / WINDOW
    hann = np.sin(np.pi * np.arange(WINDOW) / WINDOW)[:, None] ** 2
    return np.hstack([hann * np.cos(angles), hann * np.sin(angles)]).astype(np.float32)


@functools.cache
def _mel_filters(bands: int) -> np.ndarray:
    """Triangles of equal area on Slaney's scale, which is linear to 1 kHz (15 mel) and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz = np.linspace(0, RATE / 2, WINDOW // 2 + 1)
    triangles = [np.interp(hertz, edges[at : at + 3], [0, 2 / (edges[at + 2] - edges[at]), 0]) for at in range(bands)]
    return np.transpose(triangles).astype(np.float32)


def log_mel(
    waveform: Float[Array, " samples"], length: Count | None = None, bands: int = 80
) -> Float[Array, "frames bands"]:
    """Whisper's input: `(max(log10(mel power), its peak - 8) + 4) / 4`, in 25 ms Hann windows 10 ms apart.

    Args:
        waveform: Floats at 16 kHz.
        length: Samples past this are padding, and their frames are zeros.
        bands: How many mel bands. It is static.

    Returns:
        One frame for every 160 samples.

    >>> log_mel(jnp.sin(jnp.arange(16000.0))).shape
    (100, 80)
    """
    chex.assert_rank(waveform, 1)
    chex.assert_type(waveform, float)
    length = len(waveform) if length is None else length
    count = len(waveform) // HOP
    # Frames are centred, so the clip is mirrored at its own two ends. A frame then spans three hops.
    positions = jnp.abs(jnp.arange((count + 2) * HOP) - WINDOW // 2)
    positions = jnp.clip(jnp.minimum(positions, 2 * (length - 1) - positions), 0, len(waveform) - 1)
    hops = take(waveform, positions).reshape(-1, HOP)
    frames = jnp.concatenate([hops[:-2], hops[1:-1], hops[2:]], axis=1)[:, :WINDOW]
    real, imaginary = jnp.split(matmul(frames, _windowed_fourier_basis()), 2, axis=1)
    levels = jnp.log10(jnp.maximum(matmul(real**2 + imaginary**2, _mel_filters(bands)), 1e-10))
    inside = (jnp.arange(count) < length // HOP)[:, None]
    floor = jnp.where(inside, levels, -10).max() - 8
    return jnp.where(inside, (jnp.maximum(levels, floor) + 4) / 4, 0)
