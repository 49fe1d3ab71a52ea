import re

import numpy as np
import pandas as pd
import pytest

import serjax
from serjax import evaluate
from tests.toys import toy_dataset, ua, with_columns

DATASET = toy_dataset(counts=(10, 10, 30), speakers=20)


def test_both_modes_are_accurate_and_calibrated_on_unseen_speakers():
    results = evaluate(DATASET)
    assert ua(results, mode="per-speaker") > ua(results, mode="per-clip") > 75
    assert max(results.run["calibration_error"].values()) < 0.06


def test_labels_shuffled_within_each_speaker_give_chance():
    labels = np.random.default_rng(0).permuted(DATASET.corpus.labels.reshape(20, -1), axis=1).ravel()
    assert (abs(evaluate(with_columns(DATASET, label=labels)).table["ua"] - 100 / 3) < 4).all()


def test_one_hot_votes_give_the_result_of_hard_labels():
    votes = {f"votes_{name}": 3.0 * (DATASET.corpus.labels == name) for name in DATASET.corpus.classes}
    soft, hard = evaluate(with_columns(DATASET, **votes)), evaluate(DATASET)
    assert "shares of votes" in soft.run["protocol"]
    for keys, cell in hard.cells.items():
        np.testing.assert_array_equal(soft.cells[keys].scores, cell.scores)


def test_evaluate_measures_the_model_that_train_makes():
    tested = DATASET.corpus.speakers >= "s16"
    results, model = evaluate(DATASET, test_speakers="s16-s19"), serjax.train(DATASET.take(~tested))
    for mode, cell in zip(results.table["mode"], results.cells.values()):
        np.testing.assert_allclose(
            model.predict(DATASET.take(tested), mode=mode)[list(model.classes)], cell.scores[0], atol=0.02
        )


def test_a_sweep_chooses_on_validation_speakers_only():
    options = {"learning_rates": [0.0, 0.01], "weight_decays": [0.0, 1.0], "test_speakers": "s16-s19", "seeds": 2}
    options["learner"] = serjax.MLP(serjax.Training(learning_rate=0.0, epochs=5), weighted=True)
    results = serjax.sweep(DATASET, **options)
    assert results.run["chosen"][0]["learning_rate"] == 0.01
    assert ua(results, system="tuned") > ua(results, system="untuned") + 25
    labels = np.concatenate([DATASET.corpus.labels[:800], DATASET.corpus.labels[800:][::-1]])
    assert (
        serjax.sweep(with_columns(DATASET, label=labels), **options)
        .details["validation"]()
        .equals(results.details["validation"]())
    )
    assert "chosen on validation speakers" in serjax.format_results(results)


def test_on_noise_the_recogniser_is_about_as_sure_as_it_is_right():
    results = evaluate(toy_dataset(classes=tuple("abcd"), counts=(5,) * 4, speakers=15, features=3000, spread=0))
    for cell in results.cells.values():
        assert cell.scores.max(axis=-1).mean() == pytest.approx((cell.predicted == cell.truth).mean(), abs=0.1)


def one_class_each(speakers=15):
    dataset = toy_dataset(counts=(8, 8, 8), speakers=speakers)
    return dataset.take(np.arange(len(dataset)) // 8 % 3 == np.arange(len(dataset)) // 24 % 3)


@pytest.mark.parametrize("dataset", [toy_dataset(speakers=6), one_class_each(30)])
def test_few_or_one_sided_speakers_leave_the_answers_of_the_uncalibrated_model(dataset):
    tuned, plain = (
        next(iter(evaluate(dataset, modes=["per-clip"], learner=learner).cells.values()))
        for learner in (None, serjax.KernelRidge(calibrated=False, rank=256))
    )
    np.testing.assert_array_equal(tuned.predicted, plain.predicted)


def test_a_figure_whose_label_is_erased_is_in_no_output(tmp_path):
    results = evaluate(one_class_each())
    serjax.save_results(results, tmp_path)
    assert pd.read_csv(tmp_path / "results.csv", index_col="mode")["ua"].isna().to_dict() == {
        "per-clip": False,
        "per-speaker": True,
    }
    assert "per-speaker" not in (tmp_path / "predictions.csv").read_text()
    for text in (
        serjax.format_results(serjax.load_results(tmp_path)),
        (tmp_path / "tables/evaluation.tex").read_text(),
    ):
        assert re.search(r"per-speaker[ &]+withheld[ &-]+(\\\\)?\n", text)
    with pytest.raises(serjax.InputError, match="15 of 15 speakers have one class only"):
        evaluate(one_class_each(), modes=["per-speaker"])
    with pytest.raises(serjax.InputError, match="cannot normalise these speakers"):
        serjax.sweep(one_class_each(), normalizers=[serjax.CSHE()])


def test_a_model_refuses_the_mode_that_erased_its_labels(tmp_path):
    serjax.save_model(serjax.train(one_class_each()), tmp_path / "m")
    model = serjax.load_model(tmp_path / "m")
    assert len(model.predict(DATASET)) == len(DATASET)
    for options in ({"mode": "per-speaker"}, {"enrolment": DATASET}):
        with pytest.raises(serjax.InputError, match="no per-speaker mode"):
            model.predict(DATASET, **options)


def test_a_fold_that_tests_a_class_it_has_barely_seen_is_named():
    labels = DATASET.corpus.labels.copy()
    labels[[*range(10), 50, 51]] = "rare"
    notes = " ".join(evaluate(with_columns(DATASET, label=labels), modes=["per-clip"]).notes)
    assert "Fold '1' tests what it has barely seen: rare (2 clips of 1 speakers)" in notes


def test_a_diverged_fit_is_an_error_and_a_sweep_passes_it_over():
    learner = serjax.MLP(serjax.Training(learning_rate=300.0, epochs=5), weighted=True)
    with pytest.raises(serjax.InputError, match="diverged"):
        evaluate(DATASET, learner=learner)
    options = {"learning_rates": [300.0, 0.01], "weight_decays": [0.0], "test_speakers": "s16-s19", "seeds": 1}
    results = serjax.sweep(DATASET, learner=serjax.MLP(serjax.Training(epochs=5), weighted=True), **options)
    assert results.details["validation"]()["ua"].isna().tolist() == [True, False]
