import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
import soundfile

import serjax
from serjax import InputError, load_corpus, load_model
from serjax.corpora.synthetic import synthesise_clip
from tests.toys import python, toy_dataset

STORED = Path(__file__).parents[1] / "stored"
CLASSES = ["anger", "neutral", "sadness"]


@pytest.fixture(scope="module")
def model(manifest):
    return serjax.train(serjax.extract(load_corpus(manifest)))


def clip(emotion, seed=0, seconds=0.8):
    return synthesise_clip(np.random.default_rng(seed), emotion, np.array([160, 1, 1]), seconds)


def test_a_clip_gets_the_same_answer_alone_among_others_and_from_memory(model, manifest):
    together, path = model.predict(manifest.parent), manifest.parent / "s03_sadness_01.wav"
    assert list(together) == ["file", "label", *CLASSES]
    assert (together["label"] == together["file"].str.split("_").str[-2]).mean() > 0.9
    expected = together.set_index("file").loc[str(path), CLASSES].to_numpy(float)
    np.testing.assert_allclose(model.predict(path)[CLASSES].iloc[0], expected, atol=1e-5)
    np.testing.assert_allclose(
        list(model.predict_signal(*soundfile.read(path, dtype="int16")).values()), expected, atol=1e-5
    )
    assert expected.sum() == pytest.approx(1)


def test_a_saved_model_gives_the_same_probabilities_on_another_device_count(model, manifest, tmp_path):
    serjax.save_model(model, tmp_path / "m")
    done = python("-m", "serjax", "predict", tmp_path / "m", manifest, env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"})
    (tmp_path / "out.csv").write_text(done.stdout)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out.csv"), model.predict(manifest), atol=1e-5, check_dtype=False
    )
    assert str(manifest.parent).encode() not in (tmp_path / "m").read_bytes()


def test_a_model_of_format_1_opens_and_answers_as_it_did():
    model, expected = load_model(STORED / "model-1.safetensors"), json.loads((STORED / "model-1.json").read_text())
    time = np.arange(12800) / 16000
    signal = 0.05 * np.sin(2 * np.pi * 180 * time * (1 + time / 9)) ** 3 * np.sin(13 * time) + 0.002 * np.sin(
        4e5 * time**2
    )
    assert model.predict_signal(signal, 16000) == pytest.approx(expected["signal"], abs=0.01)
    for mode, probabilities in expected["rows"].items():
        np.testing.assert_allclose(
            model.probabilities(np.sin(np.arange(768)).reshape(2, 384), mode), probabilities, atol=1e-4
        )


def test_a_damaged_foreign_or_newer_file_is_named(tmp_path):
    content, path = (STORED / "model-1.safetensors").read_bytes(), tmp_path / "m"
    arrays = safetensors.numpy.load(content)
    for changed, message in [
        (content[:-100], "damaged"),
        (b"", "damaged"),
        (content[:-100] + bytes([content[-100] ^ 1]) + content[-99:], "checksum"),
        (content.replace(b"anger", b"angar"), "checksum"),
        (safetensors.numpy.save(arrays), "not a serjax model"),
        (safetensors.numpy.save(arrays, {"serjax_format": "3"}), "Upgrade serjax"),
    ]:
        path.write_bytes(changed)
        with pytest.raises(InputError, match=f"{path}.*{message}"):
            load_model(path)


def test_a_long_recording_is_cut_at_its_pauses_and_silence_has_no_emotion(model, tmp_path):
    emotions, rng = ["anger", "sadness"] * 4, np.random.default_rng(0)
    joined = np.concatenate([np.pad(clip(emotion, seed), (19200, 0)) for seed, emotion in enumerate(emotions)])
    sounds = {
        "long": joined + rng.normal(0, 0.002, len(joined)),
        "quiet": np.zeros(9000),
        "hiss": rng.normal(0, 0.1, 200000),
    }
    for name, sound in sounds.items():
        soundfile.write(tmp_path / f"{name}.wav", sound, 16000)
    found = model.predict([tmp_path / f"{name}.wav" for name in sounds], prior="training")
    np.testing.assert_allclose(found[["start", "end"]][:8], 2 * np.arange(8)[:, None] + [1.2, 2], atol=0.4)
    assert found[CLASSES].isna().all(axis=1).tolist() == (found["label"] == "no-speech").tolist() == [0] * 8 + [1] * 2
    assert model.predict(tmp_path / "quiet.wav")["label"].tolist() == ["no-speech"]
    assert np.isnan(list(model.predict_signal(sounds["hiss"], 16000).values())).all()


