"""Mel bands: HTK's with their cepstral coefficients, and Whisper's front end (Radford et al. 2022)."""

import functools

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from serjax.core.arrays import Count, matmul, take, widened
from serjax.core.signal import RATE
from serjax.core.signal.frames import HOP, WINDOW, split_frames
from serjax.core.signal.spectra import magnitude_spectrum


def _triangles(bins: np.ndarray, edges: np.ndarray) -> Float[np.ndarray, "bins bands"]:
    """Each rises from one edge to 1 at the next, and falls to the one after."""
    return np.transpose([np.interp(bins, edges[at : at + 3], [0, 1, 0]) for at in range(len(edges) - 2)])


def mel_bands(magnitudes: Float[Array, "frames bins"], bands: int = 26) -> Float[Array, "frames bands"]:
    """Sums under triangles of height 1 that are straight, and evenly spaced, on the scale `ln(1 + f / 700)`.

    Args:
        magnitudes: From `magnitude_spectrum`, up to 8 kHz.
        bands: How many. It is static.

    Returns:
        One row a frame.

    >>> mel_bands(jnp.ones((3, 257))).shape
    (3, 26)
    """
    magnitudes = widened(magnitudes)
    mels = np.log1p(np.linspace(0, RATE / 2, magnitudes.shape[-1]) / 700)
    return matmul(magnitudes, _triangles(mels, np.linspace(0, mels[-1], bands + 2)).astype(magnitudes.dtype))


def mfcc(bands: Float[Array, "frames bands"], count: int = 13, lifter: int = 22) -> Float[Array, "frames count"]:
    """`c[k] = (1 + L/2 sin(pi k / L)) sqrt(2 / M) sum(ln(max(b[m], 1)) cos(pi k (m + 1/2) / M))`, as in HTK.

    Args:
        bands: M `mel_bands`, in the units of 16-bit samples, below 1 of which is silence.
        count: How many coefficients, from `c[0]`. It is static.
        lifter: L, which evens out their sizes.

    Returns:
        One row a frame.

    >>> round(float(mfcc(jnp.full((1, 8), jnp.e))[0, 0]), 3)
    4.0
    """
    bands, size, orders = widened(bands), bands.shape[-1], np.arange(count)
    cosines = np.sqrt(2 / size) * np.cos(np.pi * orders * (np.arange(size)[:, None] + 0.5) / size)
    basis = cosines * (1 + lifter / 2 * np.sin(np.pi * orders / lifter))
    return matmul(jnp.log(jnp.maximum(bands, 1)), basis.astype(bands.dtype))


@functools.cache
def _whisper_filters(bands: int) -> np.ndarray:
    """Triangles of equal area on Slaney's scale, which is linear to 1 kHz (15 mel) and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    triangles = _triangles(np.linspace(0, RATE / 2, WINDOW // 2 + 1), edges)
    return (2 * triangles / (edges[2:] - edges[:-2])).astype(np.float32)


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
    # Frames are centred, so the clip is mirrored at its own two ends.
    positions = jnp.abs(jnp.arange((count - 1) * HOP + WINDOW) - WINDOW // 2)
    positions = jnp.clip(jnp.minimum(positions, 2 * (length - 1) - positions), 0, len(waveform) - 1)
    frames = split_frames(take(waveform, positions)) * np.hanning(WINDOW + 1)[:-1].astype(np.float32)
    levels = jnp.log10(jnp.maximum(matmul(magnitude_spectrum(frames, WINDOW) ** 2, _whisper_filters(bands)), 1e-10))
    inside = (jnp.arange(count) < length // HOP)[:, None]
    floor = jnp.where(inside, levels, -10).max() - 8
    return jnp.where(inside, (jnp.maximum(levels, floor) + 4) / 4, 0)
