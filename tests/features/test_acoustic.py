"""IS09 and emo_large in JAX, against openSMILE."""

import jax
import numpy as np
import pytest
from scipy import signal as scipy_signal
from scipy import stats

import serjax
from serjax.features.acoustic import Acoustic
from serjax.features.smile import Smile

SETS = pytest.mark.parametrize("name", ["is09", "emo_large"])


def voice(samples, seed=0):
    """A gliding vowel that swells and pauses, in faint noise, as 16-bit samples."""
    rng, time = np.random.default_rng(seed), np.arange(samples) / 16000
    phase = np.cumsum(rng.uniform(110, 220) * (1 + 0.2 * np.sin(5 * time + seed))) / 16000
    pulses = np.diff(np.floor(phase), prepend=0) * np.maximum(np.cos(7 * time), 0)
    wave = scipy_signal.lfilter([0.15], [1, -1.5, 0.8], pulses) + rng.normal(0, 0.002, samples)
    return np.float32(np.rint(32768 * wave) / 32768)


def agreement(ours, theirs, deviations):
    return (abs(ours - theirs) <= 1e-3 * (abs(theirs) + deviations)).mean(axis=-1)


@SETS
def test_agrees_with_opensmile_on_synthetic_and_awkward_signals(name):
    usual = [voice(9000 + 1777 * seed, seed) for seed in range(10)]
    short = [voice(samples) for samples in (400, 519, 560, 720, 880, 1040, 1200)]
    clipped, gap = np.clip(40 * usual[0], -1, 32767 / 32768), np.concatenate([usual[1], np.zeros(3000, "f"), usual[2]])
    signals = [*usual, *short, np.zeros(8000, "f"), clipped, gap]
    ours, theirs = (extractor.embed(signals) for extractor in (Acoustic(name), Smile.named(name)))
    assert Acoustic(name).columns == Smile.named(name).columns
    np.testing.assert_array_less(0.995, agreement(ours, theirs, theirs[:10].std(axis=0)))


@SETS
def test_agrees_with_opensmile_on_real_speech(name, corpora):
    paths = [path for folder in ("emodb", "ravdess", "nemo", "crema-d") for path in _some(corpora / folder)]
    signals = [serjax.read_audio(path).signal[:80000] for path in paths]
    ours, theirs = (extractor.embed(signals) for extractor in (Acoustic(name), Smile.named(name)))
    np.testing.assert_array_less(0.995, agreement(ours, theirs, theirs.std(axis=0)).reshape(4, -1).mean(axis=1))


