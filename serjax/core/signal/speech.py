"""Telling speech from silence, noise and hum."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from serjax.core.arrays import Count, matmul, ratio, widened
from serjax.core.signal import RATE
from serjax.core.signal.frames import split_frames
from serjax.core.signal.spectra import magnitude_spectrum

SPEECH_WINDOW, SPEECH_HOP = 768, 320
_POINTS = 1024
_BINS = np.arange(6, 134)  # About 90 to 2,100 Hz, where a voice's harmonics are strong.
_PERIODS = np.arange(32, 256) / RATE
_ABOVE_STEADY = 2.2
# The strongest tone that rounding to 16 bits adds.
_ROUNDING = 1e-3
# In bins. A few peaks, as of rumble, are weak evidence.
_DOUBT = 60
_ENVELOPE_HERTZ, _DEEPEST_VALLEY = 500, 0.02


def speech_likeness(waveform: Float[Array, " samples"], length: Count | None = None) -> Float[Array, " frames"]:
    """The share of each frame's spectrum that is both harmonic and not steady, averaged over 140 ms.

    What lasts for 0.7 seconds at one frequency is taken out, as hum and the bulk of noise do. The rest, over the
    frame's envelope, is matched against combs from 63 to 500 Hz. The recording's level hardly matters.

    Args:
        waveform: Floats at 16 kHz, at least 768 of them.
        length: Samples past this are padding, and their frames are zeros.

    Returns:
        A number from 0 to 1 for each 48 ms frame, 20 ms apart. Speech passes 0.065, and steady noise does not.

    >>> float(speech_likeness(jnp.sin(jnp.arange(16000.0) / 9)).max())
    0.0
    """
    frames = split_frames(widened(waveform), SPEECH_WINDOW, SPEECH_HOP) * np.hanning(SPEECH_WINDOW).astype(np.float32)
    ends = SPEECH_WINDOW + SPEECH_HOP * jnp.arange(len(frames))
    real = (ends <= (len(waveform) if length is None else length))[:, None]
    spectrum = jnp.where(real, magnitude_spectrum(frames, _POINTS)[:, _BINS[0] : _BINS[-1] + 1], 0)

    smoothed = ratio(_around(spectrum, 3, jnp.add, 0), _around(1.0 * real, 3, jnp.add, 0))
    least = _within_35(jnp.where(real, smoothed, jnp.inf), jnp.minimum, np.inf)
    steady = _within_35(jnp.where(real, least, 0), jnp.maximum, 0)
    changing = jax.nn.relu(spectrum - _ABOVE_STEADY * steady - _ROUNDING)

    hertz = _BINS * RATE / _POINTS
    nearby = np.maximum(_ENVELOPE_HERTZ - abs(hertz - hertz[:, None]), 0)
    nearby = (nearby / nearby.sum(axis=0)).astype(np.float32)
    envelope = matmul(spectrum, nearby) + _DEEPEST_VALLEY * spectrum.max(axis=1, keepdims=True)
    # Without their smooth part, the combs ignore the slope of the spectrum.
    combs = (np.eye(len(hertz)) - nearby) @ np.cos(2 * np.pi * hertz[:, None] * _PERIODS)
    harmonic = matmul(ratio(changing, envelope), combs.astype(np.float32)).max(axis=1, keepdims=True)
    share = jax.nn.relu(harmonic) / (ratio(spectrum, envelope).sum(axis=1, keepdims=True) + _DOUBT)
    return jnp.where(real, _around(share, 7, jnp.add, 0) / 7, 0)[:, 0]


def _around(rows: Array, count: int, combine: Callable[[Array, Array], Array], outside: float, step: int = 1) -> Array:
    """Each row combined with its neighbours: `count` in all, `step` apart."""
    padded = jnp.pad(rows, ((count // 2 * step,) * 2, (0, 0)), constant_values=outside)
    return functools.reduce(combine, (padded[at * step : at * step + len(rows)] for at in range(count)))


def _within_35(rows: Array, extreme: Callable[[Array, Array], Array], outside: float) -> Array:
    """In two steps, which take ten comparisons."""
    padded = jnp.pad(rows, ((2, 2), (0, 0)), constant_values=outside)
    return _around(_around(padded, 5, extreme, outside), 7, extreme, outside, step=5)[2:-2]
