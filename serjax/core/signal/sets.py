"""The two papers' feature sets, IS09 and emo_large, as functions of a waveform."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from serjax.core.arrays import Count, widened
from serjax.core.blocks import map_columns
from serjax.core.signal.contours import delta, moving_average
from serjax.core.signal.frames import HOP, WINDOW, emphasise, rms_energy, split_frames, zero_crossing_rate
from serjax.core.signal.functionals import functionals
from serjax.core.signal.mel import mel_bands, mfcc
from serjax.core.signal.names import EMO_LARGE_CONTOURS, EMO_LARGE_FUNCTIONALS, IS09_FUNCTIONALS
from serjax.core.signal.pitch import frame_pitch, lags_of, pitch_envelope, smooth_pitch, voicing_probability
from serjax.core.signal.spectra import magnitude_spectrum, spectral_shape

# openSMILE's full scale is the largest 16-bit sample, where ours is the next number up.
_FULL_SCALE = 32767
_LEAST_ENERGY = 8.674676e-19


class Contours(NamedTuple):
    """Low-level descriptors before smoothing, 100 frames a second. Rows past `frames` are zeros."""

    values: Float[Array, "frames contours"]
    frames: Count


class FeatureSet(NamedTuple):
    """A set in the steps that a batcher runs apart.

    Attributes:
        lead: How often the first sample is repeated before the clip.
        measure: From frames to a row for each, which depends on no frame but that and the one before.
        track: From a clip's rows to its contours.
        deltas: How many orders of delta follow the smoothed contours.
        functionals: Their statistics.
    """

    lead: int
    measure: Callable[[Array], Array]
    track: Callable[[Array], Array]
    deltas: int
    functionals: tuple[str, ...]

    def frames_in(self, samples: Count) -> Count:
        return (samples + self.lead - WINDOW) // HOP + 1

    def contours(self, waveform: Array, length: Count | None) -> Contours:
        chex.assert_rank(waveform, 1)
        chex.assert_type(waveform, float)
        length = len(waveform) if length is None else jnp.minimum(length, len(waveform))
        samples = jnp.where(jnp.arange(len(waveform)) < length, widened(waveform), 0)
        values = self.track(self.measure(split_frames(jnp.pad(samples, (self.lead, 0), mode="edge"))))
        count = jnp.maximum(self.frames_in(length), 0)
        return Contours(jnp.where(jnp.arange(len(values))[:, None] < count, values, 0), count)

    def summarise(self, contours: Contours) -> Array:
        """Contour by contour: the smoothed ones, then each order of delta. Without a frame, it is NaN."""

        def describe(values: Array) -> Array:
            # In openSMILE a delta is two frames shorter than its input, and the functionals stop with the shortest.
            count = contours.frames
            orders = [moving_average(*_at_least(2, values, count))]
            for _ in range(self.deltas):
                orders.append(delta(*_at_least(3, orders[-1], count)))
                count = jnp.maximum(count - 2, 1)
            return functionals(jnp.hstack(orders), self.functionals, count).reshape(-1, len(orders), values.shape[1])

        features = map_columns(describe, contours.values).transpose(1, 2, 0).ravel()
        return jnp.where(contours.frames > 0, features, jnp.nan)


def _at_least(frames: int, values: Array, count: Count) -> Contours:
    """Where a clip is too short for a filter's first output, openSMILE reads zeros in place of the missing frames."""
    values = jnp.pad(values, ((0, max(3 - len(values), 0)), (0, 0)))
    return Contours(jnp.where(jnp.arange(len(values))[:, None] < count, values, 0), jnp.maximum(count, frames))


def _measure_is09(frames: Array) -> Array:
    shaped = emphasise(frames) * (32768 / _FULL_SCALE)
    magnitudes = magnitude_spectrum(shaped)
    voicing = voicing_probability(lags_of(magnitudes**2))
    pitch = frame_pitch(lags_of(jnp.log1p(magnitudes**2)), voicing)
    cepstral = mfcc(_FULL_SCALE * mel_bands(magnitudes))[:, 1:]
    return jnp.column_stack([rms_energy(shaped), cepstral, zero_crossing_rate(frames), voicing, pitch])


def _track_is09(rows: Array) -> Array:
    return rows.at[:, -1].set(smooth_pitch(rows[:, -1]))