def _some(folder):
    paths = serjax.load_corpus(folder).clips["path"].tolist()
    return paths[:: len(paths) // 8][:8]


def test_a_recording_of_minutes_agrees_too():
    recording = np.concatenate([voice(160000, seed) for seed in range(12)])
    ours, theirs = (extractor.embed([recording])[0] for extractor in (Acoustic("is09"), Smile.named("is09")))
    assert agreement(ours, theirs, 1e-6) > 0.99


@SETS
def test_a_clips_features_depend_on_neither_its_batch_nor_its_padding(name):
    clips = [voice(samples, samples) for samples in (12345, 400, 41000, 7000, 900)]
    together = Acoustic(name).embed(clips)
    np.testing.assert_array_equal(Acoustic(name).embed(clips[::-1])[::-1], together)
    padded = np.stack([np.pad(clip, (0, 41000 - len(clip)), constant_values=np.nan) for clip in clips])
    pure = jax.vmap(getattr(serjax, name))(padded, np.array([len(clip) for clip in clips]))
    assert agreement(np.asarray(pure), together, together.std(axis=0)).min() > 0.999


def test_without_a_whole_frame_there_are_no_features():
    assert np.isnan(serjax.is09(voice(800), 399)).all()
    with pytest.raises(ValueError, match="takes 400 samples"):
        serjax.is09(voice(399))
    with pytest.raises(AssertionError, match="type"):
        serjax.is09(np.zeros(800, np.int16))


@SETS
@pytest.mark.slow
def test_gradients_are_finite_on_silence_and_follow_finite_differences(name):
    names, wave = serjax.feature_names(name), voice(2400).astype(float)
    is_smooth = [
        any(part in one for part in ("energy", "mfcc", "melspec", "fband", "Flux", "Centroid"))
        and one.endswith(("amean", "stddev", "linregc1", "linregerrQ", "kurtosis"))
        for one in names
    ]
    direction, function = np.random.default_rng(0).normal(size=len(wave)), getattr(serjax, name)
    with jax.enable_x64():
        pull = jax.jit(lambda wave, weights: jax.value_and_grad(lambda wave: function(wave) @ weights)(wave))
        for silent in (0 * wave, wave * (np.arange(len(wave)) > 1200)):
            assert np.isfinite(pull(silent, np.ones(len(names)))[1]).all()
        weights = np.random.default_rng(1).normal(size=len(names)) * is_smooth
        weights /= abs(np.asarray(function(wave))) + 1e-12
        above, below = (float(pull(wave + step * direction, weights)[0]) for step in (1e-9, -1e-9))
        assert float(pull(wave, weights)[1] @ direction) == pytest.approx((above - below) / 2e-9, rel=1e-4)


def test_functionals_agree_with_numpy_and_scipy():
    x, time = np.random.default_rng(0).gamma(2, size=(77, 3)).astype("f"), np.arange(50)
    real = x[:50]
    expected = {
        "skewness": stats.skew(real),
        "kurtosis": stats.kurtosis(real, fisher=False),
        "percentile98.0": np.percentile(real, 98, axis=0),
        "iqr1-3": stats.iqr(real, axis=0),
        "nzgmean": stats.gmean(real),
        "minPos": real.argmin(axis=0),
        **dict(zip(("linregc1", "linregc2"), np.polyfit(time, real, 1))),
        **dict(zip(("qregc1", "qregc2", "qregc3"), np.polyfit(time, real, 2))),
    }
    found = jax.jit(serjax.functionals, static_argnums=1)(x, tuple(expected), 50)
    np.testing.assert_allclose(found, list(expected.values()), rtol=1e-4, atol=1e-7)


@pytest.mark.slow
def test_a_run_records_who_computed_its_features_and_an_old_one_repeats_with_opensmile(manifest):
    corpus = serjax.load_corpus(manifest)
    ours, theirs = (serjax.extract(corpus, name) for name in ("is09", "opensmile:is09"))
    assert (ours.x != theirs.x).any()
    run = serjax.evaluate(ours, modes=["per-clip"]).run
    assert (run["corpora"][0]["features"], run["corpora"][0].pop("extractors")) == ("is09", ["Acoustic"])
    assert serjax.repeat(run).run["corpora"][0]["features"] == "opensmile:is09"


@pytest.mark.slow
def test_a_model_is_one_pure_function_and_takes_either_makers_features(manifest):
    corpus = serjax.load_corpus(manifest)
    model = serjax.train(serjax.extract(corpus, "opensmile:is09"), learner="svm")
    with pytest.raises(serjax.InputError, match="opensmile:is09 is not computed in JAX"):
        model.as_function()
    in_jax, speaker = model.with_features("is09"), corpus.take(corpus.speakers == corpus.speakers[0])
    waveforms = np.stack([serjax.read_audio(path).signal for path in speaker.clips["path"]])
    for mode in ("per-clip", "per-speaker"):
        expected = model.predict(speaker, mode=mode)[list(model.classes)]
        found = jax.jit(lambda function, rows: function(rows))(in_jax.as_function(mode), waveforms)
        np.testing.assert_allclose(found, expected, atol=1e-3)
    with pytest.raises(serjax.InputError, match="at least 5"):
        in_jax.as_function("per-speaker")(waveforms[0])
