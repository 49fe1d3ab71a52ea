import numpy as np
import pytest
from scipy import signal

import serjax
from serjax.features.speech import LEAST_LIKENESS, SpeechCheck, likeness


def test_silence_noise_and_hum_are_not_speech():
    rng, sounds = np.random.default_rng(0), []
    for _ in range(20):
        time = np.arange(rng.integers(400, 60000)) / 16000
        white, mains, level = rng.normal(size=len(time)), rng.choice([50, 60, 120]), 10 ** rng.uniform(-3.5, -1)
        hum = sum(np.sin(2 * np.pi * k * mains * time) / k for k in range(1, rng.choice([2, 6, 20])))
        rumble = signal.sosfilt(signal.butter(4, 300, fs=16000, output="sos"), white)
        sounds += [np.round(32768 * level * one) / 32768 for one in (0 * white, white, rumble, hum, hum + white / 9)]
    assert SpeechCheck().embed([sound.astype("f") for sound in sounds]).max() < LEAST_LIKENESS


@pytest.mark.parametrize("name", ["emodb", "ravdess", "nemo", "crema-d"])
def test_real_clips_are_speech(corpora, name):
    corpus = serjax.load_corpus(corpora / name)
    sample = corpus.take(np.random.default_rng(0).permutation(len(corpus))[:200])
    assert (serjax.extract(sample, SpeechCheck()).x > LEAST_LIKENESS).mean() >= 0.995


def test_a_long_recording_in_pieces_equals_the_whole():
    time = np.arange(63 * 16000) / 16000
    sound = (np.sin(1200 * time + 60 * np.sin(5 * time)) ** 3 * np.sin(9 * time) / 9).astype("f")
    np.testing.assert_allclose(likeness([sound])[0], serjax.speech_likeness(sound), atol=1e-4)
    turns = np.array(serjax.find_turns(sound, longest=10))
    assert (turns[0, 0], turns[-1, 1]) == (0, 63) and (turns[1:, 0] == turns[:-1, 1]).all()
    assert np.diff(turns).min() > 2 and np.diff(turns).max() <= 10.1
