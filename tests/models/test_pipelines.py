"""Any pipeline is kept as a model, and answers after loading as `evaluate` measured it."""

import json
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import serjax
from serjax import InputError, load_model, save_model
from tests.toys import toy_dataset, ua, with_columns

DATASET, STORED = toy_dataset(), Path(__file__).parents[1] / "stored"
TESTED = DATASET.corpus.speakers >= "s06"
SHORT = serjax.Training(hidden=8, epochs=1, min_steps=50, learning_rate=0.02)


class Centres(NamedTuple):
    means: jnp.ndarray

    def distances(self, x):
        return ((x[:, None] - self.means) ** 2).sum(axis=-1)


class Nearest(serjax.Learner):
    def fit(self, key, data):
        return Centres(data.mass.T @ jnp.where(data.mask[:, None], data.x, 0) / data.mass.sum(axis=0)[:, None]), {}

    def predict(self, state, x):
        return -state.distances(x)


class Halved(serjax.Normalizer):
    def apply(self, state, x, speakers):
        return x / 2


@pytest.mark.parametrize(
    "learner",
    [
        "svm",
        "rf",
        "nb",
        "ridge",
        "stack-svm",
        serjax.Ransac(serjax.SmoteMLP(SHORT), trials=1),
        serjax.Pipeline([serjax.CSHE()], serjax.Ensemble(SHORT, 2, fusion=serjax.fuse_log)),
        serjax.Pipeline([Halved()], Nearest()),
    ],
    ids=lambda learner: learner if isinstance(learner, str) else learner.describe(),
)
def test_a_loaded_model_gives_the_answers_that_evaluate_measured(learner, tmp_path):
    save_model(serjax.train(DATASET.take(~TESTED), learner=learner), tmp_path / "m")
    model = load_model(tmp_path / "m", classes=[Nearest, Halved])
    results = serjax.evaluate(DATASET, learner=learner, test_speakers="s06-s07")
    assert list(model.heads) == results.table["mode"].tolist()
    for mode, cell in zip(model.heads, results.cells.values()):
        found = model.predict(DATASET.take(TESTED), mode=mode)[list(model.classes)].to_numpy()
        assert (found.argmax(axis=1) == cell.predicted[0]).mean() >= 0.96
        np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)


def test_what_cannot_be_stored_or_was_not_given_is_named(tmp_path):
    save_model(serjax.train(DATASET, learner=Nearest()), tmp_path / "m")
    with pytest.raises(InputError, match=r"m: it holds your own Nearest.*classes=\[Nearest\]"):
        load_model(tmp_path / "m")
    with pytest.raises(InputError, match=r"without pickle.*LogisticRegression"):
        save_model(serjax.train(DATASET, learner=serjax.SklearnLearner(LogisticRegression())), tmp_path / "m")


def test_an_enrolled_clip_is_normalised_as_if_it_joined_its_speaker():
    model = serjax.train(DATASET, learner=serjax.Pipeline([serjax.ZScore(), serjax.CSHE()], Nearest()))
    together = model.predict(DATASET.take(np.arange(25)), mode="per-speaker")
    alone = model.predict(DATASET.take(np.arange(1)), enrolment=DATASET.take(np.arange(1, 25)))
    np.testing.assert_allclose(alone[list(model.classes)], together[list(model.classes)][:1], atol=1e-5)


def test_a_learner_that_needs_scaled_features_gets_them():
    raw = DATASET.x * np.logspace(-4, 4, 20, dtype="f") + 1000
    found, plain = (
        ua(serjax.evaluate(dataset, learner=serjax.MLP(SHORT, weighted=True), modes=["per-clip"]), mode="per-clip")
        for dataset in (serjax.Dataset(DATASET.corpus, raw, DATASET.columns, DATASET.audio, "table"), DATASET)
    )
    assert found == pytest.approx(plain, abs=4)


def test_a_target_of_ones_own():
    class IsAngry(serjax.Target):
        name = "anger"

        def labelled(self, corpus):
            return with_columns(DATASET, label=np.where(corpus.labels == "anger", "yes", "no")).corpus

    model = serjax.train(DATASET, target=IsAngry(), learner="nb")
    assert (model.about["target"], model.about["class_counts"]) == ("anger", {"no": 160, "yes": 40})
    assert serjax.evaluate(DATASET, target=IsAngry(), learner="nb").classes == ("no", "yes")


class Loudness(serjax.Extractor):
    name, columns, calls = "loudness", ("mean", "peak"), 0

    def __init__(self, power):
        self.power = power

    def embed(self, signals):
        Loudness.calls += len(signals)
        return np.array([(np.mean(abs(signal) ** self.power), signal.max()) for signal in signals])


def test_an_extractor_of_ones_own_is_cached_by_its_settings_and_serves_a_model(manifest, tmp_path, empty_cache):
    corpus, Loudness.calls = serjax.load_corpus(manifest), 0
    first, again, other = (serjax.extract(corpus, Loudness(power)) for power in (1, 1, 2))
    assert (Loudness.calls, (first.x == again.x).all(), (first.x == other.x).all()) == (2 * 72, True, False)
    save_model(model := serjax.train(first, learner="nb"), tmp_path / "m")
    assert load_model(tmp_path / "m").with_features(Loudness(1)).predict(manifest).equals(model.predict(manifest))
    with pytest.raises(InputError, match="not the feature set"):
        load_model(tmp_path / "m").with_features(Loudness(2)).predict(manifest)


def test_models_of_format_2_open_and_answer_as_they_did():
    x, speakers = np.sin(np.arange(48)).reshape(12, 4).astype("f"), np.zeros(12, int)
    for name, modes in json.loads((STORED / "model-2/answers.json").read_text()).items():
        model = load_model(STORED / f"model-2/{name}.safetensors")
        for mode, expected in modes.items():
            found = model.probabilities(model.heads[mode].equalised(x, speakers), mode)
            np.testing.assert_allclose(found[:2], expected, atol=1e-4)
