"""A program that is found again without tracing must be the one that tracing would give."""

import os
from functools import partial

import jax
import numpy as np

import serjax
from serjax.core.arrays import matmul
from serjax.programs import kept
from tests.toys import python

DEVICES = jax.devices()[:1]
FIT = """
import sys, numpy as np, serjax
serjax.configure()
from serjax.learners import linear
if sys.argv[1:]:
    linear.fit_svm = None  # Tracing would fail.
data = serjax.make_data(np.array([[0.0], [4], [3]]), [0, 1, 0], classes=2, mask=[1, 1, 0])
(fit,) = serjax.run([serjax.Job(serjax.LinearSVM(), serjax.Task(data, np.array([2])))])
print(f"{fit.state.weights.item():.2f}")
"""


def builds(identity, x):
    """Whether the program had to be built."""
    built = []
    program = kept(identity, [x], DEVICES, lambda: built.append(x) or jax.jit(lambda x: 3 * x).lower(x).compile())
    np.testing.assert_array_equal(program(x), 3 * x)
    return bool(built)


def test_a_program_is_built_again_for_other_settings_shapes_types_or_precision():
    x = np.ones(3, "f")
    assert [builds(serjax.LinearSVM(), x) for _ in range(2)] == [True, False]
    assert builds(serjax.LinearSVM(unit_range=True), x) and builds(serjax.LinearSVM(), x[:2])
    assert builds(serjax.LinearSVM(), x.astype("i"))
    with jax.default_matmul_precision("bfloat16"):
        assert builds(serjax.LinearSVM(), x)
    # JAX's own cache holds this one by now.
    assert [builds("the same code", x) for _ in range(2)] == [True, False]


def test_a_users_code_is_always_traced_as_it_may_have_changed():
    for own in (builds, lambda x: x, partial(matmul, builds), serjax.Ensemble(fusion=builds)):
        assert builds(own, np.ones(3, "f")) and builds(own, np.ones(3, "f"))


def test_a_second_process_runs_without_tracing_and_a_damaged_program_heals(empty_cache):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    assert python("-c", FIT, env=environment).stdout == "0.50\n"
    (program,) = empty_cache.glob("programs/serjax-*")
    os.truncate(program, 100)
    assert [python("-c", FIT, *more, env=environment).stdout for more in ([], ["untraced"])] == ["0.50\n"] * 2
