import functools
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
import soundfile

from serjax.cli import main
from serjax.corpora.synthetic import synthesise_clip, synthesise_corpus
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


@pytest.mark.slow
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


@pytest.mark.slow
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
    options = ["--features", "is09", "--target", "arousal", "--learner", "stack-svm"]
    assert "Stacked(LinearSVM)" in serjax("train", manifest, *options, "--out", tmp_path / "m")[1]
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
        (["ensemble", manifest, "--seeds", "1000000000"], "from 1 to 1,000"),
        (["ensemble", manifest, "--members", "1000000"], "from 1 to 256"),
        (["ensemble", manifest, "--learning-rate", "nan"], "not a positive number"),
        (["ensemble", manifest, "--distributed"], "no cluster was found"),
        (["ensemble", manifest, "--keep", "x" * 10**5], "the classes are anger"),
        (["ensemble", manifest, "--features", "is99"], "--features is99"),
        (["ensemble", manifest, "--out", tmp_path / "file"], "cannot write"),
        (["cross-corpus", manifest], "at least two corpora"),
        (["cross-corpus", manifest, broken, "--learners", "knn"], "no learner 'knn'"),
        (["extract", manifest, "--out", tmp_path / "t.xls"], "must end in"),
        (["train", manifest, "--learner", "knn", "--out", tmp_path / "m"], "no learner 'knn'"),
        (["predict", manifest, manifest], "not a serjax model"),
        (["compare", tmp_path], "not a finished run"),
    ]:
        status, out, error = serjax(*arguments)
        assert (status, out, error.count("error:")) == (2, "", 1)
        assert message in error
        assert len(error) < 2000


def test_help_loads_nothing_heavy():
    imported = python("-X", "importtime", "-m", "serjax", "--help").stderr
    assert "argparse" in imported
    assert not [name for name in ("jax", "numpy", "pandas") if f" {name}\n" in imported]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_gets_one_message(manifest):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "serjax", "inspect", manifest, "--quiet"], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (2, b"serjax: error: output: No space left on device\n")


def test_piped_output_is_utf_8_in_any_locale(manifest, tmp_path):
    shutil.copy(manifest.parent / "s00_anger_00.wav", tmp_path / "怒.wav")
    model, environment = (
        Path(__file__).parents[1] / "stored/model-1.safetensors",
        os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert "怒.wav" in python("-m", "serjax", "predict", model, tmp_path, env=environment, encoding="utf-8").stdout


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize(("speakers", "delay"), [(2, 0.3), (20, 0.3), (20, 1.5)])
def test_ctrl_c_during_extraction_gets_one_message(tmp_path, empty_cache, speakers, delay):
    manifest = synthesise_corpus(tmp_path / "c", speakers=speakers, clips={"anger": 45})
    command = [
        sys.executable,
        "-m",
        "serjax",
        "extract",
        manifest,
        "--features",
        "compare",
        "--out",
        tmp_path / "t.csv",
    ]
    answering = functools.partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=answering
    ) as process:
        process.stderr.readline()
        time.sleep(delay)
        while process.poll() is None:  # As a person would, where the first finds the workers starting.
            os.killpg(process.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
        assert (process.returncode, process.stderr.read().splitlines()) == (130, [ANY])


def test_ctrl_c_while_a_class_is_being_built_has_the_same_status(tmp_path):
    script = "from serjax.cli import commands, run\ncommands.cache = lambda _: exec('raise KeyboardInterrupt')\nrun()"
    (tmp_path / "stopped.py").write_text(script)
    done = subprocess.run([sys.executable, "-m", "stopped", "cache"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()) == (130, [ANY])


def test_ctrl_c_while_a_library_loads_has_the_same_status(serjax, monkeypatch):
    def interrupted(_):
        raise ImportError("initialization failed") from KeyboardInterrupt()

    monkeypatch.setattr("serjax.cli.commands.cache", interrupted)
    assert serjax("cache")[0] == 130


def test_a_truncated_compiled_program_heals(empty_cache):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    script = "import serjax; serjax.configure(); import jax; print(jax.jit(lambda x: 2 * x)(21))"
    python("-c", script, env=environment)
    (program,) = empty_cache.glob("programs/*lambda*")
    os.truncate(program, 100)
    done = python("-c", script, env=environment)
    assert (done.stdout, done.stderr, program.stat().st_size > 100) == ("42\n", "", True)
