"""Copies are found whatever was done to them, and other takes are not taken for copies."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from scipy import sparse

import serjax
from serjax import InputError, extract, load_corpus
from serjax.features.copies import _connected, same_recordings
from serjax.features.landmarks import find_landmarks, sounding_alike
from serjax.features.outliers import tame_outliers
from serjax.models.provenance import provenance_of, seen_clips
from tests.toys import toy_dataset, ua, with_columns


def through_mp3(signal):
    soundfile.write(stream := io.BytesIO(), signal, 16000, format="MP3", compression_level=0.8, bitrate_mode="CONSTANT")
    return soundfile.read(io.BytesIO(stream.getvalue()), dtype="float32")[0]


CHANGES = {
    "gain": lambda signal: np.rint(signal * 3000) / 32768,
    "rate": lambda signal: soxr.resample(soxr.resample(signal, 16000, 8000), 8000, 16000),
    "mp3": through_mp3,
    "cut": lambda signal: signal[len(signal) // 7 :],
    "padded": lambda signal: np.pad(signal, 5555),
}


def pairs(signals):
    landmarks = np.array([find_landmarks(signal, 16000) for signal in signals])
    return sounding_alike(landmarks, np.array([len(signal) / 16000 for signal in signals])).tolist()


@pytest.fixture(scope="module")
def emodb(corpora):
    return [serjax.read_audio(path).signal for path in load_corpus(corpora / "emodb").clips["path"]]


@pytest.mark.parametrize("change", CHANGES)
def test_exactly_the_copies_are_found_among_real_takes(emodb, change):
    copies = [CHANGES[change](signal) for signal in emodb[::9]]
    assert pairs(emodb + copies) == [[9 * at, len(emodb) + at] for at in range(len(copies))]


def test_a_shared_beep_makes_no_copies(emodb):
    beep = np.sin(np.arange(4000) * 0.2, dtype="f") * np.hanning(4000).astype("f")
    assert pairs([np.concatenate([beep, np.zeros(4000, "f"), signal]) for signal in emodb[:100]]) == []


def test_a_quieter_copy_stays_known_in_an_extracted_table(manifest, tmp_path):
    clips = load_corpus(manifest).clips
    soundfile.write(tmp_path / "quiet.wav", soundfile.read(clips["path"][5])[0] / 2, 16000)
    clips.loc[len(clips)] = {"path": str(tmp_path / "quiet.wav"), "speaker": "other", "label": "anger"}
    clips.drop(columns="file").to_csv(tmp_path / "m.csv", index=False)
    dataset = extract(load_corpus(tmp_path / "m.csv"))
    tables = [tmp_path / name for name in ("t.csv", "t.arff", "t.parquet", "resaved.csv")]
    for path in tables[:3]:
        serjax.save_features(dataset, path)
    pd.read_csv(tables[0]).to_csv(tables[3], index=False, na_rep="NA")
    for found in (dataset, *(extract(load_corpus(path)) for path in tables)):
        assert same_recordings([found]).tolist() == [*range(72), 5]


def test_a_corpus_and_its_own_rounded_table_are_one(manifest, tmp_path):
    dataset = extract(load_corpus(manifest))
    table = pd.concat(
        [dataset.corpus.clips[["speaker", "label"]], pd.DataFrame(dataset.x, columns=dataset.columns)], axis=1
    )
    table.to_csv(tmp_path / "t.csv", index=False, float_format="%.5g")
    both = [dataset, extract(load_corpus(tmp_path / "t.csv"))]
    assert same_recordings(both).tolist() == [*range(72)] * 2
    assert sum(serjax.train(*both).about["class_counts"].values()) == 72
    with pytest.raises(InputError, match="in another of the corpora"):
        serjax.cross_corpus_study(both)


@pytest.mark.parametrize(("features", "form"), [(8, "%.5g"), (10, "%.3f"), (40, "%.4g"), (384, "%.3f"), (5, "%.6g")])
def test_a_model_knows_every_rounded_copy_of_its_rows_and_no_other_row(features, form):
    trained, others = (toy_dataset(name, speakers=80, features=features, seed=len(name)) for name in ("a", "bb"))
    if features > 100:  # Three decimals leave nothing of a tenth of these.
        trained.x[:, ::10] *= 1e-4
    rounded = np.char.mod(form, trained.x).astype(np.float32)
    assert (rounded != trained.x).any(axis=1).all()
    provenance = provenance_of([trained])
    assert seen_clips(provenance, replace(others, x=rounded))[0].all()
    assert not seen_clips(provenance, others)[0].any()


def test_segments_are_copies_where_they_share_most_of_the_shorter():
    times = np.array([(0, 10), (1, 2), (3, 4), (9.5, 12), (11, 13), (11.2, 13.5), (0, 10)])
    dataset = with_columns(toy_dataset().take(np.arange(7)), file=list("aaaaaab"), start=times[:, 0], end=times[:, 1])
    assert same_recordings([dataset]).tolist() == [0, 0, 0, 3, 4, 4, 6]


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_scipys_components(seed):
    links = np.random.default_rng(seed).integers(300, size=(200, 2))
    groups = sparse.csgraph.connected_components(sparse.coo_array((np.ones(200), links.T), (300, 300)))[1]
    np.testing.assert_array_equal(_connected(links, 300), np.unique(groups, return_index=True)[1][groups])


@pytest.mark.parametrize(("columns", "value"), [(slice(None), 1e30), (slice(None), -999), (slice(1), 9999)])
def test_an_outlying_row_is_named_and_the_others_ua_stands(columns, value):
    clean = toy_dataset()
    x = clean.x.copy()
    x[7, columns] = value
    results = serjax.evaluate(replace(clean, x=x))
    assert ua(results, mode="per-clip") == pytest.approx(ua(serjax.evaluate(clean), mode="per-clip"), abs=2)
    assert "do not set the scale: 7.wav" in " ".join(results.notes)
    np.testing.assert_array_equal(np.delete(tame_outliers(x)[0], 7, 0), np.delete(x, 7, 0))


def test_no_real_clip_is_an_outlier(corpora):
    x = extract(load_corpus(corpora / "emodb")).x
    assert not [step for step in (1, 5, 12, 25) if len(tame_outliers(x[::step])[1])]
