import csv
import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import serjax
from serjax import InputError, load_results, save_results
from tests.toys import EMOTIONS, toy_dataset, with_columns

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
    assert list(pd.read_csv(folder / "results.csv"))[:5] == ["mode", "ua", "ua_sd", "wa", "macro_f1"]
    assert all((folder / name).stat().st_size for name in json.loads((folder / "run.json").read_text())["files"])


def test_a_run_of_format_1_opens():
    folder = Path(__file__).parents[1] / "stored" / "run-1"
    pd.testing.assert_frame_equal(load_results(folder).table, pd.read_csv(folder / "results.csv"), atol=1e-3)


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
