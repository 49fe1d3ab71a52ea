from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from serjax import InputError, Results, compare
from serjax.studies.intervals import Resamples, holm
from serjax.studies.results import Cell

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
    return pd.DataFrame({"corpus": "c", "file": np.arange(len(who)).astype(str), "speaker": who.astype(str)}), cells


@pytest.mark.parametrize("speakers", [20, 50])
def test_intervals_cover_the_truth_and_a_true_null_is_rarely_rejected(speakers):
    effects = stats.norm.ppf((np.arange(10000) + 0.5) / 10000) * np.hypot(SPEAKER_SPREAD, SYSTEM_SPREAD)
    truth, rng = 100 * special.expit(CLASS_LEVELS + effects[:, None]).mean(), np.random.default_rng(0)
    runs = [Resamples(*simulated(rng, speakers)) for _ in range(1000)]
    low, high = np.transpose([run.estimate(np.array([1, 0])).interval for run in runs])
    coverage = np.mean((low < truth) & (truth < high))
    rejected = np.mean([run.estimate(np.array([1, -1])).p_value < 0.05 for run in runs])
    print(f"{speakers} speakers: coverage {coverage:.1%}, rejected {rejected:.1%}")
    assert 0.92 <= coverage <= 0.98
    assert 0.02 <= rejected <= 0.07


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
    clips, (cell, _) = simulated(np.random.default_rng(0), 5)
    first = run_of(clips, cell)
    assert "Too few test speakers" in first.notes[0]
    for other in (run_of(clips, cell, np.arange(1, len(clips))), run_of(clips, replace(cell, truth=cell.truth[::-1]))):
        with pytest.raises(InputError, match="tested on different clips"):
            compare(first, other)
