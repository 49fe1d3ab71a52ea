"""Normalising the jobs' features on the host: each distinct matrix once, and only a few at a time."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from serjax.engine.jobs import Job, Task
from serjax.learners.pipeline import Pipeline

# More at once would save nothing: programs are compiled once for all turns.
_MOST_BYTES_A_TURN = 2**29


class Prepared(NamedTuple):
    """A job whose learner is planned and whose features are normalised, with the normalisers' states if kept."""

    job: Job
    states: tuple[PyTree, ...]


def signature(settings: PyTree) -> Hashable:
    """Equal for learners or normalisers with equal settings."""
    leaves, structure = jax.tree.flatten(settings)
    return structure, *((array.shape, array.dtype, array.tobytes()) for array in map(np.asarray, leaves))


def turns(jobs: dict[int, Job], memory: int) -> list[list[dict[int, Job]]]:
    """The jobs by the matrix that they need, in turns of about equal size that leave most of the memory for fitting."""
    by_matrix: dict[Hashable, dict[int, Job]] = defaultdict(dict)
    for number, job in jobs.items():
        steps, data = Pipeline((), job.learner).normalizers, job.task.data
        training = id(job.task) if any(step.learns for step in steps) else None
        groups = (id(data.speakers), id(data.corpora), id(data.copies)) if steps else None
        by_matrix[signature(steps), id(data.x), groups, training][number] = job
    groups_of_jobs = list(by_matrix.values())
    largest = max((job.task.data.x.nbytes for job in jobs.values()), default=1)
    most = max(1, min(_MOST_BYTES_A_TURN, memory // 4) // max(largest, 1))
    count = -(-len(groups_of_jobs) // most)
    size = -(-len(groups_of_jobs) // max(count, 1))
    return [groups_of_jobs[turn * size : (turn + 1) * size] for turn in range(count)]


def prepare(jobs: dict[int, Job], keep_states: bool) -> Iterator[tuple[int, Prepared]]:
    """Jobs that share one matrix."""
    first = next(iter(jobs.values()))
    states, normalized = Pipeline((), first.learner).normalize(first.task.blinded)
    x = np.asarray(normalized.x)
    tasks: dict[int, Task] = {}
    plans = {}
    for number, (learner, task, seed) in jobs.items():
        if id(task) not in tasks:
            tasks[id(task)] = Task(task.data._replace(x=x), task.test)
        task, learner = tasks[id(task)], Pipeline((), learner).learner
        question = signature(learner), id(task) if learner.plan_reads_labels else task.blinded.mask.tobytes()
        if question not in plans:
            plans[question] = learner.plan(task.blinded)
        yield number, Prepared(Job(plans[question], task, seed), states if keep_states else ())
