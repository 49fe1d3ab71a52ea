"""Voicing and the fundamental frequency, by autocorrelation and cepstrum, as openSMILE's two emotion sets find them."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from serjax.core.arrays import ratio, widened
from serjax.core.signal import RATE

# 500 Hz would be 32 samples, but openSMILE rounds that down.
_SHORTEST_LAG = 31
_LEAST_VOICING = 0.55


def lags_of(spectrum: Float[Array, "frames bins"]) -> Float[Array, "frames lags"]:
    """The inverse FFT of a real spectrum: the autocorrelation of power, and the cepstrum of its logarithm.

    Args:
        spectrum: From 0 Hz to half the sample rate.

    Returns:
        The first half of each frame's lags, which the second would mirror.

    >>> lags_of(jnp.ones((1, 3))).tolist()
    [[1.0, 0.0]]
    """
    mirrored = jnp.hstack([widened(spectrum), widened(spectrum)[:, -2:0:-1]])
    return jnp.fft.rfft(mirrored).real[:, :-1] / mirrored.shape[1]


def voicing_probability(autocorrelation: Float[Array, "frames lags"]) -> Float[Array, " frames"]:
    """The largest `|r[lag]| / r[0]` on a rising stretch, among the lags of voices below about 500 Hz.

    Args:
        autocorrelation: `lags_of` a power spectrum at 16 kHz.

    Returns:
        One value from 0 to 1 a frame.

    >>> voicing_probability(jnp.zeros((1, 256)).at[0, jnp.array([0, 100])].set(jnp.array([4.0, 3.0]))).tolist()
    [0.75]
    """
    sizes = jnp.abs(widened(autocorrelation))
    here, before = sizes[:, _SHORTEST_LAG:], sizes[:, _SHORTEST_LAG - 1 : -1]
    return ratio(jnp.maximum(jnp.where(here > before, here, 0).max(axis=1), sizes[:, -1]), sizes[:, 0])


def frame_pitch(cepstrum: Float[Array, "frames lags"], voicing: Float[Array, " frames"]) -> Float[Array, " frames"]:
    """F0 from the first peak of the cepstrum that is above `0.6 (its maximum + its mean size)`.

    Args:
        cepstrum: `lags_of` a logarithmic spectrum at 16 kHz.
        voicing: From `voicing_probability`. Below 0.55, a frame is unvoiced.

    Returns:
        One value a frame in Hz, and 0 where there is none.

    >>> frame_pitch(jnp.zeros((1, 256)).at[0, 100].set(1), jnp.ones(1)).tolist()
    [160.0]
    """
    cepstrum, first, size = widened(cepstrum), _SHORTEST_LAG + 1, cepstrum.shape[1]
    threshold = 0.6 * (cepstrum[:, first:].max(axis=1) + jnp.abs(cepstrum).mean(axis=1))
    around = jnp.maximum(jnp.maximum(cepstrum[:, first:-2], cepstrum[:, first + 2 :]), threshold[:, None])
    lags = np.arange(first + 1, size - 1, dtype=cepstrum.dtype)
    period = jnp.where(cepstrum[:, first + 1 : -1] > around, lags, size).min(axis=1)
    return jnp.where((period < size) & (voicing >= _LEAST_VOICING), RATE / period, 0)


def smooth_pitch(pitch: Float[Array, " frames"]) -> Float[Array, " frames"]:
    """F0 without jumps or lone voiced frames, averaged over two frames. It comes one frame late, as openSMILE's does.

    A value over 40% from the running mean is replaced by that mean.

    Args:
        pitch: From `frame_pitch`. A frame's result depends only on that frame and earlier ones.

    Returns:
        One value a frame in Hz, and 0 where there is none.

    >>> smooth_pitch(jnp.array([100.0, 200, 0, 0, 150, 0])).tolist()
    [0.0, 100.0, 100.0, 0.0, 0.0, 0.0]
    """

    def follow(mean: Array, raw: Array) -> tuple[Array, Array]:
        mean = jnp.where(mean == 0, raw, mean)
        is_near = (raw > 0.6 * mean) & (raw < 1.4 * mean)
        moved = mean + jnp.where(is_near, 0.3, 0.1) * (raw - mean)
        return jnp.where(raw > 0, moved, mean), jnp.where(is_near | (raw == 0), raw, mean)

    pitch = widened(pitch)
    now = jax.lax.scan(follow, 0 * pitch[0], pitch)[1]
    last, before = (jnp.pad(now, (frames, 0))[: len(now)] for frames in (1, 2))
    return jnp.where((last > 0) & (before > 0), (last + before) / 2, jnp.where(now > 0, last, 0))


def pitch_envelope(pitch: Float[Array, " frames"]) -> Float[Array, " frames"]:
    """A level that starts at 0, moves a quarter of the way to F0 in each voiced frame, and holds in the others.

    Args:
        pitch: From `smooth_pitch`.

    Returns:
        One value a frame in Hz.

    >>> pitch_envelope(jnp.array([100.0, 0, 125])).tolist()
    [25.0, 25.0, 50.0]
    """

    def follow(level: Array, value: Array) -> tuple[Array, Array]:
        level = jnp.where(value > 0, 0.75 * level + 0.25 * value, level)
        return level, level

    pitch = widened(pitch)
    return jax.lax.scan(follow, 0 * pitch[0], pitch)[1]
