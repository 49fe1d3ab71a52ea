import csv
import json
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import serjax
from serjax import InputError, load_results, save_results
from serjax.reports.run_folder import claimed
from tests.toys import EMOTIONS, python, toy_dataset, with_columns

NAMES = ("<b>", "=1+1", "a_b&c", r"$\x^{$", "[怒]")


@pytest.fixture(scope="module")
def results():
    dataset = toy_dataset("<i>&", NAMES, (5,) * 5, speakers=5)
    return serjax.evaluate(with_columns(dataset, speaker=np.repeat(NAMES, 25), file=[f"@{n}" for n in range(125)]))


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    save_results(results, folder := tmp_path_factory.mktemp("run"))
    return folder


def test_a_saved_run_loads_whole(results, folder):
    loaded = load_results(folder)
    pd.testing.assert_frame_equal(loaded.table, results.table)
    pd.testing.assert_frame_equal(loaded.clips, results.clips, check_like=True)
    assert serjax.format_results(loaded) == serjax.format_results(results)
    assert list(pd.read_csv(folder / "results.csv"))[3:10] == [
        "mode",
        "condition",
        "group",
        "ua",
        "ua_sd",
        "wa",
        "macro_f1",
    ]
    assert all((folder / name).stat().st_size for name in json.loads((folder / "run.json").read_text())["files"])


def test_a_run_of_format_1_opens():
    folder = Path(__file__).parents[1] / "stored" / "run-1"
    # Its three speakers are too few for the intervals that it was stored with.
    expected = pd.read_csv(folder / "results.csv").assign(ua_low=np.nan, ua_high=np.nan)
    pd.testing.assert_frame_equal(load_results(folder).table, expected, atol=1e-3)


def test_no_cell_is_a_formula(folder):
    cells = {cell for row in csv.reader((folder / "predictions.csv").read_text().splitlines()) for cell in row}
    assert {"'=1+1", "'@0", "<b>"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]


def test_names_stay_text_in_the_self_contained_page(folder):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        texts.append,
    )
    parser.feed((folder / "report.html").read_text())
    assert not {"b", "i", "script"} & {tag for tag, _ in tags}
    assert set(NAMES) <= set(texts)
    assert all(link.startswith("data:") for _, given in tags for name, link in given.items() if name in ("src", "href"))


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_the_latex_compiles_and_names_stay_text(folder, tmp_path):
    subprocess.run(
        ["pdflatex", "-halt-on-error", folder / "tables.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL
    )
    text = subprocess.run(["pdftotext", "tables.pdf", "-"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert all(name in text for name in ("<b>", "=1+1", "b&c"))


def test_a_finished_run_is_replaced_only_when_asked_and_other_files_stay(results, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "run")
    (copy / "mine.txt").touch()
    with pytest.raises(InputError, match=r"already holds run\.json"):
        save_results(results, copy)
    save_results(results, copy, overwrite=True, report=False)
    assert sorted(path.name for path in copy.rglob("*.*")) == ["mine.txt", "predictions.csv", "results.csv", "run.json"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_failure_while_writing_leaves_the_earlier_run_whole(results, folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "run")
    monkeypatch.setattr("serjax.reports.run_folder.report_files", Mock(side_effect=OSError(28, "No space left")))
    with pytest.raises(InputError, match="No space left"):
        save_results(results, copy, overwrite=True)
    assert contents(copy) == contents(folder)


def test_a_run_killed_while_it_replaces_another_is_completed_on_reading(results, folder, tmp_path, monkeypatch):
    copy, newer = shutil.copytree(folder, tmp_path / "run"), replace(results, run=results.run | {"protocol": "new"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", Mock(side_effect=KeyboardInterrupt))
        save_results(newer, copy, overwrite=True, report=False)
    assert load_results(copy).run["protocol"] == "new"


@pytest.mark.parametrize("name", ["results.csv", "confusion.pdf", "tables/recalls.tex"])
def test_a_users_own_file_is_not_replaced_unasked(results, tmp_path, name):
    for path in (tmp_path / name, tmp_path / ".parts/fits.npz"):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"already holds {name}"):
        save_results(results, tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    with claimed(tmp_path):
        done = python("-m", "serjax", "repeat", Path(__file__).parents[1] / "stored/run-1", "--out", tmp_path)
    assert (done.returncode, "in use by another run" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_record_that_lacks_any_key_is_named_or_needs_none(folder, tmp_path):
    copy, run = shutil.copytree(folder, tmp_path / "run"), json.loads((folder / "run.json").read_text())
    for key in run:
        (copy / "run.json").write_text(json.dumps({name: value for name, value in run.items() if name != key}))
        if key in ("devices", "cells", "importance", "learning_curve", "measure"):
            assert serjax.format_results(load_results(copy)) == serjax.format_results(load_results(folder))
        else:
            with pytest.raises(InputError, match=rf"run\.json: damaged.*'{key}'"):
                load_results(copy)
    del run["settings"]["folds"]
    run["corpora"][0]["origin"] = {"source": "anywhere"}
    with pytest.raises(InputError, match="settings lack or do not take folds"):
        serjax.repeat(run)


def test_a_damaged_or_newer_run_is_named(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "run")
    os.truncate(copy / "predictions.csv", 5000)
    with pytest.raises(InputError, match=r"predictions\.csv: missing or damaged"):
        load_results(copy)
    (copy / "run.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade serjax"):
        load_results(copy)


def test_the_cross_corpus_tables_fit_80_columns_and_reload(tmp_path):
    corpora = [
        toy_dataset(name, EMOTIONS, (4, 4, 8, 4), 6, seed=n) for n, name in enumerate(["enterface", "b", "c", "d"])
    ]
    results = serjax.cross_corpus_study(corpora, learners=["svm", "rf", "nb"], additions=["weighted-vote"])
    assert max(map(len, serjax.format_results(results).splitlines())) <= 80
    save_results(results, tmp_path)
    pd.testing.assert_frame_equal(load_results(tmp_path).table, results.table)
    assert (tmp_path / "figure1.pdf").read_bytes().startswith(b"%PDF")
