"""Array helpers shared by the core."""

from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

# Arguments may be NumPy's arrays too. Results are always JAX's.
if TYPE_CHECKING:
    AnyArray = Any  # The two libraries' stubs do not mix.
else:
    AnyArray = Array | np.ndarray
# Settings that may be traced, and so swept with `vmap`.
Scalar = float | Array
Count = int | Array
Flag = bool | Array

# GPUs would otherwise multiply in TF32, which is too coarse for solvers and distances.
matmul = partial(jnp.matmul, precision="highest")


def matvec(matrix: Array, vector: Array) -> Array:
    """XLA's CPU runs this up to seven times as fast as `matmul`. Not for a matrix that a `vmap` shares."""
    return (matrix * vector).sum(axis=1)


def vecmat(vector: Array, matrix: Array) -> Array:
    """`matvec` from the left."""
    return (vector[:, None] * matrix).sum(axis=0)


def widened(array: AnyArray) -> Array:
    """As floats of at least 32 bits. Sums and counts in bfloat16 stop growing at 256."""
    array = jnp.asarray(array)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)


def ratio(numerator: Scalar, denominator: Array) -> Array:
    """`numerator / denominator`, and 0 with a finite gradient where the denominator is not positive."""
    usable = denominator > 1e-30
    return jnp.where(usable, numerator / jnp.where(usable, denominator, 1), 0)


def divided(x: Array, divisor: int) -> Array:
    """`x / divisor`, correctly rounded.

    XLA multiplies by a constant's reciprocal and fuses that with what follows, so that equal values may not cancel.
    """
    return x / jnp.where(jnp.isnan(x), 1, divisor)


def root(square: Array) -> Array:
    """A square root whose gradient at zero is not NaN."""
    return jnp.where(square > 0, jnp.sqrt(jnp.where(square > 0, square, 1)), 0)


def check_labels(labels: AnyArray, classes: int, mask: AnyArray | None) -> None:
    """Refuses unmasked labels that are not classes. Traced ones cannot be looked at, so their callers give NaN."""
    if not any(isinstance(array, jax.core.Tracer) for array in (labels, mask)):
        used = np.asarray(labels)[slice(None) if mask is None else np.asarray(mask, bool)]
        if len(wrong := used[~np.isin(used, np.arange(classes))]):
            raise ValueError(f"the label {wrong[0]} is not one of the {classes} classes, which are numbered from 0")


def full_mask(mask: Bool[Array, " clips"] | None, clips: int) -> Bool[Array, " clips"]:
    return jnp.ones(clips, bool) if mask is None else jnp.asarray(mask, bool)


def masked_apart(groups: Int[Array, " clips"], mask: Bool[Array, " clips"] | None) -> Int[Array, " clips"]:
    """The groups, with masked clips in one of their own that sorts last."""
    groups = jnp.asarray(groups)
    return groups if mask is None else jnp.where(mask, groups, groups.dtype.type(jnp.iinfo(groups.dtype).max))


@jax.jit
def rows_where(mask: Bool[Array, " clips"]) -> tuple[Int[Array, " clips"], Int[Array, ""]]:
    """The indices of the true entries, padded with zeros, and how many there are."""
    rank, size = jnp.cumsum(mask), len(mask)
    return set_rows(jnp.zeros(size, int), rank - 1, mask, jnp.arange(size)), rank[-1]


def take(array: Array, rows: Int[Array, "..."]) -> Array:
    """`array[rows]` for rows known to be in range, without the checks."""
    return jnp.asarray(array).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def set_rows(array: Array, rows: Int[Array, " count"], real: Bool[Array, " count"], values: Array) -> Array:
    """`array` with these rows replaced, but for those that are not `real`."""
    return array.at[jnp.where(real, rows, len(array))].set(values, mode="drop")
