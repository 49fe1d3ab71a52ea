"""Random permutations without a sort.

`jax.random.permutation` needs a static size, and its sorts would take a CPU longer than training does.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from serjax.core.arrays import Count

_ROUNDS = 20


def _mix(bits: Array) -> Array:
    """MurmurHash3's finaliser: every input bit affects every output bit."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


@jax.jit
def shuffled(key: PRNGKeyArray, positions: Int[Array, "..."], size: Count, stream: Count = 0) -> Int[Array, "..."]:
    """Where a random permutation of `range(size)` sends each position. Each `stream` is another permutation.

    This is the swap-or-not shuffle of Hoang, Morris and Rogaway (2012).
    """

    def swap_or_not(current: Array, round_key: Array) -> tuple[Array, None]:
        bits = _mix(round_key + jnp.asarray(stream).astype(jnp.uint32))
        # Scaling by a float vectorises, and an integer remainder does not.
        pivot = jnp.minimum(((bits >> 8).astype(jnp.float32) * 2.0**-24 * size).astype(int), size - 1)
        partner = pivot - current + jnp.where(pivot < current, size, 0)
        swap = _mix(bits ^ jnp.maximum(current, partner).astype(jnp.uint32)) & 1
        return jnp.where(swap == 1, partner, current).astype(current.dtype), None

    return jax.lax.scan(swap_or_not, jnp.asarray(positions), jax.random.bits(key, (_ROUNDS,), jnp.uint32))[0]
