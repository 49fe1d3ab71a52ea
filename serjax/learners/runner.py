"""The one runner. It plans jobs, groups those that can share a program, and runs each group on all devices."""

from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from serjax.errors import DivergedError
from serjax.learners.checkpoint import Checkpoint
from serjax.learners.jobs import Job, Outcome
from serjax.learners.program import compile_jobs
from serjax.progress import progress
from serjax.runtime import usable_cores

# Feature matrices beyond this many bytes wait for a later call of the same program.
_BYTES_A_CALL = 2**30


def run(
    jobs: Sequence[Job],
    *,
    devices: Sequence[Any] | None = None,
    checkpoint: Checkpoint | None = None,
    strict: bool = True,
) -> list[Outcome]:
    """Fits and scores each job.

    Jobs that differ only in seed, fold or numeric settings become a leading axis of one compiled program. A job that
    is asked for twice, or for several seeds of a learner that uses none, is fitted once. A fit that diverges
    is an error, and without `strict` has scores of NaN.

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
    todo = {at: jobs[at] for at in firsts.values() if at not in done}

    def finish(results: Iterable[tuple[int, tuple[Any, Any]]]) -> None:
        finished = {at: _outcome(jobs[at], *result, strict) for at, result in results}
        if checkpoint and finished:
            checkpoint.save(finished)
        done.update(finished)
        advance(len(finished))

    # Host jobs and the compiling of later programs use whatever time the running program leaves idle.
    host, compiler = ThreadPoolExecutor(usable_cores()), ThreadPoolExecutor(3)
    try:
        with progress("fitting", len(todo)) as advance:
            on_host = {at: host.submit(_on_host, job) for at, job in todo.items() if not job.learner.traceable}
            planned = _planned({at: job for at, job in todo.items() if job.learner.traceable})
            batches = _batches(planned)
            programs = [
                compiler.submit(compile_jobs, [planned[at] for at in batch], devices or jax.devices())
                for batch in batches
            ]
            for batch, program in zip(batches, programs):
                finish(zip(batch, program.result()()))
            for at, fitting in on_host.items():
                finish([(at, fitting.result())])
    finally:
        for pool in (host, compiler):
            pool.shutdown(cancel_futures=True)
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
        shape = (structure, *map(np.shape, leaves), task.data.x.shape, len(task.present), task.data.corpora is None)
        shapes.setdefault(shape, {}).setdefault(id(task.data.x), []).append(at)
    batches = []
    for by_matrix in shapes.values():
        groups = list(by_matrix.values())
        most = max(1, _BYTES_A_CALL // max(jobs[groups[0][0]].task.data.x.nbytes, 1))
        size = -(-len(groups) // -(-len(groups) // most))
        batches += [sorted(at for group in groups[i : i + size] for at in group) for i in range(0, len(groups), size)]
    return batches


def _on_host(job: Job) -> tuple[Any, Any]:
    data, test = job.task.blinded._replace(x=np.asarray(job.task.data.x)), job.task.test
    learner = job.learner.plan(data)
    state, info = learner.fit(jax.random.key(job.seed), data)
    # Long runs of neighbouring rows, such as whole corpora, are read in place.
    runs = np.split(test, np.flatnonzero(np.diff(test) != 1) + 1)
    blocks = [data.x[rows[0] : rows[-1] + 1] for rows in runs] if 100 * len(runs) < len(test) else [data.x[test]]
    parts = [learner.predict(state, block) for block in blocks]
    return jax.tree.map(lambda *scores: np.concatenate(scores), *parts), info


def _outcome(job: Job, scores: Any, info: Any, strict: bool) -> Outcome:
    def with_every_class(found: np.ndarray) -> np.ndarray:
        if strict and not np.isfinite(found.max(axis=-1)).all():
            raise DivergedError(
                "a fit diverged: its scores are not numbers, or are worse than guessing on its own training clips. "
                "Lower the learning rate, or check the scale of the features"
            )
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
