"""Degrading a 16 kHz waveform, as noise, a room, a telephone line or a tape's speed would."""

from fractions import Fraction

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from serjax.core.arrays import Count, Scalar, matmul, ratio, root, widened
from serjax.core.signal import RATE
from serjax.core.signal.frames import split_frames

_PINK_TAPS, _BAND_TAPS, _HALF_SINC = 1024, 257, 32
_LONGEST_ECHO = RATE


def _inside(waveform: Array, length: Count | None) -> Array:
    chex.assert_rank(waveform, 1)
    return widened(waveform) if length is None else jnp.where(jnp.arange(len(waveform)) < length, widened(waveform), 0)


def _filtered(waveform: Array, response: Array | np.ndarray, delay: int = 0) -> Array:
    """The convolution from `delay` on, at the waveform's length."""
    points = -(-(len(waveform) + len(response)) // 4096) * 4096
    spectrum = jnp.fft.rfft(waveform, points) * jnp.fft.rfft(jnp.asarray(response, waveform.dtype), points)
    return jnp.fft.irfft(spectrum, points)[delay : delay + len(waveform)]


def _matching(other: Array, waveform: Array) -> Array:
    """`other` at the waveform's power."""
    return other * root(ratio((waveform**2).sum(), (other**2).sum()))


def pink_noise(key: PRNGKeyArray, samples: int) -> Float[Array, " samples"]:
    """Gaussian noise whose power falls as `1 / f` above about 10 Hz. A longer draw starts with a shorter one.

    Args:
        key: Chooses the noise.
        samples: How many. It is static.

    Returns:
        Noise of unit variance.

    >>> pink_noise(jax.random.key(0), 16000).shape
    (16000,)
    """
    steps = np.arange(1, _PINK_TAPS)
    half_integral = np.cumprod([1, *(steps - 0.5) / steps])
    white = jax.random.normal(key, (_PINK_TAPS + samples,), jnp.float32)
    return _filtered(white, half_integral / np.linalg.norm(half_integral))[_PINK_TAPS:]


def add_noise(
    waveform: Float[Array, " samples"], noise: Float[Array, " samples"], snr: Scalar, length: Count | None = None
) -> Float[Array, " samples"]:
    """`x + a * noise`, such that `10 log10(sum(x^2) / sum((a * noise)^2))` is `snr` over the whole clip.

    Args:
        waveform: Floats at 16 kHz.
        noise: Of any level: from `jax.random.normal`, `pink_noise` or a recording.
        snr: The signal-to-noise ratio in dB.
        length: Samples past this are padding, and come back as zeros.

    Returns:
        The noisy waveform, which may pass full scale.

    >>> add_noise(jnp.array([3.0, 4.0]), jnp.array([0.0, 1.0]), snr=0.0).tolist()
    [3.0, 9.0]
    """
    chex.assert_equal_shape([waveform, noise])
    waveform = _inside(waveform, length)
    return waveform + 10 ** (-snr / 20) * _matching(_inside(noise, length), waveform)


def telephone(waveform: Float[Array, " samples"], length: Count | None = None) -> Float[Array, " samples"]:
    """The band from 300 to 3,400 Hz, through a windowed sinc filter that adds no delay.

    Args:
        waveform: Floats at 16 kHz.
        length: Samples past this are padding, and come back as zeros.

    Returns:
        A waveform of the same shape.

    >>> float(abs(telephone(jnp.ones(1000))[500])) < 0.001
    True
    """
    times = np.arange(_BAND_TAPS) - _BAND_TAPS // 2
    low, high = (2 * hertz / RATE * np.sinc(2 * hertz / RATE * times) for hertz in (300, 3400))
    return _inside(
        _filtered(_inside(waveform, length), (high - low) * np.blackman(_BAND_TAPS), _BAND_TAPS // 2), length
    )


def reverberate(
    key: PRNGKeyArray, waveform: Float[Array, " samples"], seconds: Scalar = 0.5, length: Count | None = None
) -> Float[Array, " samples"]:
    """A diffuse room: the direct sound, and as much again in echoes that decay as `10^(-3 t / seconds)`.

    Args:
        key: Chooses the echoes, of which those of the first second are kept.
        waveform: Floats at 16 kHz.
        seconds: The reverberation time, in which the echoes fall by 60 dB.
        length: Samples past this are padding, and come back as zeros.

    Returns:
        A waveform of the same shape and power.

    >>> round(float((reverberate(jax.random.key(0), jnp.ones(400)) ** 2).mean()), 3)
    1.0
    """
    waveform, times = _inside(waveform, length), jnp.arange(1, _LONGEST_ECHO) / RATE
    echoes = jax.random.normal(key, times.shape, jnp.float32) * 10 ** (-3 * times / seconds)
    response = jnp.concatenate([jnp.ones(1), _matching(echoes, jnp.ones(1))])
    return _matching(_inside(_filtered(waveform, response), length), waveform)


def change_speed(
    waveform: Float[Array, " samples"], factor: float, length: Count | None = None
) -> Float[Array, " new"]:
    """`y[i] = x(factor * i)` by sinc interpolation, which changes tempo, pitch and formants alike.

    Args:
        waveform: Floats at 16 kHz.
        factor: Above 1 is faster. It is static, and is rounded to a fraction of hundredths or coarser.
        length: Samples past this are padding, and count as zeros.

    Returns:
        A waveform of `samples / factor` samples, of which `length / factor` are the clip.

    >>> change_speed(jnp.ones(1000), 1.25).shape
    (800,)
    """
    read, written = Fraction(factor).limit_denominator(100).as_integer_ratio()
    # Each stretch of `read` samples becomes `written`, by the same weights.
    gaps = np.arange(-_HALF_SINC, read + _HALF_SINC)[:, None] - np.arange(written) * read / written
    cutoff, window = 0.95 * min(1, written / read), np.cos(np.pi / 2 * np.clip(gaps / _HALF_SINC, -1, 1)) ** 2
    stretches = split_frames(jnp.pad(_inside(waveform, length), (_HALF_SINC, read + _HALF_SINC)), len(gaps), read)
    weights = (cutoff * np.sinc(cutoff * gaps) * window).astype(stretches.dtype)
    return matmul(stretches, weights).ravel()[: len(waveform) * written // read]


def change_gain(waveform: Float[Array, "*samples"], decibels: Scalar) -> Float[Array, "*samples"]:
    """`x * 10^(decibels / 20)`, clipped at full scale as a recorder would.

    Args:
        waveform: Floats from -1 to 1.
        decibels: Above 0 is louder.

    Returns:
        A waveform of the same shape.

    >>> change_gain(jnp.array([0.0625, -0.5]), 20.0).tolist()
    [0.625, -1.0]
    """
    return jnp.clip(widened(waveform) * 10 ** (decibels / 20), -1, 1)
