import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy

import serjax
from serjax import InputError, whisper_embedding, whisper_states
from serjax.corpora.synthetic import synthesise_clip
from serjax.features.sets import find_extractors
from tests.stored.encoders.make import VARIANTS, WAVEFORM

states = jax.jit(whisper_states, static_argnums=0)
STORED = Path(__file__).parents[1] / "stored/encoders"


def clip(seconds, seed=0):
    return synthesise_clip(np.random.default_rng(seed), "anger", np.array([160, 1, 1]), seconds)


@pytest.fixture
def extractor(whisper_tiny):
    return find_extractors("whisper-tiny")[0]


def test_every_layer_matches_values_stored_from_transformers(whisper_tiny):
    stored = json.loads((Path(__file__).parents[1] / "stored" / "whisper-tiny.json").read_text())
    time = np.arange(480000) / 16000
    waveform = (0.1 * np.sin(2 * np.pi * 200 * time * (1 + time)) * (time < 3)).astype(np.float32)
    found = np.asarray(states(*whisper_tiny, waveform))[:, stored["frames"]][:, :, stored["units"]]
    np.testing.assert_allclose(found, stored["states"], atol=1e-3)


def test_features_are_the_moments_of_the_unpadded_clip_in_any_batch(whisper_tiny, extractor):
    signals = [clip(seconds, seed) for seed, seconds in enumerate([0.73, 1.3, 0.03, 1.4, 0.9])]
    mixed, layers = extractor.embed(signals), np.asarray(states(*whisper_tiny, signals[0]))
    np.testing.assert_allclose(mixed[0], np.stack([layers.mean(axis=1), layers.std(axis=1)], axis=1).ravel(), atol=1e-4)
    np.testing.assert_allclose(mixed, [extractor.embed([signal])[0] for signal in signals], atol=1e-4)


def test_a_long_recording_is_pooled_over_the_frames_of_all_windows(whisper_tiny, extractor):
    windows = [clip(30), clip(30, 1) / 5]
    layers = np.concatenate([states(*whisper_tiny, window) for window in windows], axis=1, dtype=float)
    expected = np.stack([layers.mean(axis=1), layers.std(axis=1)], axis=1).ravel()
    np.testing.assert_allclose(extractor.embed([np.concatenate(windows)])[0], expected, atol=2e-4)


def test_the_gradient_with_respect_to_the_waveform_matches_a_finite_difference(whisper_tiny):
    shape, params = whisper_tiny
    energy = jax.jit(
        jax.value_and_grad(lambda waveform, params: (whisper_embedding(shape, params, waveform, 7000) ** 2).mean())
    )
    signal = clip(0.5)
    difference = (energy(1.02 * signal, params)[0] - energy(0.98 * signal, params)[0]) / 0.04
    assert float(energy(signal, params)[1] @ signal) == pytest.approx(float(difference), rel=0.05)


def test_a_local_folder_in_shards_equals_the_hub_and_damage_is_named(extractor, tmp_path, manifest):
    hub = serjax.Encoder("whisper-tiny").folder
    (tmp_path / "config.json").write_bytes((hub / "config.json").read_bytes())
    tensors = [
        item
        for item in safetensors.numpy.load_file(hub / "model.safetensors").items()
        if "encoder.l" in item[0] or "encoder.c" in item[0] or "encoder.e" in item[0]
    ]
    for shard in (1, 2):
        safetensors.numpy.save_file(dict(tensors[shard - 1 :: 2]), tmp_path / f"model-0000{shard}-of-00002.safetensors")
    corpus = serjax.load_corpus(manifest).take(np.arange(2))
    np.testing.assert_array_equal(serjax.extract(corpus, tmp_path).x, serjax.extract(corpus, "whisper-tiny").x)
    (tmp_path / "model-00002-of-00002.safetensors").write_bytes(b"broken")
    with pytest.raises(InputError, match="damaged"):
        serjax.extract(corpus, tmp_path)


