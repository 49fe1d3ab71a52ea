"""Continuous ratings through every study, model and command."""

import json
from dataclasses import replace
from pathlib import Path

import audmetric
import numpy as np
import pandas as pd
import pytest

import serjax
from serjax import InputError, evaluate
from serjax.cli import main
from serjax.corpora.ratings import with_scales
from serjax.studies.intervals import Resamples
from serjax.studies.measures.catalogue import MEASURES
from serjax.studies.results import Cell
from tests.toys import toy_dataset, with_columns

SHORT = serjax.Training(hidden=8, epochs=1, min_steps=100, learning_rate=0.02)
QUICK = {"learner": "ridge", "modes": ["per-clip"]}
BOTH = ["arousal", "mood"]


def rated(name, seed=0):
    """Arousal runs from 1 to 7. Mood is in the hundreds, and every third clip lacks it."""
    dataset = toy_dataset(name, speakers=12, seed=seed)
    noisy = dataset.x[:, :4] @ [[1, 1], [1, -1], [1, 0], [0, 1]] / 2 + np.random.default_rng(seed).normal(
        0, 0.3, (300, 2)
    )
    mood = np.where(np.arange(300) % 3, 500 + 40 * noisy[:, 1], np.nan)
    return with_columns(dataset, arousal=(4 + noisy[:, 0]).clip(1, 7), mood=mood, sex=np.repeat(["f", "m"], 150))


def on_scale(dataset, scale):
    return replace(dataset, corpus=with_scales([dataset.corpus], scale)[0])


A, B = rated("a"), rated("b", 1)
B_IN_PERCENT = with_columns(B, arousal=(B.corpus.clips["arousal"] - 1) * 100 / 6)
TESTED = A.corpus.speakers >= "s08"


def test_figures_are_audmetrics_and_survive_saving_and_comparing(tmp_path):
    results = evaluate(A, ratings=BOTH, by="sex", importance=True)
    serjax.save_results(results, tmp_path)
    table, answers = pd.read_csv(tmp_path / "results.csv"), pd.read_csv(tmp_path / "predictions.csv")
    assert len(table) == 12 and (table["ccc_low"] < table["ccc"]).all() and (table["ccc"] > 0.6).all()
    for row in table.itertuples():
        own = answers.query("mode == @row.mode and group == @row.group and rating == @row.rating")
        assert len(own) == {"arousal": 300, "mood": 200}[row.rating] // (1 if row.group == "all" else 2)
        pair = own["truth"], own["answer"]
        expected = (
            audmetric.concordance_cc(*pair),
            audmetric.pearson_cc(*pair),
            audmetric.mean_squared_error(*pair) ** 0.5,
        )
        assert (row.ccc, row.pearson, row.rmse) == pytest.approx(expected, rel=2e-3)
    loaded = serjax.load_results(tmp_path)
    assert serjax.format_results(loaded) == serjax.format_results(results) and (tmp_path / "answers.png").exists()
    assert abs(serjax.compare(results, loaded)["difference"]).max() < 1e-5
    assert len(serjax.group_gaps(loaded)) == 4


@pytest.mark.parametrize("learner", ["recognizer", "mlp", "ensemble"])
def test_a_loaded_rater_gives_the_answers_of_evaluate_which_see_no_test_rating(learner, tmp_path):
    options = {"ratings": BOTH, "learner": learner}
    serjax.save_model(serjax.train(A.take(~TESTED), **options), tmp_path / "m")
    found = serjax.load_model(tmp_path / "m").predict(A.take(TESTED))
    spoiled = with_columns(A, arousal=np.where(TESTED, 900 * A.x[:, 9], A.corpus.clips["arousal"]))
    results, again = (evaluate(one, test_speakers="s08-s11", modes=["per-clip"], **options) for one in (A, spoiled))
    assert list(found) == ["file", *BOTH]
    for name, (keys, cell) in zip(BOTH, results.cells.items(), strict=True):
        np.testing.assert_allclose(found[name][cell.rows - 200], cell.scores[0, :, 0], atol=0.02 * cell.truth.std())
        np.testing.assert_array_equal(again.cells[keys].scores, cell.scores)
    # On so few clips the ensemble's answers shift with the test speakers, which costs concordance and not correlation.
    assert (results.table["pearson" if learner == "ensemble" else "ccc"] > 0.6).all()


def test_shuffled_ratings_give_an_interval_that_covers_zero():
    shuffled = with_columns(A, arousal=np.random.default_rng(0).permutation(A.corpus.clips["arousal"]))
    (row,) = evaluate(shuffled, ratings="arousal", **QUICK).table.itertuples()
    assert row.ccc_low < 0 < row.ccc_high


@pytest.mark.parametrize("signal", [0, 0.15])
def test_coverage_holds_when_folds_train_on_each_other(signal):
    """Stretched answers of a linear kernel, in five folds of 25 speakers."""
    rng, speakers = np.random.default_rng(0), np.arange(400) // 16
    clips, found = pd.DataFrame({"corpus": "c", "speaker": speakers, "fold": speakers % 5}), []
    for _ in range(600):
        x = rng.normal(size=(400, 100))
        truth = signal * x[:, :10].sum(axis=1) + rng.normal(size=400)
        answers = ((speakers[:, None] % 5 != speakers % 5) * (x @ x.T)) @ truth
        cell = Cell(np.arange(400), truth, answers[None, :, None] / answers.std())
        estimate = Resamples(clips, [cell], MEASURES["ccc"]).estimate(np.ones(1))
        found.append((estimate.value, *estimate.interval))
    value, low, high = np.transpose(found)
    assert 0.93 <= np.mean((low < value.mean()) & (value.mean() < high)) <= 0.98


