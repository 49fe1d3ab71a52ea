"""A frame's spectrum, and measures of its shape."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from serjax.core.arrays import matmul, ratio, root, widened
from serjax.core.signal import RATE


class SpectralShape(NamedTuple):
    """Frequencies are in Hz, and the bin at 0 Hz counts only in `band_energies`.

    Attributes:
        band_energies: The power within each band, over the number of bins above 0 Hz.
        roll_offs: The first frequency up to which each share of the power lies.
        flux: The root mean square of the change in magnitude since the frame before, and 0 in the first.
        centroid: The mean frequency, weighted by power.
        strongest: The frequency with the most power, below the highest.
        weakest: The one with the least.
    """

    band_energies: Float[Array, "frames bands"]
    roll_offs: Float[Array, "frames shares"]
    flux: Float[Array, " frames"]
    centroid: Float[Array, " frames"]
    strongest: Float[Array, " frames"]
    weakest: Float[Array, " frames"]


def magnitude_spectrum(frames: Float[Array, "frames size"], points: int = 512) -> Float[Array, "frames bins"]:
    """`|FFT|` of each frame, without scaling.

    Args:
        frames: One row a frame, already windowed.
        points: The frames are padded with zeros to this length. It is static.

    Returns:
        `points // 2 + 1` magnitudes a frame, from 0 Hz to half the sample rate.

    >>> magnitude_spectrum(jnp.ones((1, 4)), points=4).tolist()
    [[4.0, 0.0, 0.0]]
    """
    spectrum = jnp.fft.rfft(widened(frames), points)
    return root(spectrum.real**2 + spectrum.imag**2)


def spectral_shape(
    magnitudes: Float[Array, "frames bins"],
    bands: tuple[tuple[float, float], ...] = ((0, 250), (0, 650), (250, 650), (1000, 4000)),
    shares: tuple[float, ...] = (0.25, 0.5, 0.75, 0.9),
) -> SpectralShape:
    """Where each frame's power lies, as openSMILE's emo_large measures it.

    Args:
        magnitudes: From `magnitude_spectrum`, up to 8 kHz.
        bands: Lowest and highest frequencies. They are static.
        shares: Of the power, for the roll-offs. They are static.

    Returns:
        The measures of each frame.

    >>> spectral_shape(jnp.array([[0.0, 1.0, 0.0, 1.0, 0.0]])).centroid.tolist()
    [4000.0]
    """
    magnitudes = widened(magnitudes)
    power, step = magnitudes**2, RATE / 2 / (magnitudes.shape[1] - 1)
    bins, (low, high) = np.arange(power.shape[1])[:, None], np.transpose(bands) / step
    # The bin at or below an edge counts by the part of it that is inside, and wholly if the edge is on it.
    inside = np.clip(bins + 1 - low, 0, 1) * np.where(bins == high, 1, np.clip(high - bins, 0, 1))
    hertz, above = (step * bins[1:, 0]).astype(power.dtype), power[:, 1:]
    running = matmul(jax.lax.stop_gradient(above), np.triu(np.ones((len(hertz),) * 2, power.dtype)))
    short = running[:, None] < running[:, -1:, None] * np.array(shares, power.dtype)[:, None]
    return SpectralShape(
        band_energies=matmul(power, (inside / len(hertz)).astype(power.dtype)),
        roll_offs=step * (1 + short.sum(axis=2, dtype=power.dtype)),
        flux=root((jnp.diff(magnitudes[:, 1:], axis=0, prepend=magnitudes[:1, 1:]) ** 2).mean(axis=1)),
        centroid=ratio(matmul(above, hertz), above.sum(axis=1)),
        strongest=step * (1 + above[:, :-1].argmax(axis=1)).astype(power.dtype),
        weakest=step * (1 + above[:, :-1].argmin(axis=1)).astype(power.dtype),
    )
