from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import serjax
from serjax import InputError, cross_corpus_study
from serjax.engine import runner
from tests.toys import EMOTIONS, toy_dataset, ua, with_columns

CORPORA = [toy_dataset(name, EMOTIONS, (4, 4, 8, 4), speakers=6, seed=seed) for seed, name in enumerate("abcd")]
SVM_ONLY = {"learners": ["svm"], "targets": ["arousal"], "normalizations": ["corpus"]}


@pytest.fixture(scope="module")
def results():
    return cross_corpus_study(CORPORA, learners=["svm", "rf", "nb"])


def test_votes_and_means_follow_from_the_single_corpus_models(results):
    def cell(learner, strategy, train=""):
        return results.cells["valence", "a", learner, strategy, train, "none"]

    for learner in ("svm", "nb"):
        singles = [cell(learner, "single", train).predicted for train in "bcd"]
        np.testing.assert_array_equal(cell(learner, "vote").predicted, stats.mode(singles).mode)
    summed = sum(cell("rf", "single", train).scores for train in "bcd")
    np.testing.assert_allclose(cell("rf", "vote").scores, summed / 3, atol=1e-5)
    for strategy, first in (("two-stage", "vote"), ("two-stage-pool", "pool")):
        voters = [cell(learner, first).predicted for learner in ("svm", "rf", "nb")]
        np.testing.assert_array_equal(cell("all", strategy).predicted, stats.mode(voters).mode)
    singles = results.table.query("target == 'valence' and normalization == 'none' and strategy == 'single'")
    wanted = {"target": "valence", "normalization": "none", "strategy": "avg"}
    assert ua(results, test="mean", learner="mean", **wanted) == pytest.approx(singles["ua"].mean())
    assert ua(results, test="b", learner="rf", **wanted) == pytest.approx(
        singles.query("test == 'b' and learner == 'rf'")["ua"].mean()
    )
    first = results.run["overview"][0]
    counts = {target: list(found.values()) for target, found in first["counts"].items()}
    assert (counts, first["speakers"]) == ({"arousal": [72, 48], "valence": [48, 72]}, 6)


def test_changing_a_test_corpus_labels_changes_none_of_its_predictions(results):
    shuffled = with_columns(CORPORA[0], label=np.random.default_rng(0).permutation(CORPORA[0].corpus.labels))
    found = cross_corpus_study([shuffled, *CORPORA[1:]], learners=["svm", "rf", "nb"])
    for keys in (keys for keys in results.cells if keys[1] == "a"):
        np.testing.assert_array_equal(found.cells[keys].scores, results.cells[keys].scores)


@pytest.mark.parametrize(("count", "fits"), [(4, 8), (2, 2)])
def test_no_model_is_fitted_twice(monkeypatch, count, fits):
    batches, real = [], runner.compile_jobs
    monkeypatch.setattr(runner, "compile_jobs", lambda jobs, *rest: batches.append(len(jobs)) or real(jobs, *rest))
    cross_corpus_study(CORPORA[:count], seeds=3, **SVM_ONLY)
    assert sum(batches) == fits


def test_ransac_wins_back_ua_when_a_fifth_of_the_training_labels_are_flipped():
    rng = np.random.default_rng(0)
    clean = [
        toy_dataset(name, ("anger", "sadness"), (20, 20), features=150, seed=seed, spread=0.4)
        for seed, name in enumerate("abc")
    ]
    flipped = [
        with_columns(one, label=np.where((one.corpus.labels == "anger") ^ (rng.random(320) < 0.2), "anger", "sadness"))
        for one in clean[1:]
    ]
    learners = {"svm": serjax.LinearSVM(1.0, unit_range=True)}
    results = cross_corpus_study([clean[0], *flipped], additions=["ransac"], **SVM_ONLY | {"learners": learners})
    assert ua(results, test="a", strategy="ransac") > ua(results, test="a", strategy="pool") + 4


@pytest.mark.parametrize("alike", [True, False])
def test_similarity_weighting_helps_where_one_corpus_is_more_alike_and_otherwise_does_no_harm(alike):
    rng = np.random.default_rng(0)
    mixings = rng.normal(size=(3, 20, 200)).astype(np.float32)[[0, 0, 1] if alike else [0, 0, 0]]
    real = [toy_dataset(name, EMOTIONS, (40,) * 4, seed=seed, spread=0.3) for seed, name in enumerate("abc")]
    real = [replace(one, x=one.x @ mixing, columns=tuple(map(str, range(200)))) for one, mixing in zip(real, mixings)]
    noise = replace(
        toy_dataset("noise", EMOTIONS, (20,) * 4, seed=9),
        x=rng.normal(size=(640, 200)).astype("f"),
        columns=real[0].columns,
    )
    results = cross_corpus_study([*real, noise], additions=["weighted-vote"], **SVM_ONLY)
    gains = [
        ua(results, test=test, strategy="weighted-vote") - ua(results, test=test, strategy="vote") for test in "ab"
    ]
    assert min(gains) > 1 if alike else max(map(abs, gains)) < 2


@pytest.mark.slow
def test_the_ensemble_and_ridge_take_part_under_every_normalisation():
    options = {
        "learners": ["ensemble", "ridge"],
        "normalizations": ["none", "corpus", "speaker", "cshe"],
        "targets": ["arousal"],
    }
    table = cross_corpus_study(CORPORA[:3], **options).table.query("test == 'mean'")
    assert len(table) == 2 * 4 * 3
    assert table["ua"].min() > 65


def test_a_speaker_with_a_recording_in_two_corpora_is_kept_out_of_training():
    copied = CORPORA[1].take(np.arange(120))
    copied.audio[0] = CORPORA[0].audio[0]
    assert "b: 20 clips are kept out of training" in " ".join(
        cross_corpus_study([CORPORA[0], copied], **SVM_ONLY).notes
    )
    with pytest.raises(InputError, match="in another of the corpora"):
        cross_corpus_study([CORPORA[0], replace(CORPORA[0], corpus=replace(CORPORA[0].corpus, name="again"))])


@pytest.mark.parametrize(
    ("corpora", "message"),
    [
        (CORPORA[:1], "at least two"),
        (
            [CORPORA[0], toy_dataset("e", ("anger", "smug", "neutral"))],
            "e: no arousal and valence are known for 'smug'",
        ),
        ([CORPORA[0], toy_dataset("e", ("anger", "fear", "happy"))], "e: no clip has negative arousal"),
        ([CORPORA[0], toy_dataset("e", features=21)], "same features"),
    ],
)
def test_unusable_corpora_are_refused(corpora, message):
    with pytest.raises(InputError, match=message):
        cross_corpus_study(corpora)


def test_figures_are_withheld_where_normalising_speakers_erases_a_corpus_label(tmp_path):
    one_sided = with_columns(CORPORA[2], speaker=np.char.add(CORPORA[2].corpus.labels, CORPORA[2].corpus.speakers))
    options = SVM_ONLY | {"normalizations": ["corpus", "speaker"]}
    serjax.save_results(cross_corpus_study([*CORPORA[:2], one_sided], **options), tmp_path)
    table = serjax.load_results(tmp_path).table
    rests_on_it = table["test"].isin(["c", "mean"]) | (table["train"] == "c") | (table["strategy"] == "avg")
    assert (table["ua"].isna() == (rests_on_it & (table["normalization"] == "speaker"))).all()
