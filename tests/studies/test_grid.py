"""`evaluate` and `score` over several corpora, feature sets, learners, groups and conditions."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics import balanced_accuracy_score

import serjax
from serjax import InputError, evaluate
from serjax.cli import main
from serjax.features import degraded_batches
from serjax.features.degraded import degraded_features
from serjax.studies.grid import Row
from tests.toys import toy_dataset, ua, with_columns

QUICK = {"learner": "ridge", "modes": ["per-clip"]}
A = toy_dataset("a", ("anger", "happiness", "neutral"), (5, 5, 10), speakers=12, spread=0.4)
A = with_columns(A, sex=np.where(A.corpus.speakers < "s06", "f", "m"), sentence=np.arange(len(A)) % 2)
B = toy_dataset("b", ("Angry", "joy", "sad"), (5, 5, 10), speakers=12, seed=1, spread=0.4)


def blurred(dataset):
    noise = np.random.default_rng(5).normal(0, 4, dataset.x.shape).astype("f")
    return replace(dataset, x=dataset.x + noise, features="blurred")


def cell(results, **keys):
    (row,) = results.select(**keys)
    return results.cells[row]


def answers(results, **keys):
    return np.array(results.classes)[cell(results, **keys).predicted[0]].tolist()


@pytest.fixture(scope="module")
def grid():
    return evaluate(
        A, blurred(A), B, blurred(B), learners=["ridge", "nb"], by="sex", importance=True, learning_curve=True
    )


@pytest.fixture(scope="module")
def voices(manifest):
    return serjax.extract(serjax.load_corpus(manifest))


def test_each_cell_equals_its_own_run_and_the_mean_is_theirs(grid):
    alone = evaluate(blurred(B), learner="nb")
    for mode in ("per-clip", "per-speaker"):
        own = {"features": "blurred", "learner": "nb", "mode": mode, "group": "all"}
        assert ua(grid, corpus="b", **own) == pytest.approx(ua(alone, mode=mode))
        assert ua(grid, corpus="mean", **own) == pytest.approx((ua(grid, corpus="a", **own) + ua(alone, mode=mode)) / 2)
    assert grid.classes == ("anger", "happiness", "neutral", "sadness")
    assert re.search(r"per-clip, blurred\nridge +[\d.]+↓ ", serjax.format_results(grid))


def test_groups_and_their_gap_follow_from_the_predictions(grid):
    keys = {"corpus": "a", "features": "table", "learner": "ridge", "mode": "per-clip"}
    found, women = np.array(answers(grid, **keys, group="all")), (A.corpus.clips["sex"] == "f").to_numpy()
    expected = [100 * balanced_accuracy_score(A.corpus.labels[own], found[own]) for own in (women, ~women)]
    assert [ua(grid, **keys, group=f"sex={sex}") for sex in "fm"] == pytest.approx(expected)
    gap = serjax.group_gaps(grid).iloc[0]
    assert gap.low < gap.difference == pytest.approx(expected[0] - expected[1])


def test_a_grid_is_saved_loaded_and_compared_with_a_single_run(grid, tmp_path):
    serjax.save_results(grid, tmp_path / "grid")
    loaded = serjax.load_results(tmp_path / "grid")
    assert list(pd.read_csv(tmp_path / "grid/results.csv"))[:7] == [*Row._fields[:6], "ua"]
    assert serjax.format_results(loaded) == serjax.format_results(grid)
    assert max(map(len, serjax.format_results(loaded).splitlines())) <= 80
    assert all(b"/Type3" not in path.read_bytes() for path in tmp_path.glob("grid/*.pdf"))
    assert len(serjax.compare(evaluate(A, B, **QUICK), loaded, select={"mode": "per-clip", "group": "all"})) == 12
    assert main(["compare", str(tmp_path / "grid"), "--out", str(tmp_path / "grid/tables/compared.tex")]) == 0
    if shutil.which("pdflatex"):
        tables = "".join(rf"\noindent\input{{{path}}}\par" for path in tmp_path.glob("grid/tables/*.tex"))
        page = r"\documentclass{article}\usepackage{booktabs}\textwidth=80mm\begin{document}%s\end{document}"
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", page % tables], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0 and "Overfull \\hbox" not in done.stdout


def test_more_speakers_help_and_only_telling_features_matter():
    x = A.x.copy()
    x[:, 10:] = np.random.default_rng(0).normal(size=(len(x), 10))
    columns = tuple(f"{family}{at}" for family in ("told", "noise") for at in range(10))
    run = evaluate(replace(A, x=x, columns=columns), importance=True, learning_curve=True, **QUICK).run
    told, noise = run["importance"]
    assert told["low"] > 0 and noise["low"] < 0 < noise["high"]
    assert [point["speakers"] for point in run["learning_curve"]] == [2, 4, 8, 10]
    assert run["learning_curve"][0]["value"] < run["learning_curve"][-1]["value"]


def test_a_label_that_only_a_sentence_tells_is_not_learnt_when_sentences_are_held_out():
    sentences = np.arange(len(A)) % 20
    x = 3 * np.random.default_rng(0).normal(size=(20, 20)).astype("f")[sentences] + blurred(A).x / 8
    dataset = replace(with_columns(A, sentence=sentences), x=x)
    held = evaluate(dataset, hold_out="sentence", **QUICK)
    assert ua(evaluate(dataset, **QUICK)) > 95 and ua(held) < 60
    assert len(cell(held).rows) == len(A)


def test_training_on_a_corpus_agrees_with_train_and_then_score(tmp_path):
    direct = evaluate(B, train_on=[A], learner="svm")
    serjax.save_model(serjax.train(A, learner="svm"), tmp_path / "m")
    scored = serjax.score(tmp_path / "m", B)
    pd.testing.assert_frame_equal(direct.table, scored.table)
    assert scored.classes == ("anger", "happiness") and ua(scored, mode="per-clip") > 65
    assert "both sides have (anger, happiness)" in scored.run["protocol"]


def test_a_model_is_not_scored_on_its_own_clips_or_speakers(voices, tmp_path):
    model = serjax.train(A.take(np.arange(len(A)) % 2 == 0), learner="ridge")
    with pytest.raises(InputError, match="trained on 120 of its recordings"):
        serjax.score(model, replace(A, corpus=replace(A.corpus, name="renamed")))
    with pytest.raises(InputError, match="trained on its speakers"):
        serjax.score(model, A.take(np.arange(len(A)) % 2 == 1))
    with pytest.raises(InputError, match="of its recordings"):
        rounded = replace(A.corpus, name="renamed", table=replace(A.corpus.table, values=A.x.round(4)))
        serjax.score(model, serjax.extract(rounded))
    for at, path in enumerate(voices.corpus.clips["path"]):
        (folder := tmp_path / voices.corpus.labels[at]).mkdir(exist_ok=True)
        soundfile.write(folder / f"other{at % 3}_{at}.flac", soundfile.read(path)[0] / 3, 16000)
    with pytest.raises(InputError, match="of its recordings"):
        serjax.score(serjax.train(voices, learner="ridge"), serjax.load_corpus(tmp_path, pattern="{label}/{speaker}_*"))


def test_stored_models_know_their_training_clips():
    stored = Path(__file__).parents[1] / "stored"
    with pytest.raises(InputError, match="trained on 24 of its recordings"):
        serjax.score(stored / "model-2/provenance.safetensors", toy_dataset("renamed", counts=(2, 2, 2), speakers=4))
    old = serjax.load_model(stored / "model-1.safetensors")
    state = old.heads["per-clip"].state.learner
    # Its training clips, from the z-scores that it holds.
    z = np.sinh(state.support[:24].astype("f") / np.where(state.space.weights > 0, state.space.weights, 1))
    x = state.space.scaling.centre + z / np.where(state.space.scaling.factor > 0, state.space.scaling.factor, 1)
    copy = replace(toy_dataset(classes=old.classes, counts=(2, 2, 2), speakers=4), x=x, columns=old.columns)
    with pytest.raises(InputError, match="recordings of it"):
        serjax.score(old, copy)


def test_a_like_corpus_helps_a_small_one_whatever_its_scale():
    small, other = toy_dataset("small", counts=(2, 2, 2), speakers=10, spread=0.4), replace(B, x=50 * B.x + 900)
    other = with_columns(other, label=A.corpus.labels)
    assert ua(evaluate(small, also_train_on=[other], **QUICK)) > ua(evaluate(small, **QUICK)) + 3
    with pytest.raises(InputError, match="most of its speakers"):
        evaluate(A, also_train_on=[replace(A, corpus=replace(A.corpus, name="copy"))])


@pytest.mark.parametrize(
    "options",
    [
        {"test_speakers": "s08-s11", "also_train_on": [B], "by": "sex"},
        {"test_speakers": "s08-s11", "hold_out": "sentence", "learner": "ridge"},
        {"train_on": [toy_dataset("c", seed=2)], "learner": "ridge"},
    ],
    ids=["also", "hold-out", "train-on"],
)
def test_test_labels_change_no_prediction(options):
    labels = A.corpus.labels.copy()
    labels[160:] = labels[160:][::-1]
    first, second = (evaluate(dataset, **options) for dataset in (A, with_columns(A, label=labels)))
    for keys, found in first.cells.items():
        np.testing.assert_array_equal(found.scores, second.cells[keys].scores)


def test_copies_help_in_noise_are_never_tested_and_see_no_test_label(voices, empty_cache, monkeypatch):
    options = {"test_speakers": "s04,s05", "conditions": "noise:0,babble:5", "learner": "ridge"}
    plain, augmented = (evaluate(voices, augment=copies, **options) for copies in (False, ["noise:0", "babble:5"]))
    noisy = {"mode": "per-clip", "condition": "noise:0"}
    assert ua(augmented, **noisy) > ua(plain, **noisy) + 10
    assert len(cell(augmented, **noisy).rows) == 24
    assert not [path for path in empty_cache.rglob("*.*") if path.suffix not in (".npz", ".json")]
    monkeypatch.setattr(degraded_batches, "degrade", None)
    labels = voices.corpus.labels.copy()
    labels[48:] = labels[48:][::-1]
    again = evaluate(with_columns(voices, label=labels), augment=["noise:0", "babble:5"], **options)
    assert all((found.scores == again.cells[keys].scores).all() for keys, found in augmented.cells.items())


def test_shuffled_labels_give_chance_with_copies(voices):
    shuffles = (np.random.default_rng(seed).permutation(voices.corpus.labels) for seed in range(4))
    uas = [ua(evaluate(with_columns(voices, label=one), augment=["gain:-1"], **QUICK)) for one in shuffles]
    assert np.mean(uas) == pytest.approx(100 / 3, abs=7)


def test_babble_holds_no_test_speaker(voices, empty_cache, monkeypatch):
    heard, read = set(), degraded_batches._read
    monkeypatch.setattr(degraded_batches, "_read", lambda clip: heard.add(clip.path) or read(clip))
    evaluate(voices, test_speakers="s04,s05", conditions="babble:5", augment=["babble:5"], **QUICK)
    speaker_of = dict(zip(voices.corpus.clips["path"], voices.corpus.speakers))
    assert {speaker_of[path] for path in heard} == {"s00", "s01", "s02", "s03"}


def test_recorded_noise_follows_its_folders_content_and_not_the_batch(voices, tmp_path, empty_cache):
    found = []
    for hertz in (300, 2000):
        soundfile.write(tmp_path / "hum.wav", np.sin(np.arange(40000) * hertz * np.pi / 8000) / 2, 16000)
        found.append(degraded_features(voices.take(np.arange(8)), f"noise:10:{tmp_path}"))
    assert not np.allclose(*found, rtol=0.1)
    shutil.rmtree(empty_cache / "features")
    np.testing.assert_array_equal(
        degraded_features(voices.take(np.arange(4, 12)), f"noise:10:{tmp_path}")[:4], found[1][4:]
    )


@pytest.mark.parametrize(
    "condition", ["noise", "noise:900", "speed:1..2", "telephone:3", "pink:3:/", "loud", "noise:3:/none"]
)
def test_a_condition_that_cannot_be_meant_is_refused(condition):
    with pytest.raises(InputError, match="condition"):
        evaluate(A, conditions=[condition])


def test_a_table_remembers_its_set_but_has_no_audio_to_degrade(voices, tmp_path):
    serjax.save_features(voices, tmp_path / "t.csv")
    table = serjax.extract(serjax.load_corpus(tmp_path / "t.csv"))
    assert evaluate(table, **QUICK).table["features"][0] == serjax.train(table, learner="ridge").features == "is09"
    with pytest.raises(InputError, match="needs the audio"):
        evaluate(table, conditions="telephone", **QUICK)


def test_pooling_and_voting_on_the_classes_that_all_corpora_have(tmp_path):
    datasets = [A, B, toy_dataset("c", seed=2, spread=0.4)]
    results = serjax.cross_corpus_study(datasets, targets=["category", "arousal"], learners=["ridge"])
    keys = {"target": "category", "test": "b", "learner": "ridge", "normalization": "corpus"}
    assert set(answers(results, **keys, strategy="pool")) == {"anger", "happiness"}
    assert len(cell(results, **keys, strategy="vote").rows) == 120 and ua(results, **keys, strategy="pool") > 65
    serjax.save_results(results, tmp_path)
    assert "category" in (tmp_path / "tables/table1.tex").read_text()
