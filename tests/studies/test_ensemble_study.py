import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import serjax
from serjax import InputError, ensemble_study
from serjax.studies import ensemble
from tests.toys import toy_dataset, ua, with_columns

DATASET = toy_dataset()
SETTINGS = {"test_speakers": "s06-s07", "seeds": 2}


@pytest.fixture(scope="module")
def results():
    return ensemble_study(DATASET, **SETTINGS)


def assert_same_scores(first, second):
    assert list(first.cells) == list(second.cells)
    for keys, cell in first.cells.items():
        np.testing.assert_array_equal(cell.scores, second.cells[keys].scores)


def test_thirty_cells_whose_ua_is_scikit_learns(results):
    assert len(results.table) == 30
    for row, cell in zip(results.table.itertuples(), results.cells.values()):
        by_seed = [100 * balanced_accuracy_score(cell.truth, predicted) for predicted in cell.predicted]
        assert (row.ua, row.ua_sd) == pytest.approx((np.mean(by_seed), np.std(by_seed, ddof=1)))
    assert ua(results, system="ensemble-avg", grouping="random", normalization="cshe") > 75


def test_a_seed_reproduces_its_result_and_another_does_not(results):
    assert_same_scores(results, ensemble_study(DATASET, **SETTINGS))
    assert all((cell.scores[0] != cell.scores[1]).any() for cell in results.cells.values())


@pytest.mark.slow
def test_folds_that_take_turns_for_lack_of_memory_give_the_same_scores(monkeypatch):
    together = ensemble_study(DATASET, folds=2, seeds=1)
    monkeypatch.setattr(ensemble, "_FOLDS_AT_ONCE", 1)
    for keys, cell in ensemble_study(DATASET, folds=2, seeds=1).cells.items():
        assert (cell.predicted == together.cells[keys].predicted).mean() > 0.99


def test_changing_test_labels_changes_no_prediction(results):
    labels = DATASET.corpus.labels.copy()
    labels[150:] = np.random.default_rng(0).permutation(labels[150:])
    assert_same_scores(results, ensemble_study(with_columns(DATASET, label=labels), **SETTINGS))


def test_a_class_that_only_test_clips_have_changes_no_prediction_and_is_named(results):
    labels = np.where(np.arange(200) > 190, "zest", DATASET.corpus.labels)
    found = ensemble_study(with_columns(DATASET, label=labels), **SETTINGS)
    assert all((cell.predicted == results.cells[keys].predicted).all() for keys, cell in found.cells.items())
    assert "no training clip of zest" in " ".join(found.notes)


def test_one_hot_votes_give_the_result_of_hard_labels(results):
    votes = {f"votes_{name}": 7.0 * (DATASET.corpus.labels == name) for name in DATASET.corpus.classes}
    assert_same_scores(results, ensemble_study(with_columns(DATASET, **votes), soft_labels=True, **SETTINGS))
    with pytest.raises(InputError, match="soft labels need votes"):
        ensemble_study(DATASET, soft_labels=True)


def test_subsets_and_members_answers_are_ordinary_outputs(results):
    subsets = results.details["subsets"]().query("grouping == 'random' and normalization == 'cshe' and seed == 1")
    seen = subsets[subsets["member"] == 3].merge(DATASET.corpus.clips, on="file")
    assert seen.groupby("label")["times"].sum().tolist() == [30, 30, 30]
    assert seen["speaker"].max() <= "s05"
    answers = results.details["members"]().query("normalization == 'cshe' and seed == 1 and file == '150.wav'")
    np.testing.assert_allclose(
        answers.filter(like="score_").mean(), results.cells["ensemble-avg", "random", "cshe"].scores[1, 0], atol=1e-6
    )


@pytest.mark.slow
def test_tiny_classes_are_named_and_cshe_is_withheld_where_speakers_have_one_emotion(tmp_path):
    labels = np.where(np.arange(200) % 50 < 25, "anger", "neutral").astype(object)
    labels[[0, 1, 2]] = "rare"
    labels[[160]] = "rare"
    serjax.save_results(ensemble_study(with_columns(DATASET, label=labels), **SETTINGS), tmp_path)
    notes, table = " ".join(serjax.load_results(tmp_path).notes), pd.read_csv(tmp_path / "results.csv")
    assert (len(table), (table["ua"].isna() == (table["normalization"] == "cshe")).all()) == (30, True)
    assert "drawn with repeats: rare" in notes
    assert "6 of 8 speakers have one class only" in notes


def test_a_table_and_a_repeat_give_the_results_of_the_original(results, tmp_path):
    serjax.save_features(DATASET, tmp_path / "toy.csv")
    from_table = ensemble_study(serjax.extract(serjax.load_corpus(tmp_path / "toy.csv")), **SETTINGS)
    assert_same_scores(results, from_table)
    assert from_table.run["fingerprint"] == results.run["fingerprint"]
    assert_same_scores(results, serjax.repeat(from_table.run))
    pd.read_csv(tmp_path / "toy.csv")[1:].to_csv(tmp_path / "toy.csv", index=False)
    with pytest.raises(InputError, match="not those that the run recorded"):
        serjax.repeat(from_table.run)