def test_stated_scales_are_converted_and_unlike_ones_get_no_ccc():
    scales = {"a": "1..7", "b": "0..100"}
    same = evaluate(B, train_on=[A], ratings="arousal", **QUICK).table.iloc[0]
    first, second = on_scale(A, scales["a"]), on_scale(B_IN_PERCENT, scales["b"])
    stated = evaluate(second, train_on=[first], ratings="arousal", **QUICK).table.iloc[0]
    assert (stated.ccc, stated.rmse) == pytest.approx((same.ccc, same.rmse * 100 / 6), rel=1e-4)
    unstated = evaluate(B_IN_PERCENT, train_on=[A], ratings="arousal", **QUICK)
    assert unstated.table[["ccc", "rmse"]].isna().all(axis=None) and "--scale" in " ".join(unstated.notes)
    assert unstated.table["pearson"][0] == pytest.approx(same.pearson, abs=1e-5)


def test_a_corpus_on_another_scale_adds_to_training():
    small = A.take(np.arange(300) % 25 < 3)
    alone, helped = (evaluate(small, also_train_on=more, ratings="arousal", **QUICK) for more in ([], [B_IN_PERCENT]))
    assert helped.table["ccc"][0] > alone.table["ccc"][0] + 0.1


def test_pooling_and_voting_in_each_corpus_own_units(tmp_path):
    datasets = [on_scale(A, "1..7"), on_scale(B_IN_PERCENT, "0..100"), on_scale(rated("c", 2), "1..7")]
    results = serjax.cross_corpus_study(datasets, ratings=["arousal"], normalizations=["none"])
    assert (results.table["ccc"] > 0.7).all()
    keys = {"test": "b", "learner": "ridge"}
    singles, (vote,) = (
        [results.cells[k].scores for k in results.select(strategy=s, **keys)] for s in ("single", "vote")
    )
    np.testing.assert_allclose(vote, np.mean(singles, axis=0), atol=1e-3)
    serjax.save_results(results, tmp_path)
    assert serjax.format_results(serjax.load_results(tmp_path)) == serjax.format_results(results)


def test_the_commands_from_a_table_to_answers(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for dataset in (A, B):
        serjax.save_features(dataset, f"{dataset.corpus.name}.csv")
    for line in (
        "evaluate a.csv --ratings arousal,mood --scale arousal=1..7 --modes per-clip --out run --no-report",
        "repeat run --out again --no-report",
        "train a.csv --ratings arousal,mood --out m",
        "score m b.csv --modes per-clip --out scored --no-report",
    ):
        assert main(line.split()) == 0, line
    assert Path("run/results.csv").read_text() == Path("again/results.csv").read_text()
    capsys.readouterr()
    assert main(["predict", "m", "b.csv"]) == 0
    Path("answers.csv").write_text(capsys.readouterr().out)
    expected = audmetric.concordance_cc(B.corpus.clips["mood"], pd.read_csv("answers.csv")["mood"], ignore_nan=True)
    assert pd.read_csv("scored/results.csv")["ccc"][1] == pytest.approx(expected, abs=1e-3)


def test_binary_targets_are_split_at_the_middle_of_a_stated_scale():
    with pytest.raises(InputError, match="--scale"):
        serjax.with_dimension(A.corpus, "arousal")
    labels = serjax.with_dimension(on_scale(A, "1..7").corpus, "arousal").labels
    np.testing.assert_array_equal(labels == "positive", A.corpus.clips["arousal"] > 4)


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (with_columns(A, label=A.corpus.clips["arousal"].round(2).astype(str)), {}, "--ratings label"),
        (A, {"ratings": "power"}, "no rating 'power'.*arousal, mood"),
        (A, {"ratings": "sex"}, "0.wav.*sex"),
        (with_columns(A, mood=3.0), {"ratings": "mood"}, "no two different values"),
        (on_scale(A, "1..5"), {"ratings": "arousal"}, "outside its scale"),
        (A, {"ratings": "mood", "learner": "svm"}, "does not learn ratings"),
    ],
)
def test_what_cannot_be_learnt_is_named(dataset, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(dataset, **options)


def test_stored_raters_answer_as_they_did():
    stored = Path(__file__).parents[1] / "stored/model-2"
    for name, expected in json.loads((stored / "ratings.json").read_text()).items():
        found = serjax.load_model(stored / f"{name}.safetensors").ratings(np.sin(np.arange(8)).reshape(2, 4))
        np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_crema_d_offers_what_listeners_heard(corpora):
    clips = serjax.load_corpus(corpora / "crema-d", ratings=["intensity"]).clips
    votes = pd.read_csv(corpora / "crema-d/processedResults/tabulatedVotes.csv", index_col=0).loc[:199999]
    votes = votes.set_index("fileName").loc[[Path(file).stem for file in clips["file"]]]
    assert len(clips) == 7442
    np.testing.assert_allclose(clips["rated_intensity"], votes["meanEmoResp"])
    np.testing.assert_allclose(clips["rated_anger"], votes["A"] / votes["numResponses"])
