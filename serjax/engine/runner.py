"""The one way to fit. Jobs are planned, grouped by the program that they can share, and run on all devices."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import jax
import numpy as np

from serjax.engine.checkpoint import Checkpoint
from serjax.engine.hardware import Hardware
from serjax.engine.jobs import Job, Outcome
from serjax.engine.matrices import Prepared, prepare, signature, turns
from serjax.engine.program import Fit, compile_jobs, fit_on_host
from serjax.errors import DivergedError
from serjax.learners.pipeline import Pipeline, PipelineState
from serjax.progress import progress
from serjax.runtime import usable_cores

_PROGRAMS_AHEAD = 6


def run(
    jobs: Sequence[Job],
    *,
    devices: Sequence[Any] | None = None,
    memory: int | None = None,
    vectorize: bool | None = None,
    keep_states: bool = True,
    strict: bool = True,
    checkpoint: Checkpoint | None = None,
) -> list[Outcome]:
    """Fits and scores each job.

    Jobs that differ only in seed, fold or numeric settings become a leading axis of one compiled program. A job that
    is asked for twice, or for several seeds of a learner that uses none, is fitted once.

    Args:
        jobs: What to fit.
        devices: By default, all.
        memory: The bytes that a compiled program may need, by its own account. By default, 80% of an accelerator's
            memory or of the main memory.
        vectorize: Whether to `vmap` as many jobs as fit in that. By default on an accelerator, and not on a CPU.
        keep_states: Whether to return each planned learner and its fitted state.
        strict: Whether a fit that diverges is an error. If not, its scores are NaN.
        checkpoint: Where finished jobs are kept and found again, without their states.

    >>> from serjax import LinearSVM, Task, make_data
    >>> data = make_data(np.array([[0.0], [4], [1], [3]]), [0, 1, 0, 0], classes=2, mask=[1, 1, 0, 0])
    >>> (outcome,) = run([Job(LinearSVM(), Task(data, test=np.array([2, 3])))])
    >>> outcome.scores.argmax(axis=1), outcome.learner.predict(outcome.state, np.array([[9.0]])).argmax()
    (array([0, 1]), Array(1, dtype=int32))
    """
    hardware, done = Hardware.of(devices, memory, vectorize), checkpoint.load() if checkpoint else {}
    todo = {at: job for at, job in enumerate(jobs) if at not in done}
    with progress("fitting", len(todo)) as advance:
        for turn in turns(todo, hardware.memory):
            prepared = dict(item for sharing in turn for item in prepare(sharing, keep_states))
            twins: dict[Hashable, list[int]] = defaultdict(list)
            for at, ((learner, task, seed), _) in prepared.items():
                twins[signature(learner), id(task), seed * learner.random].append(at)
            same_as = {numbers[0]: numbers for numbers in twins.values()}
            for fits, needed in _fit_all({at: prepared[at].job for at in same_as}, hardware, keep_states):
                fits = {twin: fit for at, fit in fits.items() for twin in same_as[at]}
                finished = {at: _outcome(jobs[at], fit, strict)._replace(memory=needed) for at, fit in fits.items()}
                if checkpoint:
                    checkpoint.save(finished)
                for at in finished if keep_states else ():
                    finished[at] = _with_state(finished[at], jobs[at], prepared[at], fits[at])
                done |= finished
                advance(len(finished))
            del prepared
    return [done[at] for at in range(len(jobs))]


def _fit_all(jobs: dict[int, Job], hardware: Hardware, keep_states: bool) -> Iterator[tuple[dict[int, Fit], int]]:
    """Fits as they finish. Host jobs and the compiling of later programs use what the running one leaves idle."""
    host, compiler = ThreadPoolExecutor(usable_cores()), ThreadPoolExecutor(3)
    try:
        on_host = {at: host.submit(fit_on_host, job) for at, job in jobs.items() if not job.learner.traceable}
        groups = _by_shape((at, job) for at, job in sorted(jobs.items()) if job.learner.traceable)
        started = (compiler.submit(compile_jobs, group, hardware, keep_states) for group in groups)
        compiling = deque(islice(started, _PROGRAMS_AHEAD))
        while compiling:
            compiling.extend(islice(started, 1))
            for program in compiling.popleft().result():
                yield dict(zip(program.numbers, program.execute())), program.memory
        for at, fitting in on_host.items():
            yield {at: fitting.result()}, 0
    finally:
        for pool in (host, compiler):
            pool.shutdown(cancel_futures=True)


def _by_shape(jobs: Iterable[tuple[int, Job]]) -> list[dict[int, Job]]:
    groups: dict[Hashable, dict[int, Job]] = defaultdict(dict)
    for at, job in jobs:
        (leaves, structure), data = jax.tree.flatten(job.learner), job.task.blinded
        groups[structure, *map(np.shape, leaves), data.x.shape, data.classes, jax.tree.structure(data)][at] = job
    return list(groups.values())


def _outcome(job: Job, fit: Fit, strict: bool) -> Outcome:
    def with_every_class(found: np.ndarray) -> np.ndarray:
        if strict and not np.isfinite(found.max(axis=-1)).all():
            raise DivergedError(
                f"a fit of {job.learner.describe()} diverged: its scores are not numbers, or are worse than guessing "
                "on its own training clips. Lower the learning rate, or check the scale of the features"
            )
        return job.task.with_every_class(found, job.learner.log_probabilities)

    named = {
        jax.tree_util.keystr(path, simple=True, separator="/"): np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(fit.info)
    }
    return Outcome(jax.tree.map(with_every_class, fit.scores), named)


def _with_state(outcome: Outcome, asked: Job, prepared: Prepared, fit: Fit) -> Outcome:
    if not isinstance(asked.learner, Pipeline):
        return outcome._replace(learner=prepared.job.learner, state=fit.state)
    learner = asked.learner.replace(learner=prepared.job.learner)
    return outcome._replace(learner=learner, state=PipelineState(prepared.states, fit.state))
