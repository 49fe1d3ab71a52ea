import errno
import io
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import opensmile
import pandas as pd
import pytest
import soundfile

import serjax
from experiments.benchmarks.peers import weka
from serjax import InputError, extract, load_corpus
from serjax.archives import DamagedArchive, read_npz
from serjax.features.acoustic import Acoustic
from serjax.features.cache import cache_sizes, clear_cache
from serjax.features.smile import Smile
from tests.toys import toy_dataset, with_columns


@pytest.fixture
def small(tmp_path, empty_cache):
    return serjax.synthesise_corpus(tmp_path / "small", speakers=2, clips={"anger": 2, "neutral": 2})


@pytest.fixture
def extracted(monkeypatch):
    """A list that grows by each clip whose IS09 is computed in this process."""
    calls, real = [], Acoustic.embed
    monkeypatch.setattr(Acoustic, "embed", lambda self, signals: calls.extend(signals) or real(self, signals))
    return calls


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("opensmile:is09", "IS09"),
        ("is10", "IS10"),
        ("egemaps", "eGeMAPSv02"),
        ("compare", "ComParE_2016"),
        ("emobase", "emobase"),
    ],
)
def test_each_set_equals_opensmiles_own_interface(small, name, theirs):
    dataset = extract(load_corpus(small).take(np.arange(2)), name)
    expected = opensmile.Smile(opensmile.FeatureSet[theirs]).process_files(list(dataset.corpus.clips["path"]))
    assert dataset.columns == tuple(expected)
    np.testing.assert_array_equal(dataset.x, expected)


def test_emo_large_matches_its_original_definition(samples, corpora):
    expected = pd.read_csv(samples / "emo_large-expected.csv", index_col=0)
    signals = [serjax.read_audio(str(corpora / "emodb" / "wav" / name)).signal for name in expected]
    assert Smile.named("emo_large").columns == tuple(expected.index)
    np.testing.assert_allclose(Smile.named("emo_large").embed(signals), expected.T, rtol=1e-4)


def test_sets_are_concatenated_with_distinct_names(small):
    corpus = load_corpus(small)
    both = extract(corpus, "is09+emobase")
    np.testing.assert_array_equal(both.x, np.hstack([extract(corpus, "is09").x, extract(corpus, "emobase").x]))
    assert len(set(both.columns)) == 384 + 988


