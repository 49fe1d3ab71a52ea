"""How a device goes through a large matrix, so that the mathematics elsewhere can be dense and masked.

An accelerator takes the matrix whole. A CPU takes pieces that stay in its cache, which is up to twenty times as fast.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from serjax.core.arrays import Count, rows_where, take
from serjax.core.parallel import map_leading

_VALUES_IN_CACHE, _MOST_VALUES = 2**18, 2**22
_FEWEST_MODELS = 8
_VALUES_ON_ACCELERATOR = 2**29
_FEWEST, _MOST = 32, 256


def fold_rows[Carry](step: Callable[..., Carry], start: Carry, mask: Bool[Array, " rows"], *arrays: Array) -> Carry:
    """`step(start, mask, *arrays)`, for a step that adds the unmasked rows to its carry. A CPU skips the others."""

    def in_blocks() -> Carry:
        def add(carry: Carry, rows: Array, real: Array) -> Carry:
            return step(carry, real, *(take(array, rows) for array in arrays))

        rows, count = rows_where(mask)
        return fold_blocks(add, start, rows, count, _block(arrays[0].size // len(mask)))

    return dense_or_stepwise(lambda: step(start, mask, *arrays), in_blocks)


def map_columns(function: Callable[[Array], Array], x: Float[Array, "rows columns"]) -> Float[Array, "*any columns"]:
    """`function(x)`, for a function that treats each column by itself and keeps the columns as its last axis."""
    size = min(_block(len(x)), max(_MOST_VALUES // len(x), 1))
    if size >= x.shape[1]:
        return function(x)

    def fill(number: Array, result: Array) -> Array:
        # The last block is moved back to fit.
        block = function(jax.lax.dynamic_slice_in_dim(x, number * size, size, axis=1))
        return jax.lax.dynamic_update_slice_in_dim(result, block, number * size, axis=-1)

    def in_blocks() -> Array:
        return jax.lax.fori_loop(0, -(-x.shape[1] // size), fill, jnp.zeros_like(whole.eval_shape(x)))

    whole = jax.jit(function)
    return jax.lax.platform_dependent(x, cpu=lambda _: in_blocks(), default=whole)


def map_models(function: Callable[[PyTree, PyTree], PyTree], shared: PyTree, mapped: PyTree, values: int) -> PyTree:
    """`map_leading`, for items that each work on this many values at a time. A CPU takes large ones in turn."""
    if _FEWEST_MODELS * values <= _VALUES_IN_CACHE:
        return map_leading(function, shared, mapped)
    together = partial(map_leading, function)
    return jax.lax.platform_dependent(shared, mapped, cpu=partial(together, chunk=1), default=together)


def map_in_batches(function: Callable[[Array], PyTree], items: Array | np.ndarray, values: int) -> PyTree:
    """`vmap`, for items that each hold this many values: as many at once as suit a CPU's cache, or an accelerator."""

    def by(most_values: int) -> PyTree:
        batches = -(-len(items) // max(most_values // values, 1))
        size = -(-len(items) // batches)
        if size == 1:
            return jax.lax.map(function, items)
        padded = jnp.resize(items, (batches, size, *items.shape[1:]))
        found = jax.lax.map(jax.vmap(function), padded)
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[: len(items)], found)

    return jax.lax.platform_dependent(cpu=partial(by, _VALUES_IN_CACHE), default=partial(by, _VALUES_ON_ACCELERATOR))


def dense_or_stepwise[Result](dense: Callable[[], Result], stepwise: Callable[[], Result]) -> Result:
    """One result by two methods: a few large steps, or for a CPU many small ones that add up to far less arithmetic."""
    return jax.lax.platform_dependent(cpu=stepwise, default=dense)


def fold_blocks[Carry](
    step: Callable[[Carry, Int[Array, " block"], Bool[Array, " block"]], Carry],
    start: Carry,
    rows: Int[Array, " capacity"],
    count: Count,
    block: int,
) -> Carry:
    """Folds `step(carry, some rows, which of them are real)` over `rows[:count]`, on every device."""

    def body(number: Array, carry: Carry) -> Carry:
        positions = number * block + jnp.arange(block)
        return step(carry, take(rows, jnp.clip(positions, 0, jnp.maximum(count - 1, 0))), positions < count)

    return jax.lax.fori_loop(0, -(-count // block), body, start)


def _block(values_each: int) -> int:
    return min(max(_VALUES_IN_CACHE // max(values_each, 1) // _FEWEST, 1) * _FEWEST, _MOST)
