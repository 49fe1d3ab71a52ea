"""The one runner. It plans jobs, groups those that can share a program, and runs each group on all devices."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np

from serjax.hosts import host_share, wait_for_hosts
from serjax.learners.checkpoint import Checkpoint
from serjax.learners.jobs import Job, Outcome
from serjax.learners.program import compile_jobs
from serjax.progress import progress
from serjax.runtime import usable_cores

# Feature matrices beyond this many bytes wait for a later call of the same program.
_BYTES_A_CALL = 2**30


def run(
    jobs: Sequence[Job], *, devices: Sequence[Any] | None = None, checkpoint: Checkpoint | None = None
) -> list[Outcome]:
    """Fits and scores each job.

    Jobs that differ only in seed, fold or numeric settings become a leading axis of one compiled program. A job that
    is asked for twice, or for several seeds of a learner that uses none, is fitted once.

    >>> from serjax import LinearSVM, Task, make_data
    >>> data = make_data(np.array([[0.0], [4], [1], [3]]), [0, 1, 0, 0], classes=2, mask=[1, 1, 0, 0])
    >>> run([Job(LinearSVM(), Task(data, test=np.array([2, 3])))])[0].scores.argmax(axis=1)
    array([0, 1])
    """
    firsts: dict[Hashable, int] = {}
    same_as = [
        firsts.setdefault((id(job.learner), id(job.task), job.seed if job.learner.random else 0), at)
        for at, job in enumerate(jobs)
    ]
    done = checkpoint.load() if checkpoint else {}
    if checkpoint and host_share()[1] > 1:
        wait_for_hosts("resume")
    planned = _planned({at: jobs[at] for at in firsts.values() if at not in done})
    batches = _batches(planned)

    def prepare(batch: list[int]) -> Callable[[], list[tuple[Any, Any]]]:
        chosen = [planned[at] for at in batch]
        return (
            compile_jobs(chosen, devices or jax.devices()) if chosen[0].learner.traceable else partial(_on_host, chosen)
        )

    # Later programs compile while earlier ones run.
    compiler = ThreadPoolExecutor(3)
    try:
        with progress("fitting", len(planned)) as advance:
            for batch, execute in zip(batches, compiler.map(prepare, batches)):
                finished = {at: _outcome(jobs[at], *result) for at, result in zip(batch, execute())}
                if checkpoint:
                    checkpoint.save(finished)
                done |= finished
                advance(len(batch))
    finally:
        compiler.shutdown(cancel_futures=True)
    return [done[at] for at in same_as]


def _planned(jobs: dict[int, Job]) -> dict[int, Job]:
    def question(job: Job) -> Hashable:
        data = job.task.blinded
        return id(job.learner), id(job.task) if job.learner.plan_reads_labels else (id(data.x), data.mask.tobytes())

    distinct = {question(job): job for job in jobs.values()}
    plans = {asked: job.learner.plan(job.task.blinded) for asked, job in distinct.items()}
    return {at: job._replace(learner=plans[question(job)]) for at, job in jobs.items()}


def _batches(jobs: dict[int, Job]) -> list[list[int]]:
    shapes: dict[Any, dict[int, list[int]]] = {}
    for at, (learner, task, _) in jobs.items():
        leaves, structure = jax.tree.flatten(learner)
        form = (structure, *map(np.shape, leaves)) if learner.traceable else type(learner)
        shape = (form, task.data.x.shape, len(task.present), task.data.corpora is None)
        shapes.setdefault(shape, {}).setdefault(id(task.data.x), []).append(at)
    batches = []
    for by_matrix in shapes.values():
        groups = list(by_matrix.values())
        most = max(1, _BYTES_A_CALL // max(jobs[groups[0][0]].task.data.x.nbytes, 1))
        size = -(-len(groups) // -(-len(groups) // most))
        batches += [sorted(at for group in groups[i : i + size] for at in group) for i in range(0, len(groups), size)]
    return batches


def _on_host(jobs: Sequence[Job]) -> list[tuple[Any, Any]]:
    def one(job: Job) -> tuple[Any, Any]:
        data = job.task.blinded
        state, info = job.learner.fit(jax.random.key(job.seed), data._replace(x=np.asarray(data.x)))
        rows = np.array_split(job.task.test, max(1, len(job.task.test) * data.x.shape[1] // 2**21))
        parts = [job.learner.predict(state, np.asarray(data.x)[block]) for block in rows]
        return jax.tree.map(lambda *blocks: np.concatenate(blocks), *parts), info

    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(one, jobs))


def _outcome(job: Job, scores: Any, info: Any) -> Outcome:
    def with_every_class(found: np.ndarray) -> np.ndarray:
        if np.isnan(found).any():
            raise FloatingPointError(f"{type(job.learner).__name__} gave scores that are not numbers")
        if len(job.task.present) == job.task.data.classes:
            return found
        lowest = -np.inf if job.learner.log_probabilities else found.min(axis=-1, keepdims=True) - 1
        whole = np.full((*found.shape[:-1], job.task.data.classes), lowest, found.dtype)
        whole[..., job.task.present] = found
        return whole

    named = {
        jax.tree_util.keystr(path, simple=True, separator="/"): np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(info)
    }
    return Outcome(jax.tree.map(with_every_class, scores), named)
