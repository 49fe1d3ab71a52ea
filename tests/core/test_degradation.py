import jax
import numpy as np
import pytest
import soxr
from scipy import signal

import serjax

KEY, TIME = jax.random.key(0), np.arange(32000) / 16000
SWEEP = signal.chirp(TIME, 100, 2, 5000).astype("f") / 4


def decibels(wave):
    return 10 * np.log10(np.mean(np.square(wave)))


def test_noise_is_added_at_its_ratio_over_the_real_samples():
    noisy = np.asarray(serjax.add_noise(SWEEP, jax.random.normal(KEY, SWEEP.shape), 7.0, 9000))
    assert decibels(SWEEP[:9000]) - decibels((noisy - SWEEP)[:9000]) == pytest.approx(7, abs=1e-3)
    assert not noisy[9000:].any()


def test_pink_noise_loses_ten_decibels_a_decade():
    hertz, power = signal.welch(serjax.pink_noise(KEY, 400000), 16000, nperseg=1024)
    inside = (hertz > 50) & (hertz < 3000)
    assert np.polyfit(np.log10(hertz[inside]), 10 * np.log10(power[inside]), 1)[0] == pytest.approx(-10, abs=0.3)


def test_the_telephone_is_scipys_band_filter():
    taps = signal.firwin(257, [300, 3400], pass_zero=False, window="blackman", fs=16000, scale=False)
    np.testing.assert_allclose(serjax.telephone(SWEEP), np.convolve(SWEEP, taps, "same"), atol=1e-5)


def test_echoes_fall_by_sixty_decibels_in_the_reverberation_time():
    response = np.asarray(serjax.reverberate(KEY, np.float32(TIME == 0), 0.6), float)
    left = 10 * np.log10(np.cumsum(response[:0:-1] ** 2)[::-1][:4000])
    assert -60 / np.polyfit(TIME[:4000], left, 1)[0] == pytest.approx(0.6, rel=0.05)
    assert response[0] ** 2 == pytest.approx((response[1:] ** 2).sum(), rel=1e-3)


@pytest.mark.parametrize("factor", [0.87, 1.15])
def test_a_change_of_speed_is_soxrs_resampling(factor):
    ours, theirs = serjax.change_speed(SWEEP, factor), soxr.resample(SWEEP, 16000 * factor, 16000)
    assert abs(len(ours) - len(theirs)) <= 1
    np.testing.assert_allclose(ours[200:20000], theirs[200:20000], atol=1e-3)


def test_padding_changes_no_degradation():
    def all_of(wave, length):
        noisy = serjax.add_noise(wave, serjax.pink_noise(KEY, len(wave)), 5.0, length)
        heard = serjax.telephone(serjax.reverberate(KEY, noisy, 0.4, length), length)
        return serjax.change_speed(heard, 1.25, length)[:8000]

    padded = np.pad(SWEEP[:10000], (0, 7000), constant_values=np.nan)
    np.testing.assert_allclose(jax.jit(all_of)(padded, 10000), jax.jit(all_of)(SWEEP[:10000], None), atol=1e-5)