def test_a_moved_corpus_hits_and_edited_audio_misses(small, tmp_path, extracted):
    before = extract(load_corpus(small)).x
    moved = Path(shutil.move(small.parent, tmp_path / "moved"))
    np.testing.assert_array_equal(extract(load_corpus(moved)).x, before)
    assert len(extracted) == 8
    edited = moved / "s00_anger_00.wav"
    status = edited.stat()
    soundfile.write(edited, soundfile.read(edited)[0] / 2, 16000)
    os.utime(edited, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (extract(load_corpus(moved)).x != before).any(axis=1).tolist() == [True] + [False] * 7


def test_changing_a_file_that_a_configuration_includes_misses(small, tmp_path):
    text = Smile.named("emo_large").config.read_text()
    (tmp_path / "own.conf").write_text(text.replace("k = 0.97", "\\{emphasis.inc}"))
    found = []
    for value in (0.97, 0.5):
        (tmp_path / "emphasis.inc").write_text(f"k = {value}\n")
        found.append(extract(load_corpus(small), tmp_path / "own.conf").x)
    np.testing.assert_array_equal(found[0], extract(load_corpus(small), "opensmile:emo_large").x)
    assert (found[0] != found[1]).any()
    (tmp_path / "own.conf").write_text("nonsense")
    with pytest.raises(InputError, match=r"own\.conf"):
        extract(load_corpus(small), tmp_path / "own.conf")


def test_a_damaged_cache_never_gives_a_wrong_row(small, empty_cache):
    expected, rng = extract(load_corpus(small)).x, np.random.default_rng(0)
    for _ in range(25):
        for path in empty_cache.rglob("*.npz"):
            content = bytearray(path.read_bytes())
            content[rng.integers(len(content))] ^= 0xFF
            path.write_bytes(content)
        np.testing.assert_array_equal(extract(load_corpus(small)).x, expected)


def test_no_flipped_bit_in_an_archive_gives_other_arrays_or_a_traceback():
    stream, values = io.BytesIO(), np.arange(12.0).reshape(4, 3)
    np.savez(stream, values=values)
    for bit in range(8 * stream.tell()):
        content = bytearray(stream.getvalue())
        content[bit // 8] ^= 1 << bit % 8
        with suppress(DamagedArchive):
            np.testing.assert_array_equal(read_npz(io.BytesIO(content), ["values"])["values"], values)


def test_damaged_feature_names_are_found_again(small, empty_cache):
    expected = Smile.named("is09").columns
    (path,) = empty_cache.rglob("names.json")
    path.write_text(path.read_text().replace("RMS", "RMR", 1))
    assert Smile.named("is09").columns == expected


def test_a_full_disk_costs_only_the_cache(small, empty_cache, monkeypatch):
    def full(stream, **arrays):
        stream.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", full)
        found = extract(load_corpus(small)).x
    assert [path.name for path in empty_cache.rglob("*.*")] in ([], ["names.json"])
    np.testing.assert_array_equal(found, extract(load_corpus(small)).x)


def test_clearing_removes_only_what_was_cached(small, empty_cache):
    extract(load_corpus(small))
    assert cache_sizes()["features"] > 8 * 384 * 4
    batches = next((empty_cache / "features").iterdir())
    mine = [empty_cache / "features/mine.txt", batches / "mine.npz", empty_cache / "programs/my-cache"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    clear_cache()
    assert cache_sizes()["features"] == 0
    assert sorted(path for path in empty_cache.rglob("*") if path.is_file()) == sorted(mine)


@pytest.mark.slow
def test_a_killed_run_resumes_and_two_runs_share_the_cache(tmp_path, empty_cache):
    manifest = serjax.synthesise_corpus(tmp_path / "c", speakers=12, clips={"anger": 25, "neutral": 25})
    command = [sys.executable, "-m", "serjax", "extract", manifest, "--features", "opensmile:is09", "--quiet", "--out"]
    with subprocess.Popen([*command, tmp_path / "killed.csv"], stderr=subprocess.DEVNULL) as process:
        while not list(empty_cache.rglob("*.npz")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    kept = {path: path.read_bytes() for path in empty_cache.rglob("*.npz")}
    assert 0 < sum(len(np.load(path)["keys"]) for path in kept) < 600
    processes = [subprocess.Popen([*command, tmp_path / name]) for name in ("a.csv", "b.csv")]
    assert [process.wait() for process in processes] == [0, 0]
    redone = [np.load(path)["keys"] for path in empty_cache.rglob("*.npz") if path not in kept]
    assert not np.isin(np.concatenate([np.load(path)["keys"] for path in kept]), np.concatenate(redone)).any()
    corpus = load_corpus(manifest)
    direct = Smile.named("is09").embed([serjax.read_audio(path).signal for path in corpus.clips["path"][::10]])
    for name in ("a.csv", "b.csv"):
        np.testing.assert_array_equal(load_corpus(tmp_path / name).table.values[::10], direct)


def test_all_unreadable_clips_are_named_once_and_good_work_is_kept(small, extracted):
    paths = [Path(path) for path in load_corpus(small).clips["path"]]
    paths[0].write_bytes(b"")
    paths[1].write_bytes(paths[1].read_bytes()[:9000])
    soundfile.write(paths[2], np.zeros(160), 16000)
    paths[3].unlink()
    with pytest.raises(InputError, match=r"(?s)4 of 8 clips.*empty.*truncated.*too short.*no such file") as raised:
        extract(load_corpus(small))
    assert all(path.name in str(raised.value) for path in paths[:4])
    kept = extract(load_corpus(small), skip_unreadable=True)
    assert (len(kept), len(kept.skipped), len(extracted)) == (4, 4, 4)


def test_inspection_finds_copies_in_another_format_silence_and_one_emotion(small):
    soundfile.write(
        small.parent / "copy.flac", soundfile.read(small.parent / "s00_anger_00.wav", dtype="int16")[0], 16000
    )
    soundfile.write(small.parent / "quiet.wav", np.zeros(8000), 8000)
    small.write_text(small.read_text() + "copy.flac,x,anger\nquiet.wav,x,anger\ngone.wav,x,anger\n")
    found = serjax.inspect_corpus(load_corpus(small))
    assert found.problems == {
        "unreadable clips": ["gone.wav: no such file or directory"],
        "silent clips": ["quiet.wav"],
        "duplicate recordings": ["s00_anger_00.wav = copy.flac"],
        "speakers with a single emotion": ["x"],
    }
    assert found.seconds.sum() == pytest.approx(9 * 0.8 + 1)
    assert set(found.rates) == {0, 8000, 16000}


AWKWARD = with_columns(
    toy_dataset(classes=("=1+1", "it's, <b>", "a_b&c %"), speakers=2),
    speaker=["01", "-x"] * 25,
    file=[f'é "{n}".wav' for n in range(50)],
    start=0.25,
    end=[1.125, np.nan] * 25,
    arousal=-0.125,
    emotion="a, b",
    age=31,
)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arff"])
def test_a_saved_table_reads_back_exactly(tmp_path, suffix):
    serjax.save_features(AWKWARD, tmp_path / f"t.{suffix}")
    found = extract(load_corpus(tmp_path / f"t.{suffix}"))
    np.testing.assert_array_equal(found.x, AWKWARD.x)
    pd.testing.assert_frame_equal(found.corpus.clips, AWKWARD.corpus.clips, check_like=True)


@pytest.mark.skipif(not weka.available(), reason="needs Java and Weka")
def test_weka_opens_our_arff(tmp_path):
    serjax.save_features(AWKWARD, tmp_path / "t.arff")
    done = subprocess.run(
        ["java", "-cp", weka.JAR, "weka.core.Instances", tmp_path / "t.arff"], capture_output=True, text=True
    )
    assert "Num Instances:  50" in done.stdout
    assert "Num Attributes: 28" in done.stdout
