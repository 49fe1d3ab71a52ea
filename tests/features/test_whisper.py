import json
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy

import serjax
from serjax import InputError, whisper_embedding, whisper_states
from serjax.corpora.synthetic import synthesise_clip
from serjax.features.sets import find_extractors
from serjax.features.whisper_weights import find_checkpoint

states = jax.jit(whisper_states, static_argnums=0)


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
    hub = find_checkpoint("whisper-tiny")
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
    hub = find_checkpoint("whisper-tiny")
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