def _measure_emo_large(frames: Array) -> Array:
    shaped = emphasise(frames) * (32768 / _FULL_SCALE)
    magnitudes = magnitude_spectrum(shaped)
    power, bands = magnitudes**2, _FULL_SCALE * mel_bands(magnitudes)
    voicing = voicing_probability(lags_of(power))
    # The two outermost bins go without a logarithm.
    logarithms = jnp.hstack([power[:, :1], jnp.log(jnp.where(power > 0, power, 1))[:, 1:-1], power[:, -1:]])
    pitch = frame_pitch(jnp.abs(lags_of(logarithms)), voicing)
    energy = jnp.log(jnp.maximum(rms_energy(shaped) ** 2, _LEAST_ENERGY))
    cepstral, rate = jnp.roll(mfcc(bands), -1, axis=1), zero_crossing_rate(frames)
    return jnp.column_stack([energy, cepstral, bands, rate, voicing, pitch, pitch, *spectral_shape(magnitudes)])


def _track_emo_large(rows: Array) -> Array:
    f0, envelope, flux = map(EMO_LARGE_CONTOURS.index, ("F0", "F0env", "pcm_fftMag_spectralFlux"))
    pitch = smooth_pitch(rows[:, f0])
    return rows.at[:, f0].set(pitch).at[:, envelope].set(pitch_envelope(pitch)).at[0, flux].set(0)


SETS = {
    "is09": FeatureSet(0, _measure_is09, _track_is09, 1, IS09_FUNCTIONALS),
    "emo_large": FeatureSet(WINDOW // 2, _measure_emo_large, _track_emo_large, 2, EMO_LARGE_FUNCTIONALS),
}


@jax.jit
def is09_contours(waveform: Float[Array, " samples"], length: Count | None = None) -> Contours:
    """IS09's 16 contours: RMS energy, MFCC 1 to 12, zero-crossing rate, voicing probability and F0.

    Args:
        waveform: At least 400 floats at 16 kHz, from -1 to 1.
        length: Samples past this are padding, and change nothing.

    Returns:
        The contours, and how many of their frames are real.

    >>> is09_contours(jnp.sin(jnp.arange(16000.0))).values.shape
    (98, 16)
    """
    return SETS["is09"].contours(waveform, length)


@jax.jit
def emo_large_contours(waveform: Float[Array, " samples"], length: Count | None = None) -> Contours:
    """emo_large's 56 contours, of frames that are centred on their times.

    They are log energy, MFCC 1 to 12 and then 0, 26 mel bands, zero-crossing rate, voicing probability, F0, its
    envelope, and `spectral_shape`.

    Args:
        waveform: At least 200 floats at 16 kHz, from -1 to 1.
        length: Samples past this are padding, and change nothing.

    Returns:
        The contours, and how many of their frames are real.

    >>> emo_large_contours(jnp.sin(jnp.arange(16000.0))).values.shape
    (99, 56)
    """
    return SETS["emo_large"].contours(waveform, length)


@jax.jit
def is09(waveform: Float[Array, " samples"], length: Count | None = None) -> Float[Array, " 384"]:
    """The INTERSPEECH 2009 Emotion Challenge's set: 12 functionals of 16 smoothed contours and of their deltas.

    openSMILE takes 16-bit samples. To match it, and `extract`, on audio of any other kind, apply `pcm16` first.

    Args:
        waveform: At least 400 floats at 16 kHz, from -1 to 1.
        length: Samples past this are padding, and change nothing. With fewer than 400, the features are NaN.

    Returns:
        The features, in the order of `feature_names("is09")`.

    >>> is09(jnp.sin(jnp.arange(16000.0))).shape
    (384,)
    """
    return SETS["is09"].summarise(is09_contours(waveform, length))


@jax.jit
def emo_large(waveform: Float[Array, " samples"], length: Count | None = None) -> Float[Array, " 6552"]:
    """openEAR's large set: 39 functionals of 56 smoothed contours, of their deltas and of their second deltas.

    openSMILE takes 16-bit samples. To match it, and `extract`, on audio of any other kind, apply `pcm16` first.

    Args:
        waveform: At least 200 floats at 16 kHz, from -1 to 1.
        length: Samples past this are padding, and change nothing. With fewer than 200, the features are NaN.

    Returns:
        The features, in the order of `feature_names("emo_large")`.

    >>> emo_large(jnp.sin(jnp.arange(16000.0))).shape
    (6552,)
    """
    return SETS["emo_large"].summarise(emo_large_contours(waveform, length))