def test_the_default_model_holds_no_clips_features(model, manifest, tmp_path):
    serjax.save_model(model, tmp_path / "m")
    arrays = safetensors.numpy.load_file(tmp_path / "m")
    assert {name.split("/")[1] for name, array in arrays.items() if 72 in array.shape} == {
        "seconds",
        "times",
        "hashes",
    }


def test_a_long_recording_is_answered_window_by_window(model, tmp_path):
    parts = [clip(emotion, seed) for emotion in ("anger", "sadness") for seed in range(8)]
    soundfile.write(tmp_path / "long.wav", np.concatenate(parts), 16000)
    found = model.predict(tmp_path / "long.wav", window=0.8)
    np.testing.assert_allclose(
        found[CLASSES], [list(model.predict_signal(part, 16000).values()) for part in parts], atol=0.02
    )


def test_per_speaker_needs_speakers_and_enough_of_their_clips(model, manifest, tmp_path):
    assert (model.predict(manifest, mode="per-speaker")["label"] == load_corpus(manifest).labels).mean() > 0.9
    with pytest.raises(InputError, match="speakers are unknown"):
        model.predict(manifest.parent, mode="per-speaker")
    with pytest.raises(InputError, match="at least 5 clips"):
        model.predict(load_corpus(manifest).take(np.arange(1)), mode="per-speaker")
    first, *others = sorted(manifest.parent.glob("s00_*"))
    for path in others:
        shutil.copy(path, tmp_path)
    enrolled = model.predict([first, others[0]], enrolment=tmp_path)
    np.testing.assert_allclose(
        enrolled[CLASSES].iloc[0],
        model.predict(manifest, mode="per-speaker").set_index("file").loc[first.name, CLASSES].astype(float),
        atol=1e-5,
    )


def test_a_prior_reweights_the_probabilities(model, manifest):
    shifted = model.predict(manifest)[CLASSES] * [1, 2, 1]
    np.testing.assert_allclose(
        model.predict(manifest, prior="training")[CLASSES], shifted.div(shifted.sum(axis=1), axis=0), atol=1e-6
    )
    with pytest.raises(InputError, match="anger, neutral, sadness"):
        model.predict(manifest, prior={"anger": 1})


def test_a_model_from_a_table_finds_its_opensmile_set_and_columns_by_name(model, manifest, tmp_path):
    serjax.save_features(serjax.extract(load_corpus(manifest)), tmp_path / "t.parquet")
    from_table, expected = serjax.train(serjax.extract(load_corpus(tmp_path / "t.parquet"))), model.predict(manifest)
    pd.testing.assert_frame_equal(from_table.predict(manifest), expected, atol=1e-5)
    pd.read_parquet(tmp_path / "t.parquet").iloc[:, ::-1].to_parquet(tmp_path / "reversed.parquet")
    pd.testing.assert_frame_equal(model.predict(tmp_path / "reversed.parquet"), expected, atol=1e-5)
    with pytest.raises(InputError, match="not the feature set"):
        model.with_features("emobase").predict(manifest)


def test_several_corpora_share_classes_but_not_speakers():
    first, second = toy_dataset("a"), toy_dataset("b", ("Angry", "HAP", "neu"), seed=1)
    model = serjax.train(first, second)
    assert model.about["class_counts"] == {"anger": 80, "happiness": 80, "neutral": 240}
    assert serjax.train(first, second, target="arousal").about["class_counts"] == {"negative": 240, "positive": 160}
