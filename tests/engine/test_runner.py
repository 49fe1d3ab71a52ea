import gc
from pathlib import Path
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import serjax
from serjax import Job, Task, run
from serjax.engine import program
from serjax.engine.checkpoint import Checkpoint
from tests.toys import blobs

TRACES = []


class Centroids(serjax.Learner):
    noise: float = 0.0

    def fit(self, key, data):
        TRACES.append(1)
        centres = data.mass.T @ data.x / data.mass.sum(axis=0)[:, None]
        return centres + self.noise * jax.random.normal(key, centres.shape), {"labels_seen": data.targets.sum()}

    def predict(self, state, x):
        return -((x[:, None] - state) ** 2).sum(axis=-1)


def folds(data, count=4):
    return [
        Task(data._replace(mask=data.speakers % count != k), np.flatnonzero(data.speakers % count == k))
        for k in range(count)
    ]


@pytest.mark.parametrize("devices", [1, 2, 3])
def test_folds_seeds_and_settings_share_one_program_and_equal_a_plain_loop(devices):
    tasks = folds(blobs()) + folds(blobs(seed=1))[:3]
    jobs = [
        Job(learner, task, seed) for learner in (Centroids(0.1), Centroids(0.5)) for task in tasks for seed in (0, 7)
    ]
    TRACES.clear()
    outcomes = run(jobs, devices=jax.devices()[:devices])
    assert len(TRACES) == 1
    for (learner, task, seed), outcome in zip(jobs, outcomes):
        expected = learner.predict(learner.fit(jax.random.key(seed), task.data)[0], task.data.x[task.test])
        np.testing.assert_allclose(outcome.scores, expected, rtol=1e-4)
        assert outcome.info["labels_seen"] == task.data.mask.sum()


def test_jobs_take_several_calls_where_one_would_pass_the_budget_and_one_too_large_is_refused():
    jobs, device = (
        [Job(Centroids(0.1), task) for seed in range(4) for task in folds(blobs(seed=seed))],
        jax.devices()[:1],
    )
    expected = run(jobs, devices=device)
    found = run(jobs, devices=device, memory=expected[0].memory // 2)
    assert max(outcome.memory for outcome in found) <= expected[0].memory // 2
    np.testing.assert_allclose(np.vstack([o.scores for o in found]), np.vstack([o.scores for o in expected]), rtol=1e-5)
    with pytest.raises(serjax.InputError, match="one fit of Centroids needs"):
        run(jobs, memory=1000)


def test_each_matrix_is_normalised_once_and_the_kept_state_gives_the_scores():
    class Counted(serjax.ZScore):
        def fit(self, data):
            TRACES.append("normalised")
            return super().fit(data)

    TRACES.clear()
    tasks = folds(blobs())
    jobs = [Job(serjax.Pipeline([Counted()], Centroids(noise)), task) for noise in (0.0, 0.1) for task in tasks]
    for job, outcome in zip(jobs, run(jobs)):
        np.testing.assert_allclose(
            outcome.learner.predict(outcome.state, job.task.data.x[job.task.test]), outcome.scores, rtol=1e-5
        )
    assert TRACES.count("normalised") == len(tasks)


def test_test_rows_are_indices_in_range_or_a_mask():
    assert Task(blobs(), np.arange(140) % 70 == 3).test.tolist() == [3, 73]
    for wrong in ([140], [-1], [0.5], [True, False], [[1]]):
        with pytest.raises(serjax.InputError, match="mask of its 140 clips"):
            Task(blobs(), np.array(wrong))


def test_one_job_splits_its_members_among_the_devices():
    jobs = [Job(serjax.Ensemble(serjax.Training(min_steps=20, epochs=1)), folds(blobs())[0])]
    np.testing.assert_allclose(run(jobs)[0].scores, run(jobs, devices=jax.devices()[:1])[0].scores, atol=1e-5)


def test_a_class_without_training_clips_keeps_its_column_and_never_wins():
    data = blobs()
    (outcome,) = run([Job(Centroids(), Task(data._replace(mask=data.labels != 1), np.arange(140)))])
    assert set(outcome.scores.argmax(axis=1)) == {0, 2}


def test_a_learner_without_randomness_is_fitted_once_for_all_seeds():
    class OnHost(Centroids):
        traceable: ClassVar[bool] = False
        random: ClassVar[bool] = False

    TRACES.clear()
    learner, task = OnHost(), folds(blobs())[0]
    assert len(run([Job(learner, task, seed) for seed in range(3)])) == 3
    assert len(TRACES) == 1


def test_scores_that_are_not_numbers_stop_the_run():
    with pytest.raises(FloatingPointError):
        run([Job(Centroids(jnp.nan), folds(blobs())[0])])


def test_only_unfinished_or_damaged_parts_are_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr("serjax.engine.matrices._MOST_BYTES_A_TURN", 1)
    jobs, checkpoint = [Job(Centroids(0.1), folds(blobs(seed=seed))[0]) for seed in range(3)], Checkpoint(tmp_path, "a")
    expected = run(jobs, checkpoint=checkpoint)
    lost, damaged, _ = tmp_path.iterdir()
    lost.unlink()
    damaged.write_bytes(damaged.read_bytes()[:200])
    assert len(checkpoint.load()) == 1
    assert not Checkpoint(tmp_path, "b").load()
    np.testing.assert_array_equal([o.scores for o in run(jobs, checkpoint=checkpoint)], [o.scores for o in expected])
    assert len(list(tmp_path.iterdir())) == 4


class Shifted(serjax.Learner):
    by: int = serjax.static(0)

    def fit(self, key, data):
        return data.mass.T @ data.x, {}

    def predict(self, state, x):
        return x @ state.T + self.by


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="counts Linux's memory mappings")
def test_a_long_study_does_not_keep_every_program(monkeypatch):
    def mappings_after(shifts):
        serjax.run([serjax.Job(Shifted(by), serjax.Task(blobs(), np.arange(4))) for by in shifts])
        gc.collect()
        return len(Path("/proc/self/maps").read_text().splitlines())

    monkeypatch.setattr(program, "_MOST_PROGRAMS_KEPT", 10**6)
    before, all_kept = mappings_after(range(4)), mappings_after(range(4, 12))
    monkeypatch.setattr(program, "_MOST_PROGRAMS_KEPT", 4)
    assert before < all_kept and mappings_after(range(12, 28)) < all_kept
