from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from serjax import MLP, InputError, Results, Training, compare, evaluate, load_results, save_results
from serjax.studies.intervals import Resamples, holm
from serjax.studies.results import Cell
from tests.toys import toy_dataset

SPEAKER_SPREAD, SYSTEM_SPREAD, CLASS_LEVELS = 0.8, 0.4, np.array([1.0, 0.3, -0.2])


def simulated(rng, speakers):
    """Two equally good systems. Speakers differ in difficulty, in how they suit each system, and in their clips."""
    who = np.repeat(np.arange(speakers), rng.integers(15, 60, speakers))
    truth, difficulty = rng.choice(3, len(who), p=[0.6, 0.25, 0.15]), rng.normal(0, SPEAKER_SPREAD, speakers)
    cells = []
    for _ in range(2):
        odds = CLASS_LEVELS[truth] + (difficulty + rng.normal(0, SYSTEM_SPREAD, speakers))[who]
        predicted = (truth + (rng.random(len(who)) > special.expit(odds))) % 3
        cells.append(Cell(np.arange(len(who)), truth, np.eye(3)[predicted][None]))
    return pd.DataFrame(
        {"corpus": "c", "file": np.arange(len(who)).astype(str), "speaker": who.astype(str), "fold": "test"}
    ), cells


@pytest.mark.parametrize("speakers", [10, 20, 50])
def test_intervals_cover_the_truth_and_a_true_null_is_rarely_rejected(speakers):
    effects = stats.norm.ppf((np.arange(10000) + 0.5) / 10000) * np.hypot(SPEAKER_SPREAD, SYSTEM_SPREAD)
    truth, rng = 100 * special.expit(CLASS_LEVELS + effects[:, None]).mean(), np.random.default_rng(0)
    runs = [Resamples(*simulated(rng, speakers)) for _ in range(1000)]
    low, high = np.transpose([run.estimate(np.array([1, 0])).interval for run in runs])
    coverage = np.mean((low < truth) & (truth < high))
    rejected = np.mean([run.estimate(np.array([1, -1])).p_value < 0.05 for run in runs])
    print(f"{speakers} speakers: coverage {coverage:.1%}, rejected {rejected:.1%}")
    assert 0.93 <= coverage <= 0.98
    assert 0.02 <= rejected <= 0.065


def test_holm_on_paper():
    np.testing.assert_allclose(holm(np.array([0.04, 0.001, np.nan, 0.03, 0.9])), [0.09, 0.004, np.nan, 0.09, 0.9])


def run_of(clips, cell, order=None):
    order = np.arange(len(clips)) if order is None else order
    cell = Cell(np.arange(len(order)), cell.truth[order], cell.scores[:, order])
    run = {"synthetic": False, "notes": [], "claims": []}
    return Results(
        "evaluate", ("mode",), tuple("abc"), clips.iloc[order].reset_index(drop=True), {("per-clip",): cell}, run
    )


def test_runs_are_paired_by_clip_whatever_their_order():
    clips, cells = simulated(np.random.default_rng(0), 20)
    expected = Resamples(clips, cells).estimate(np.array([-1, 1]))
    found = compare(run_of(clips, cells[0]), run_of(clips, cells[1], np.arange(len(clips))[::-1])).iloc[0]
    assert (found["difference"], found["low"], found["p"]) == pytest.approx(
        (expected.value, expected.interval[0], expected.p_value)
    )
    assert compare(run_of(clips, cells[0]), run_of(clips, cells[0])).iloc[0]["p"] == 1


def test_runs_on_other_clips_or_labels_are_refused():
    clips, (cell, _) = simulated(np.random.default_rng(0), 4)
    first = run_of(clips, cell)
    assert "Too few test speakers" in first.notes[0]
    for other in (run_of(clips, cell, np.arange(1, len(clips))), run_of(clips, replace(cell, truth=cell.truth[::-1]))):
        with pytest.raises(InputError, match="tested on different clips"):
            compare(first, other)


@pytest.mark.parametrize("classes", [2, 4])
def test_coverage_holds_when_folds_train_on_each_other(classes):
    """Nearest class means on noise, in five folds of 25 speakers."""
    rng, speakers = np.random.default_rng(0), np.arange(400) // 16
    clips, covered = pd.DataFrame({"corpus": "c", "speaker": speakers, "fold": speakers % 5}), []
    for _ in range(600):
        x, truth = rng.normal(size=(400, 100)), rng.permutation(np.arange(400) % classes)
        others = (speakers[:, None] % 5 != speakers % 5) * (x @ x.T)
        cell = Cell(np.arange(400), truth, (others @ np.eye(classes)[truth])[None])
        low, high = Resamples(clips, [cell]).estimate(np.ones(1)).interval
        covered.append(low < 100 / classes < high)
    assert 0.93 <= np.mean(covered) <= 0.98


def test_with_equal_speakers_the_interval_is_students_over_their_uas():
    rng, speakers, truth = np.random.default_rng(0), np.arange(240) // 20, np.arange(240) % 2
    cell = Cell(np.arange(240), truth, rng.normal(size=(1, 240, 2)) + np.eye(2)[truth])
    uas = 100 * (cell.predicted == truth).reshape(12, 20).mean(axis=1)
    found = Resamples(pd.DataFrame({"corpus": "c", "speaker": speakers, "fold": "test"}), [cell]).estimate(np.ones(1))
    assert found.interval == pytest.approx(stats.ttest_1samp(uas, 0).confidence_interval())


def test_a_class_of_three_speakers_gives_no_interval_and_no_p_value():
    clips, cells = simulated(np.random.default_rng(0), 40)
    truth = np.where(clips["speaker"].isin(list("123")), cells[0].truth, cells[0].truth % 2)
    first, second = (run_of(clips, replace(cell, truth=truth)) for cell in cells)
    assert first.table[["ua_low", "ua_high"]].isna().all(axis=None)
    assert compare(first, second)[["low", "high", "p", "p_holm"]].isna().all(axis=None)
    assert "c has 3" in first.notes[0]


def test_a_difference_without_spread_gives_no_p_value():
    clips, (cell, _) = simulated(np.random.default_rng(0), 10)
    right, wrong = (run_of(clips, replace(cell, scores=np.eye(3)[(cell.truth + off) % 3][None])) for off in (0, 1))
    assert np.isnan(compare(right, wrong)["p"][0])


def test_sorting_the_predictions_changes_no_verdict(tmp_path):
    results = evaluate(toy_dataset(), learner=MLP(Training(min_steps=30, epochs=1)), seeds=3)
    save_results(results, tmp_path, report=False)
    header, *lines = (tmp_path / "predictions.csv").read_text().splitlines()
    (tmp_path / "predictions.csv").write_text("\n".join([header, *np.random.default_rng(0).permutation(lines)]))
    pd.testing.assert_frame_equal(load_results(tmp_path).table, results.table)
    pd.testing.assert_frame_equal(compare(load_results(tmp_path)), compare(results))
    (tmp_path / "predictions.csv").write_text("\n".join([header, *lines[1:], lines[1]]))
    with pytest.raises(InputError, match="not one for each seed and clip"):
        load_results(tmp_path)
