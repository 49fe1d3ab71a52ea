"""Every built-in learner keeps the contract, lowers for a GPU, and gives one result under every plan."""

import re
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import serjax
from serjax import MLP, Ensemble, Job, LinearSVM, Pipeline, Stacked, Task, check_learner, run
from tests.toys import blobs

SHORT = serjax.Training(hidden=8, epochs=1, min_steps=100, learning_rate=0.02)
LEARNERS = {
    "mlp": MLP(SHORT, weighted=True, subsampled=True),
    "smote": serjax.SmoteMLP(SHORT),
    "ensemble": serjax.Standardized(Ensemble(SHORT, 3, "k-means-b")),
    "stacked": Stacked(LinearSVM(), Ensemble(SHORT, 3), folds=2),
    "svm": LinearSVM(0.5, unit_range=True, upsample=True),
    "nb": serjax.NaiveBayes(),
    "ridge": serjax.KernelRidge(),
    "ridge-regressor": serjax.RidgeRegressor(),
    "levels": Ensemble(SHORT, 2).as_regressor(),
    "ransac": serjax.Ransac(LinearSVM()),
    "pipeline": Pipeline([serjax.CSHE(), serjax.ZScore()], LinearSVM()),
    "forest": serjax.RandomForest(),
    "ransac-forest": serjax.Ransac(serjax.RandomForest()),
    "sklearn": serjax.SklearnLearner(LogisticRegression()),
}
SLOW = ("levels", "stacked", "ensemble", "smote", "ridge-regressor")
TRACEABLE = [name for name, learner in LEARNERS.items() if learner.traceable]


@pytest.mark.parametrize("name", LEARNERS)
def test_learner(name):
    assert check_learner(LEARNERS[name]) is None


class Careless(serjax.Learner):
    fault: str = serjax.static("")
    random: ClassVar[bool] = False

    def fit(self, key, data):
        x = data.x if self.fault == "masked rows" else jnp.where(data.mask[:, None], data.x, 0)
        noise = jax.random.normal(key) / 100 if self.fault == "ignores its key" else 0
        counts = data.mass.sum(axis=0)[:, None]
        return jnp.where(counts > 0, data.mass.T @ x / counts, 99) + noise, {}

    def predict(self, state, x):
        x = x - x.mean() / 9 if self.fault == "depend on the other clips" else x
        return -((x[:, None] - state) ** 2).sum(axis=-1)


@pytest.mark.parametrize("fault", ["masked rows", "ignores its key", "depend on the other clips"])
def test_the_check_names_the_rule_that_is_broken(fault):
    with pytest.raises(AssertionError, match=f"Careless breaks the rule.*{fault}"):
        check_learner(Careless(fault))


@pytest.mark.parametrize("name", TRACEABLE)
def test_lowers_for_cuda_with_no_host_callback(name):
    data = blobs()
    learner = Pipeline((), LEARNERS[name]).plan(data)
    program = jax.jit(lambda data: learner.predict(learner.fit(jax.random.key(0), data)[0], data.x, data.speakers))
    text = jax.export.export(program, platforms=["cuda"])(data).mlir_module()
    assert "stablehlo" in text and not re.search(r"custom_call @\w*callback", text)


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in TRACEABLE])
def test_the_accelerators_plan_within_a_small_budget_gives_the_cpus_scores(name):
    data, device = blobs(), jax.devices()[:1]
    jobs = [Job(LEARNERS[name], Task(data._replace(mask=data.speakers != k), data.speakers == k)) for k in range(6)]
    expected = run(jobs, devices=device, keep_states=False)
    budget = 3 * expected[0].memory
    found = run(jobs, devices=device, keep_states=False, vectorize=True, memory=budget)
    assert expected[0].memory < max(outcome.memory for outcome in found) <= budget
    for ours, plain in zip(found, expected):
        np.testing.assert_allclose(ours.scores, plain.scores, atol=0.02, rtol=0.01)


class Wide(Careless):
    width: int = serjax.static(0)

    def plan(self, data):
        return self.replace(width=data.x.shape[1])


def test_a_wrapper_plans_its_learner_on_the_features_it_will_see_and_shows_its_name():
    assert serjax.Standardized(Wide()).plan(blobs()).learner.width == 20
    assert Stacked(Wide(), Ensemble(members=4)).plan(blobs()).learner.width == 4 * 3
    assert serjax.Ransac(serjax.Standardized(Wide())).describe() == "Ransac(Standardized(Wide))"


def test_kernel_ridge_deals_its_parts_by_the_seed():
    task = Task(blobs((700, 500, 300)), np.arange(50))
    first, again, other = (
        run([Job(serjax.KernelRidge(most_exact=1024, calibrated=False), task, seed)])[0].scores for seed in (0, 0, 1)
    )
    assert (first == again).all() and (first != other).any()
