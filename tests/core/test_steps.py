"""On an accelerator every step of a loop whose length depends on the data waits for the host, so they must be few."""

import re

import jax
import numpy as np
import pytest

import serjax
from experiments.benchmarks.measure import fau_aibo_like
from tests.toys import blobs

MOST_STEPS = 500


@pytest.fixture(scope="module")
def crema_d_sized():
    problem = fau_aibo_like(7442, 91)
    data = serjax.make_data(problem["x"], problem["labels"], 5, speakers=problem["speakers"])
    return data._replace(x=serjax.fit_zscore(data.x)(data.x))


@pytest.mark.parametrize("learner", [serjax.LinearSVM(), serjax.KernelRidge(rank=256)], ids=["svm", "recognizer"])
def test_solvers_report_few_steps_at_crema_ds_size(crema_d_sized, learner):
    _, info = jax.jit(learner.plan(crema_d_sized).fit)(jax.random.key(0), crema_d_sized)
    assert info.converged.all() and 0 < info.iterations.max() <= MOST_STEPS


def test_the_wide_svm_takes_few_steps_too():
    data = blobs((1500, 1500), 1200, spread=0.05)
    _, info = jax.jit(serjax.LinearSVM(0.05, unit_range=True).plan(data).fit)(None, data)
    assert info.converged.all() and 0 < info.iterations.max() <= MOST_STEPS


@pytest.mark.parametrize("learner", [serjax.LinearSVM(pair_clips=2560), serjax.NaiveBayes()], ids=["svm", "nb"])
def test_an_accelerators_program_has_no_branch_and_no_loop_over_features(learner):
    data = blobs((4,) * 6, 6552)
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((7442, *leaf.shape[1:]), np.dtype(leaf.dtype)), data)
    program = jax.jit(lambda data: learner.predict(learner.fit(None, data)[0], data.x[:100]))
    text = program.trace(shapes).lower(lowering_platforms=("cuda",)).as_text()
    # A choice by platform is left as a case with one branch.
    assert not re.search(r"(?m)^ *\}, \{", text) and text.count("stablehlo.while") <= 5
    assert "tensor<1x6x1xf32>" not in text, "one feature is cut from the means"
