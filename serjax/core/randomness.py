"""Random numbers and permutations from a JAX key, by hashing a counter.

Each use of `jax.random` compiles a loop of its own on a CPU, and its permutations sort, which XLA does slowly there.
Together they took a third of a study's time. These functions work element by element, so they fuse with their
neighbours, accept traced sizes, and give the same values however an array is padded.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

_ROUNDS = 20


def _mix(bits: Array) -> Array:
    """MurmurHash3's finaliser: every input bit affects every output bit."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


@jax.jit
def _random_bits(key: PRNGKeyArray, counter: ArrayLike, stream: ArrayLike) -> Array:
    words = jax.random.key_data(key)
    seed = _mix(_mix(_mix(words[0] + 1) ^ words[-1]) + jnp.asarray(stream).astype(jnp.uint32))
    return _mix(seed ^ _mix(jnp.asarray(counter).astype(jnp.uint32) + jnp.uint32(0x9E3779B9)))


def _fraction(bits: Array) -> Array:
    return (bits >> 8).astype(jnp.float32) * 2.0**-24


def _below(bits: Array, size: ArrayLike) -> Array:
    # Scaling by a float vectorises, and an integer remainder does not.
    return jnp.minimum((_fraction(bits) * size).astype(int), jnp.asarray(size) - 1)


def subkey(key: PRNGKeyArray, number: ArrayLike) -> PRNGKeyArray:
    """An independent key for each number, like `jax.random.fold_in`."""
    words = jax.random.key_data(key)
    mixed = _mix(_random_bits(key, jnp.arange(len(words)), number) + _mix(words))
    return jax.random.wrap_key_data(mixed, impl=jax.random.key_impl(key))


def uniform(key: PRNGKeyArray, rows: int, columns: int) -> Array:
    """A matrix of numbers in [0, 1)."""
    return _fraction(_random_bits(key, jnp.arange(columns), jnp.arange(rows)[:, None]))


def random_below(key: PRNGKeyArray, counters: Int[Array, "..."], size: ArrayLike, stream: ArrayLike = 0) -> Array:
    """A random integer in `range(size)` for each counter. Each `stream` is another sequence."""
    return _below(_random_bits(key, counters, stream), size)


@jax.jit
def shuffled(key: PRNGKeyArray, positions: Int[Array, "..."], size: ArrayLike, stream: ArrayLike = 0) -> Array:
    """Where a random permutation of `range(size)` sends each position. Each `stream` is another permutation.

    This is the swap-or-not shuffle of Hoang, Morris and Rogaway (2012). It needs no sort.
    """
    seed = _random_bits(key, 0, stream)

    def swap_or_not(number: Array, current: Array) -> Array:
        bits = _mix(seed + jnp.asarray(number + 1, jnp.uint32) * jnp.uint32(0x9E3779B9))
        pivot = _below(bits, size)
        partner = pivot - current + jnp.where(pivot < current, size, 0)
        swap = _mix(bits ^ jnp.maximum(current, partner).astype(jnp.uint32)) & 1
        return jnp.where(swap == 1, partner, current).astype(current.dtype)

    return jax.lax.fori_loop(0, _ROUNDS, swap_or_not, jnp.asarray(positions))
