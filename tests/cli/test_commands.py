import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

from serjax.cli import main
from serjax.corpora.synthetic import synthesise_clip
from tests.toys import python


@pytest.fixture
def serjax(capsys):
    def call(*arguments):
        try:
            status = main([*map(str, arguments), "--quiet"])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


def test_the_demo_marks_every_figure_as_synthetic(serjax, tmp_path):
    status, out, _ = serjax("demo", "--out", tmp_path)
    assert status == 0
    assert out.count("SYNTHETIC") == 2
    assert max(map(len, out.splitlines())) <= 80
    for study in ("ensemble", "cross-corpus"):
        marked = ["results.csv", "predictions.csv", "report.html", "tables.tex", *(tmp_path / study).glob("tables/*")]
        assert all("synthetic" in (tmp_path / study / name).read_text().lower() for name in marked)
    status, out, _ = serjax(
        "compare", tmp_path / "ensemble", "--baseline", "system=smote", "--select", "normalization=cshe"
    )
    assert (status, out.count("- smote")) == (0, 14)
    assert "different clips" in serjax("compare", tmp_path / "ensemble", tmp_path / "cross-corpus")[2]


def test_a_fau_aibo_tree_runs_on_its_official_split(serjax, tmp_path):
    rng, lines = np.random.default_rng(0), []
    voices = {"A": "anger", "E": "fear", "N": "neutral", "P": "happiness", "R": "sadness"}
    (tmp_path / "wav").mkdir()
    for speaker in ("Ohm_01", "Ohm_02", "Ohm_03", "Mont_01", "Mont_02"):
        for turn, label in enumerate("AAEENNNNNNPR"):
            soundfile.write(
                tmp_path / f"wav/{speaker}_{turn:03}_00.wav",
                synthesise_clip(rng, voices[label], np.array([200, 1, 1])),
                16000,
            )
            lines.append(f"{speaker}_{turn:03}_00 {label} 1")
    (tmp_path / "chunk_labels_5cl_corpus.txt").write_text("\n".join(lines))
    status, out, _ = serjax(
        "ensemble", tmp_path, "--seeds", 1, "--members", 3, "--out-of-fold", "--out", tmp_path / "run", "--no-report"
    )
    assert status == 0
    assert all(f"Table {number}" in out for number in (2, 3, 4))
    assert len(pd.read_csv(tmp_path / "run/results.csv")) == 30
    assert set(pd.read_csv(tmp_path / "run/predictions.csv")["speaker"]) == {"Mont_01", "Mont_02"}


def test_from_audio_to_a_table_a_run_its_repeat_and_a_model(serjax, manifest, tmp_path):
    assert "72 clips, 6 speakers, 3 classes" in serjax("inspect", manifest)[1]
    assert serjax("extract", manifest, "--out", tmp_path / "t.arff")[0] == 0
    assert "exists already" in serjax("extract", manifest, "--out", tmp_path / "t.arff")[2]
    assert "cross-validation in 5 folds" in " ".join(
        serjax("evaluate", manifest, "--features", "is09", "--out", tmp_path / "a", "--no-report")[1].split()
    )
    assert serjax("evaluate", tmp_path / "t.arff", "--out", tmp_path / "b", "--no-report")[0] == 0
    assert serjax("repeat", tmp_path / "a/run.json", "--out", tmp_path / "c", "--no-report")[0] == 0
    first, *others = (pd.read_csv(tmp_path / run / "results.csv")["ua"].tolist() for run in "abc")
    assert others == [first, first]
    assert json.loads((tmp_path / "a/run.json").read_text())["settings"]["seeds"] == 1
    assert serjax("compare", tmp_path / "a", tmp_path / "b")[1].count("+0.0   [+0.0, +0.0]") == 2
    assert serjax("train", manifest, "--features", "is09", "--target", "arousal", "--out", tmp_path / "m")[0] == 0
    table = pd.read_csv(io.StringIO(serjax("predict", tmp_path / "m", manifest.parent / "s01_anger_00.wav")[1]))
    assert (list(table), table["label"][0]) == (["file", "label", "negative", "positive"], "positive")


def test_each_fault_of_the_users_exits_2_with_one_message(serjax, manifest, tmp_path):
    broken = shutil.copytree(manifest.parent, tmp_path / "broken")
    (broken / "s00_anger_00.wav").write_bytes(b"not audio")
    (tmp_path / "file").touch()
    for arguments, message in [
        (["ensemble", tmp_path / "absent"], "absent: there is no such file or folder"),
        (["ensemble", broken], "s00_anger_00.wav: not"),
        (["ensemble", manifest, "--keep", "anger"], "at least two classes are needed, but it has only anger"),
        (["ensemble", manifest, "--seeds", "0"], "--seeds"),
        (["ensemble", manifest, "--features", "is99"], "--features is99"),
        (["ensemble", manifest, "--out", tmp_path / "file"], "cannot write"),
        (["cross-corpus", manifest], "at least two corpora"),
        (["cross-corpus", manifest, broken, "--learners", "knn"], "no learner 'knn'"),
        (["extract", manifest, "--out", tmp_path / "t.xls"], "must end in"),
        (["predict", manifest, manifest], "not a serjax model"),
        (["compare", tmp_path], "not a finished run"),
    ]:
        status, out, error = serjax(*arguments)
        assert (status, out, error.count("error:")) == (2, "", 1)
        assert message in error


def test_help_loads_nothing_heavy():
    imported = python("-X", "importtime", "-m", "serjax", "--help").stderr
    assert "argparse" in imported
    assert not [name for name in ("jax", "numpy", "pandas") if f" {name}\n" in imported]
