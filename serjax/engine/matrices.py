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
    """The jobs by the matrix that they need, in turns that leave most of the memory for fitting."""
    by_matrix: dict[Hashable, dict[int, Job]] = defaultdict(dict)
    for number, job in jobs.items():
        steps, data = Pipeline((), job.learner).normalizers, job.task.data
        training = id(job.task) if any(step.learns for step in steps) else None
        groups = (id(data.speakers), id(data.corpora), id(data.copies)) if steps else None
        by_matrix[signature(steps), id(data.x), groups, training][number] = job
    by_source, budget = defaultdict(list), min(_MOST_BYTES_A_TURN, memory // 4)
    for sharing in by_matrix.values():
        by_source[id(next(iter(sharing.values())).task.data.x)].append(sharing)
    found: list[list[dict[int, Job]]] = []
    used = 0
    # Matrices of one source share programs, so they stay together or are divided evenly.
    for matrices in by_source.values():
        each = max(next(iter(matrices[0].values())).task.data.x.nbytes, 1)
        size = -(-len(matrices) // -(-len(matrices) // max(budget // each, 1)))
        for turn in (matrices[first : first + size] for first in range(0, len(matrices), size)):
            if not found or used + each * len(turn) > budget:
                found, used = [*found, []], 0
            found[-1] += turn
            used += each * len(turn)
    return found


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
