"""Array helpers shared by the core: full-precision products, and loops whose cost follows a mask."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

Carry = TypeVar("Carry")

# For functions that take JAX and NumPy arrays alike, and return the kind that they were given.
if TYPE_CHECKING:
    AnyArray = Any
else:
    AnyArray = Array | np.ndarray

# GPUs would otherwise multiply in TF32, which is too coarse for solvers and distances.
matmul = partial(jnp.matmul, precision="highest")


def namespace(*arrays: Any) -> Any:
    """NumPy if all are NumPy's or None, so that small work on the host compiles nothing. Otherwise `jax.numpy`."""
    return np if all(array is None or isinstance(array, np.ndarray) for array in arrays) else jnp


def widened(array: AnyArray) -> AnyArray:
    """As floats of at least 32 bits. Sums and counts in bfloat16 stop growing at 256."""
    if not isinstance(array, np.ndarray | jax.Array):
        array = jnp.asarray(array)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)


def check_labels(labels: AnyArray, classes: int, mask: AnyArray | None) -> None:
    """Refuses unmasked labels that are not classes. Traced ones cannot be looked at, so their callers give NaN."""
    if not any(isinstance(array, jax.core.Tracer) for array in (labels, mask)):
        used = np.asarray(labels)[slice(None) if mask is None else np.asarray(mask, bool)]
        if len(wrong := used[~np.isin(used, np.arange(classes))]):
            raise ValueError(f"the label {wrong[0]} is not one of the {classes} classes, which are numbered from 0")


def on_host(*arrays: Any) -> bool:
    """Whether these are actual values in main memory, rather than tracers or arrays on an accelerator."""
    return not any(
        isinstance(array, jax.core.Tracer)
        or (isinstance(array, jax.Array) and next(iter(array.devices())).platform != "cpu")
        for array in arrays
    )


def full_mask(mask: Bool[Array, " clips"] | None, clips: int) -> Bool[Array, " clips"]:
    return jnp.ones(clips, bool) if mask is None else jnp.asarray(mask, bool)


@jax.jit
def running_count(flags: Bool[Array, "clips *groups"]) -> Int[Array, "clips *groups"]:
    """`cumsum` down the first axis as matrix products, which compile three times as fast. Exact to 16 million."""

    def running_sum(values: Array) -> Array:
        length = values.shape[-1]
        if length <= 512:
            return matmul(values, np.triu(np.ones((length, length), np.float32)))
        padded = jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -length % 64)])
        within = running_sum(padded.reshape(*values.shape[:-1], -1, 64))
        before = running_sum(within[..., -1]) - within[..., -1]
        return (within + before[..., None]).reshape(padded.shape)[..., :length]

    return running_sum(flags.T.astype(jnp.float32)).T.astype(int)


@jax.jit
def rows_where(mask: Bool[Array, " clips"]) -> tuple[Int[Array, " clips"], Int[Array, ""]]:
    """The indices of the true entries, padded with zeros, and how many there are."""
    rank, size = running_count(mask), len(mask)
    rows = jnp.zeros(size, int).at[jnp.where(mask, rank - 1, size)].set(jnp.arange(size), mode="drop")
    return rows, rank[-1]


def take(array: Array, rows: Int[Array, "..."]) -> Array:
    """`array[rows]` for rows known to be in range, without the checks."""
    return jnp.asarray(array).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def fold_blocks(
    step: Callable[[Carry, Int[Array, " block"], Bool[Array, " block"]], Carry],
    start: Carry,
    rows: Int[Array, " capacity"],
    count: Int[Array, ""],
    block: int,
) -> Carry:
    """Folds `step(carry, some rows, which of them are real)` over `rows[:count]`, at a cost that follows `count`."""

    def body(number: Array, carry: Carry) -> Carry:
        positions = number * block + jnp.arange(block)
        return step(carry, take(rows, jnp.clip(positions, 0, jnp.maximum(count - 1, 0))), positions < count)

    return jax.lax.fori_loop(0, -(-count // block), body, start)


def set_rows(array: Array, rows: Int[Array, " block"], real: Bool[Array, " block"], values: Array) -> Array:
    """Writes a block of `fold_blocks`, skipping its padding."""
    return array.at[jnp.where(real, rows, len(array))].set(values, mode="drop")
