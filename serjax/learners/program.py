"""Jobs of one shape as one compiled program, split among the devices."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from serjax.core.arrays import fold_blocks, set_rows, take
from serjax.core.data import Data
from serjax.core.parallel import AXIS, aligned_stack, device_mesh, map_leading
from serjax.core.subsets import FEWEST_MEMBERS
from serjax.hosts import host_share
from serjax.learners.jobs import Job

# Not a power of two, whose multiples would collide in the cache when a block is transposed.
_CLIPS_PREDICTED_AT_ONCE = 240
# A job's working memory on an accelerator, as a multiple of its features. SMOTE needs the most.
_WORKING_COPIES = 16
# With fewer values than this in a matrix, a CPU spends much of its time compiling. Optimising less compiles a quarter
# faster, and networks train as fast, but naive Bayes runs at half the speed.
_VALUES_WORTH_OPTIMISING = 2**24
_QUICK_TO_COMPILE: dict[str, Any] = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}
# Tracing holds the interpreter. Taking turns lets the first program start while the others are still traced.
_TRACING = threading.Lock()


class _Item(NamedTuple):
    """One job as arrays. `view` picks its feature matrix."""

    learner: Any
    seed: Any
    view: Any
    data: Data
    test: Any
    tested: Any


@partial(jax.jit, static_argnames=("chunk", "split_jobs"))
def _fit_and_predict(views: jax.Array, items: _Item, chunk: int, split_jobs: bool) -> Any:
    def one(views: jax.Array, item: _Item) -> Any:
        x = views[0] if len(views) == 1 else views[item.view]
        state, info = item.learner.fit(jax.random.key(item.seed), item.data._replace(x=x))
        block = min(len(item.test), _CLIPS_PREDICTED_AT_ONCE)
        predict = jax.jit(lambda state, rows: item.learner.predict(state, take(x, rows)))

        def write(scores: Any, positions: jax.Array, real: jax.Array) -> Any:
            found = predict(state, take(item.test, positions))
            return jax.tree.map(lambda whole, part: set_rows(whole, positions, real, part), scores, found)

        shapes = predict.eval_shape(state, take(item.test, jnp.arange(block)))
        empty = jax.tree.map(lambda shape: jnp.zeros((len(item.test), *shape.shape[1:]), shape.dtype), shapes)
        return fold_blocks(write, empty, jnp.arange(len(item.test)), item.tested, block), info

    if split_jobs:
        return map_leading(one, views, items, chunk)
    return jax.lax.map(partial(one, views), items)


def compile_jobs(jobs: Sequence[Job], devices: Sequence[Any]) -> Callable[[], list[tuple[Any, Any]]]:
    """Compiles planned jobs of one shape. Calling the result runs them and gives each one's scores and diagnostics."""
    # With too few jobs to occupy the devices, an ensemble's members are split among them instead.
    split_jobs = len(jobs) >= min(len(devices), FEWEST_MEMBERS) or not _has_members(jobs[0].learner)
    mesh = device_mesh(devices)
    order = _dealt(jobs, len(devices)).tolist() if split_jobs else range(len(jobs))
    matrices = {id(job.task.data.x): job.task.data.x for job in jobs}
    view_of = {identity: view for view, identity in enumerate(matrices)}
    capacity = max(len(job.task.test) for job in jobs)

    def as_item(job: Job) -> _Item:
        data = job.task.blinded
        test = np.pad(job.task.test, (0, capacity - len(job.task.test))).astype(np.int32)
        return _Item(
            job.learner, np.uint32(job.seed), view_of[id(data.x)], data._replace(x=None), test, len(job.task.test)
        )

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
    with _TRACING, jax.set_mesh(mesh):
        lowered = _fit_and_predict.lower(views, items, _chunk(devices[0], views), split_jobs)
    program = lowered.compile(options)

    def execute() -> list[tuple[Any, Any]]:
        placed = jax.tree.map(lambda leaf: _place(leaf, by_job), stacked())
        results = _fetch(program(_place(aligned_stack(list(matrices.values())), everywhere), placed))
        positions = {job: position for position, job in enumerate(order)}
        found = []
        for at, job in enumerate(jobs):
            scores, info = jax.tree.map(itemgetter(positions[at]), results)
            found.append((jax.tree.map(itemgetter(slice(len(job.task.test))), scores), info))
        return found

    return execute


def _has_members(learner: Any) -> bool:
    return any(hasattr(part, "members") for part in jax.tree.leaves(learner, lambda part: hasattr(part, "members")))


def _dealt(jobs: Sequence[Job], devices: int) -> np.ndarray:
    """The jobs in blocks, one a device, dealt back and forth from the largest so that the devices finish together."""
    largest_first = np.argsort([-job.task.blinded.mask.sum() for job in jobs], kind="stable")
    rounds = np.pad(largest_first, (0, -len(jobs) % devices), mode="edge").reshape(-1, devices)
    rounds[1::2] = rounds[1::2, ::-1].copy()
    return rounds.T.ravel()


def _chunk(device: Any, views: jax.ShapeDtypeStruct) -> int:
    """How many jobs to vmap at once. A core does best with one, whose data then stays in its cache."""
    if device.platform == "cpu":
        return 1
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 2**33)
    return max(1, memory // 2 // (_WORKING_COPIES * 4 * views.shape[1] * views.shape[2]))


def _place(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)


def _fetch(results: Any) -> Any:
    if host_share()[1] == 1:
        return jax.device_get(results)
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(results, tiled=True)
