"""Jobs of one shape as compiled programs that fit the budget, each split among the devices."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import ArrayLike, PyTree

from serjax.core.arrays import set_rows, take
from serjax.core.blocks import fold_blocks
from serjax.core.data import Data
from serjax.core.parallel import AXIS, aligned_stack, device_mesh, map_leading
from serjax.core.resampling.subsets import FEWEST_MEMBERS
from serjax.engine.hardware import Hardware
from serjax.engine.jobs import Job
from serjax.errors import InputError
from serjax.hosts import host_share
from serjax.learners.contract import Learner
from serjax.programs import kept

# Clips predicted at once. The first is no power of two, whose multiples would collide in the cache when transposed.
_CLIPS_A_BLOCK, _CLIPS_A_BLOCK_ON_ACCELERATOR = 240, 2048
# With fewer values than this in a matrix, a CPU spends much of its time compiling. Optimising less compiles a quarter
# faster, and networks train as fast, but naive Bayes runs at half the speed.
_VALUES_WORTH_OPTIMISING = 2**24
_QUICK_TO_COMPILE: dict[str, Any] = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}
# Tracing holds the interpreter. Taking turns lets the first program start while the others are still traced.
_TRACING = threading.Lock()
# A program takes up to a thousand of the 65,530 memory mappings that Linux allows, past which compiling crashes.
_MOST_PROGRAMS_KEPT, _PROGRAMS = 32, itertools.count(1)


class Fit(NamedTuple):
    """A job's raw results. `state` is None unless it is kept."""

    scores: PyTree
    info: PyTree
    state: PyTree


class Program(NamedTuple):
    """`execute` runs the jobs with these `numbers`, in `memory` bytes."""

    numbers: list[int]
    execute: Callable[[], list[Fit]]
    memory: int


class _Item(NamedTuple):
    """One job as arrays. `view` picks its feature matrix, and the first `tested` of `test` are real."""

    learner: Learner
    seed: ArrayLike
    view: ArrayLike
    data: Data
    test: Any
    tested: Any


@partial(jax.jit, static_argnames=("chunk", "split_jobs", "keep_states", "block"))
def _fit_and_predict(
    views: jax.Array, items: _Item, chunk: int, split_jobs: bool, keep_states: bool, block: int
) -> Fit:
    def one(views: jax.Array, item: _Item) -> Fit:
        x = views[0] if len(views) == 1 else views[item.view]
        state, info = item.learner.fit(jax.random.key(item.seed), item.data._replace(x=x))
        predict = jax.jit(lambda state, rows: item.learner.predict(state, take(x, rows)))

        def write(scores: PyTree, positions: jax.Array, real: jax.Array) -> PyTree:
            found = predict(state, take(item.test, positions))
            return jax.tree.map(lambda whole, part: set_rows(whole, positions, real, part), scores, found)

        shapes = predict.eval_shape(state, take(item.test, jnp.arange(block)))
        empty = jax.tree.map(lambda shape: jnp.zeros((len(item.test), *shape.shape[1:]), shape.dtype), shapes)
        scores = fold_blocks(write, empty, jnp.arange(len(item.test)), item.tested, block)
        return Fit(scores, info, state if keep_states else None)

    return map_leading(one, views, items, chunk) if split_jobs else jax.lax.map(partial(one, views), items)