def test_without_a_network_the_message_says_what_to_fetch(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(
        InputError, match=r"model.safetensors from https://huggingface.co/openai/whisper-unheard.*--features FOLDER"
    ):
        serjax.load_whisper("whisper-unheard")


@pytest.mark.parametrize("stored", ["integers", "configuration"])
def test_quantised_weights_are_refused(whisper_tiny, tmp_path, stored):
    hub = serjax.Encoder("whisper-tiny").folder
    config, tensors = (
        json.loads((hub / "config.json").read_text()),
        safetensors.numpy.load_file(hub / "model.safetensors"),
    )
    if stored == "integers":
        tensors["model.encoder.layers.1.fc1.weight"] = np.ones((1536, 384), np.int8)
    else:
        config["quantization_config"] = {"load_in_8bit": True}
    (tmp_path / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(
        {key: tensors[key] for key in tensors if ".encoder." in key}, tmp_path / "model.safetensors"
    )
    with pytest.raises(InputError, match="Quantised weights are not read"):
        serjax.load_whisper(tmp_path)


@pytest.mark.parametrize("name", VARIANTS)
def test_every_layer_of_the_wav2vec2_family_matches_transformers_whatever_the_padding(name):
    expected, padded = np.load(STORED / name / "states.npy"), np.pad(WAVEFORM, (0, 5000), constant_values=0.7)
    found = states(*serjax.load_encoder(STORED / name), padded, len(WAVEFORM))[:, : expected.shape[1]]
    assert (abs(found - expected).max(axis=(1, 2)) < 1e-3 * abs(expected).max(axis=(1, 2))).all()


def test_bfloat16_is_another_feature_set_that_is_near_the_exact_one():
    (exact,), (rounded,) = (find_extractors(f"{STORED / 'wavlm-large'}{option}") for option in ("", ":bfloat16"))
    expected, found = (encoder.embed([WAVEFORM]) for encoder in (exact, rounded))
    assert 0 < abs(found - expected).max() < 0.03 * abs(expected).max()
    assert found.dtype == np.float32 and exact.fingerprint != rounded.fingerprint


def test_speech_pooling_of_some_layers_is_that_of_a_plain_loop_in_any_batch():
    (encoder,) = find_extractors(f"{STORED / 'wavlm-large'}:layers=0-1:speech")
    layers, expected = np.load(STORED / "wavlm-large/states.npy").astype(float), []
    weights = np.asarray(serjax.speech_weights(WAVEFORM), float)[: layers.shape[1]]
    for layer in layers[:2]:
        moments = np.cov(np.arange(len(layer)), layer.T, aweights=weights, ddof=0)
        deviations = np.sqrt(np.diag(moments))
        expected += [np.average(layer, 0, weights), deviations[1:], moments[0, 1:] / deviations[0]]
    found = encoder.embed([WAVEFORM[:400], WAVEFORM, clip(0.9), WAVEFORM[::2]])
    np.testing.assert_allclose(found[1], np.ravel(expected), atol=1e-3)
    assert np.isfinite(found).all() and encoder.columns[-1] == "wavlm8_layer1_speech_trend_7"
    shape, params = serjax.load_encoder(encoder.name)
    assert shape.layers == len(params["stack"]["layers"]["up"]["bias"]) == 1


def test_pauses_count_little_in_quiet_and_in_noise():
    spoken = np.pad(clip(0.8), 8000)
    for noise in (0, spoken.std() / 3):
        weights = serjax.speech_weights(spoken + np.random.default_rng(0).normal(0, noise, len(spoken)))
        assert weights[25:65].sum() > 0.9 * weights.sum()


def test_a_pickle_that_asks_to_run_something_is_refused(tmp_path):
    class Making:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    shutil.copy(STORED / "hubert-base/config.json", tmp_path)
    with zipfile.ZipFile(tmp_path / "pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"weight": Making()}))
    with pytest.raises(InputError, match="asks to run"):
        serjax.load_encoder(tmp_path)
    assert not (tmp_path / "made").exists()


def test_the_kind_comes_from_the_configuration_and_a_revision_is_pinned(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for digit, name in (("1", "hubert-base"), ("2", "wavlm-base")):
        shutil.copytree(STORED / name, tmp_path / "models--some--whisper/snapshots" / (40 * digit))
        assert find_extractors(f"some/whisper@{40 * digit}")[0].columns[0] == f"{name[:-5]}8_layer0_mean_0"
    with pytest.raises(InputError, match="has the layers 0 to 2"):
        serjax.load_encoder(f"some/whisper@{40 * '1'}:layers=1-3")


def test_a_checkpoint_that_lacks_a_bias_is_refused(tmp_path):
    folder = shutil.copytree(STORED / "wavlm-base", tmp_path / "model")
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    del tensors["encoder.layers.1.attention.out_proj.bias"]
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    with pytest.raises(InputError, match="damaged"):
        serjax.load_encoder(folder)
