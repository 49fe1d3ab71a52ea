import numpy as np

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
    for (mode,), cell in results.cells.items():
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
