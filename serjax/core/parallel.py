"""Mapping over a leading axis, split among devices."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import PyTree

from serjax.core.arrays import AnyArray

AXIS = "serjax"


def device_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    return Mesh(np.array(devices or jax.devices()), (AXIS,))


def sharded(devices: Sequence[jax.Device] | None = None) -> AbstractContextManager[object]:
    """A context in which an ensemble's members are split among these devices (by default, all).

    Outside it, the core never moves an array to another device. Enter it outside `jax.jit`.

    Args:
        devices: By default, all.

    Returns:
        A context manager.

    >>> with sharded(jax.devices()[:1]):
    ...     jax.sharding.get_abstract_mesh().size
    1
    """
    return jax.set_mesh(device_mesh(devices))


def aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """A float32 array that starts on a 64-byte boundary, which JAX shares among CPU devices instead of copying."""
    memory = np.empty(math.prod(shape) + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + math.prod(shape)].reshape(shape)


def aligned_stack(arrays: Sequence[AnyArray]) -> np.ndarray:
    """`np.stack` into an `aligned_empty` array. A single array that is already fit is not copied."""
    first = np.asarray(arrays[0])
    if len(arrays) == 1 and first.dtype == np.float32 and first.flags.c_contiguous and first.ctypes.data % 64 == 0:
        return first[None]
    return np.stack(arrays, out=aligned_empty((len(arrays), *first.shape)), casting="unsafe")


def map_leading(
    function: Callable[[PyTree, PyTree], PyTree], shared: PyTree, mapped: PyTree, chunk: int | None = None
) -> PyTree:
    """`vmap` of `function(shared, item)` over the leading axis of `mapped`, `chunk` items at a time.

    Within `sharded`, the outermost call splits the axis among the devices, whether or not it divides evenly.
    """

    def local(shared: PyTree, mapped: PyTree) -> PyTree:
        count = len(jax.tree.leaves(mapped)[0])
        if chunk != 1 and (chunk is None or chunk >= count):
            return jax.vmap(function, (None, 0))(shared, mapped)
        return jax.lax.map(lambda item: function(shared, item), mapped, batch_size=None if chunk == 1 else chunk)

    mesh = jax.sharding.get_abstract_mesh()
    if AXIS not in mesh.axis_names or AXIS in mesh.manual_axes or mesh.shape[AXIS] == 1:
        return local(shared, mapped)
    count = len(jax.tree.leaves(mapped)[0])
    padding = -count % mesh.shape[AXIS]
    if padding:
        mapped = jax.tree.map(lambda leaf: jnp.concatenate([leaf, leaf[np.arange(padding) % count]]), mapped)
    split = PartitionSpec(AXIS)
    results = jax.shard_map(local, in_specs=(PartitionSpec(), split), out_specs=split, check_vma=False)(shared, mapped)
    return jax.tree.map(lambda leaf: leaf[:count], results) if padding else results
