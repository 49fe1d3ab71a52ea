"""Sorting and ranking.

XLA sorts about 40 times slower than NumPy on a CPU, so there long series go to NumPy from within the
program. JAX keeps no such program in its compilation cache, which is why each is a small `jit` of its own.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, Float, Int

from serjax.core.arrays import take

_VALUES_AT_ONCE = 2**17
# XLA runs independent calls side by side.
_CALLS = 4


def _by_platform(in_numpy: Callable[..., None], in_xla: Callable[..., Array], x: Array, *shared: Array) -> Array:
    """`in_numpy(result, x, *shared)` fills its result. `pure_callback` would copy, and can deadlock on few cores."""

    def call(part: Array) -> Array:
        result = jax.ShapeDtypeStruct(part.shape, part.dtype)
        return buffer_callback(
            lambda _, *buffers: in_numpy(*map(np.asarray, buffers)), result, vmap_method="sequential"
        )(part, *shared)

    def on_cpu() -> Array:
        return jnp.concatenate([call(part) for part in jnp.array_split(x, _CALLS if x.size > _VALUES_AT_ONCE else 1)])

    return jax.lax.platform_dependent(cpu=on_cpu, default=lambda: in_xla(x, *shared))


@jax.custom_jvp
@jax.jit
def sort(x: Float[Array, "series values"]) -> Float[Array, "series values"]:
    def in_numpy(result: np.ndarray, x: np.ndarray) -> None:
        result[...] = x
        result.sort()

    return _by_platform(in_numpy, jnp.sort, x)


sort.defjvp(lambda values, tangents: jax.jvp(jnp.sort, values, tangents))


@jax.jit
def levels_within(x: Float[Array, "series values"], groups: Int[Array, " values"]) -> Float[Array, "series values"]:
    """`(mid-rank - 1/2) / n` of each value among the n of its group, in float32."""
    return _by_platform(_numpy_levels, _xla_levels, jax.lax.stop_gradient(x).astype(jnp.float32), groups)


def _xla_levels(x: Array, groups: Array) -> Array:
    positions = jnp.broadcast_to(jnp.arange(x.shape[1]), x.shape)
    groups, x, order = jax.lax.sort((jnp.broadcast_to(groups, x.shape), x, positions), num_keys=2, is_stable=False)

    def run_around(starts: Array) -> tuple[Array, Array]:
        ends = jnp.where(jnp.roll(starts, -1, axis=1), positions + 1, x.shape[1])
        return jax.lax.cummax(starts * positions, 1), jax.lax.cummin(ends, 1, reverse=True)

    new_group = (groups != jnp.roll(groups, 1, axis=1)) | (positions == 0)
    (first, end), ties = run_around(new_group), run_around(new_group | (x != jnp.roll(x, 1, axis=1)))
    levels = ((sum(ties) / 2 - first) / (end - first)).astype(x.dtype)
    return jnp.put_along_axis(levels, order, levels, axis=1, inplace=False)


def _numpy_levels(result: np.ndarray, x: np.ndarray, groups: np.ndarray) -> None:
    """Group, value and place are packed into one integer, so that a plain sort orders all three."""
    grouped, sizes = np.argsort(groups, kind="stable"), np.unique_counts(groups).counts
    bits = np.frexp(sizes - 1)[1].astype(np.int64)
    size, shift, first, origin = (
        np.repeat(part, sizes) for part in (sizes, bits, sizes.cumsum() - sizes, (2**bits).cumsum() - 2**bits << 32)
    )
    place, step = np.arange(len(groups)) - first, max(_VALUES_AT_ONCE // len(groups), 1)
    untied = ((place + 0.5) / size).astype(np.float32)
    for start in range(0, len(x), step):
        keys = ordered_bits(x[start : start + step].take(grouped, axis=1)) << shift
        keys += origin + place
        keys.sort()
        order, levels = grouped.take((keys & 2**shift - 1) + first), np.tile(untied, (len(keys), 1))
        keys >>= shift
        # Ties are rare in most features, so only their runs are looked at.
        repeats = (keys == np.roll(keys, 1, axis=1)) & (place > 0)
        tied = np.flatnonzero(repeats | np.roll(repeats, -1, axis=1))
        run, columns = np.cumsum(~repeats.ravel()[tied]) - 1, tied % len(groups)
        levels.ravel()[tied] = ((np.bincount(run, place[columns]) / np.bincount(run))[run] + 0.5) / size[columns]
        for row, places, found in zip(result[start:], order, levels):
            row[places] = found


@jax.custom_jvp
def sort_columns(x: Float[Array, "values series"]) -> Float[Array, "values series"]:
    """Many short series, with no callback. A CPU runs Batcher's bitonic network, whose steps take whole rows."""

    def exchange(x: Array, flip: Array) -> tuple[Array, None]:
        rows = jnp.arange(len(x))
        # A partner past the end would be infinite, and change nothing.
        partners = jnp.where(rows ^ flip < len(x), rows ^ flip, rows)
        other = take(x, partners)
        return jnp.where((rows < partners)[:, None], jnp.minimum(x, other), jnp.maximum(x, other)), None

    merges = range(1, (len(x) - 1).bit_length() + 1)
    flips = jnp.array([flip for bits in merges for flip in (2**bits - 1, *2 ** np.arange(bits - 1)[::-1])], np.int32)
    return jax.lax.platform_dependent(x, cpu=lambda x: jax.lax.scan(exchange, x, flips)[0], default=_xla_sort_columns)


_xla_sort_columns = partial(jnp.sort, axis=0)
sort_columns.defjvp(lambda values, tangents: jax.jvp(_xla_sort_columns, values, tangents))


def ordered_bits(values: np.ndarray) -> np.ndarray:
    """Unsigned integers that are in the same order as these float32 values."""
    bits = (values + np.float32(0)).view(np.int32)  # Adding zero turns -0.0 into 0.0.
    bits ^= bits >> 31 | np.int32(-(2**31))
    return bits.view(np.uint32)