def compile_jobs(jobs: dict[int, Job], hardware: Hardware, keep_states: bool) -> list[Program]:
    """Planned jobs of one shape. As many are vmapped as the budget allows, and it may take several calls."""
    program = _compile(jobs, hardware, keep_states, chunk=1)
    if program.memory <= hardware.memory:
        chunk = min(hardware.memory // program.memory, -(-len(jobs) // len(hardware.devices)))
        while hardware.vectorize and chunk > 1:
            wider = _compile(jobs, hardware, keep_states, chunk)
            if wider.memory <= hardware.memory:
                return [wider]
            chunk = min(chunk - 1, chunk * hardware.memory // wider.memory)
        return [program]
    if len(jobs) == 1:
        raise InputError(
            f"one fit of {next(iter(jobs.values())).learner.describe()} needs {program.memory / 2**20:,.0f} MiB, but "
            f"there are {hardware.memory / 2**20:,.0f}. Use fewer clips, features or members"
        )
    ordered = list(jobs.items())
    halves = ordered[: len(jobs) // 2], ordered[len(jobs) // 2 :]
    return [program for half in halves for program in compile_jobs(dict(half), hardware, keep_states)]


def _compile(numbered: dict[int, Job], hardware: Hardware, keep_states: bool, chunk: int) -> Program:
    jobs, devices = list(numbered.values()), hardware.devices
    # With too few jobs to occupy the devices, an ensemble's members are split among them instead.
    split_jobs = len(jobs) >= min(len(devices), FEWEST_MEMBERS) or not jobs[0].learner.has_members
    devices = devices[: len(jobs)] if split_jobs and host_share()[1] == 1 else devices
    mesh = device_mesh(devices)
    order = _dealt(jobs, len(devices)).tolist() if split_jobs else range(len(jobs))
    matrices = {id(job.task.data.x): job.task.data.x for job in jobs}
    view_of = {identity: view for view, identity in enumerate(matrices)}
    capacity = max(1, *(len(job.task.test) for job in jobs))

    def as_item(job: Job) -> _Item:
        data, test = job.task.blinded, job.task.test
        padded = np.pad(test, (0, capacity - len(test)))
        return _Item(job.learner, np.uint32(job.seed), view_of[id(data.x)], data._replace(x=None), padded, len(test))

    def stacked() -> _Item:
        return jax.tree.map(lambda *leaves: np.stack(leaves), *(as_item(jobs[at]) for at in order))

    everywhere = NamedSharding(mesh, PartitionSpec())
    by_job = NamedSharding(mesh, PartitionSpec(AXIS)) if split_jobs else everywhere
    views = jax.ShapeDtypeStruct((len(matrices), *jobs[0].task.data.x.shape), np.float32, sharding=everywhere)
    items = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype), sharding=by_job),
        stacked(),
    )
    is_small = devices[0].platform == "cpu" and jobs[0].task.data.x.size < _VALUES_WORTH_OPTIMISING
    options = _QUICK_TO_COMPILE if is_small else None
    block = _CLIPS_A_BLOCK if devices[0].platform == "cpu" else _CLIPS_A_BLOCK_ON_ACCELERATOR
    settings = chunk, split_jobs, keep_states, min(block, capacity)

    def build() -> jax.stages.Compiled:
        with _TRACING, jax.set_mesh(mesh):
            if next(_PROGRAMS) % _MOST_PROGRAMS_KEPT == 0:
                _fit_and_predict.clear_cache()  # type: ignore[attr-defined]
            lowered = _fit_and_predict.lower(views, items, *settings)
        return lowered.compile(options)

    compiled = kept(("fit", settings, options), (views, items), devices, build)

    def execute() -> list[Fit]:
        placed = jax.tree.map(lambda leaf: _place(leaf, by_job), stacked())
        results = _fetch(compiled(_place(aligned_stack(list(matrices.values())), everywhere), placed))
        positions = {job: position for position, job in enumerate(order)}
        fits = (jax.tree.map(itemgetter(positions[at]), results) for at in range(len(jobs)))
        return [
            fit._replace(scores=jax.tree.map(itemgetter(slice(len(job.task.test))), fit.scores))
            for job, fit in zip(jobs, fits)
        ]

    return Program(list(numbered), execute, hardware.needs(compiled, len(devices)))


def fit_on_host(job: Job) -> Fit:
    """For a planned learner that cannot be traced."""
    data = job.task.blinded._replace(x=np.asarray(job.task.data.x))
    state, info = job.learner.fit(jax.random.key(job.seed), data)
    parts = [job.learner.predict(state, block) for block in _rows_in_place(data.x, job.task.test)]
    return Fit(jax.tree.map(lambda *scores: np.concatenate(scores)[: len(job.task.test)], *parts), info, state)


def _rows_in_place(x: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Long runs of neighbouring rows, such as whole corpora, are not copied. For no rows, it gives one."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    if 100 * len(runs) < len(rows):
        yield from (x[run[0] : run[-1] + 1] for run in runs)
    else:
        yield x[rows] if len(rows) else x[:1]


def _dealt(jobs: Sequence[Job], devices: int) -> np.ndarray:
    """The jobs in blocks, one a device, dealt back and forth from the largest so that the devices finish together."""
    largest_first = np.argsort([-job.task.blinded.mask.sum() for job in jobs], kind="stable")
    rounds = np.pad(largest_first, (0, -len(jobs) % devices), mode="edge").reshape(-1, devices)
    rounds[1::2] = rounds[1::2, ::-1].copy()
    return rounds.T.ravel()


def _place(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)


def _fetch(results: PyTree) -> PyTree:
    if host_share()[1] == 1:
        return jax.device_get(results)
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(results, tiled=True)
