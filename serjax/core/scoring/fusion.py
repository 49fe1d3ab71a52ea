"""Rules that combine the members' outputs (Shih et al., section 3.2). Each returns normalised log-probabilities."""

import jax
from jaxtyping import Array, Float


def fuse_max(log_probs: Float[Array, "members *batch classes"]) -> Float[Array, "*batch classes"]:
    """The largest probability that any member gives each class, normalised: `max(p) / sum(max(p))`.

    Args:
        log_probs: Each member's log-probabilities, along the first axis.

    Returns:
        Log-probabilities.

    >>> import jax.numpy as jnp
    >>> jnp.exp(fuse_max(jnp.log(jnp.array([[0.75, 0.25], [0.25, 0.75]]))))
    Array([0.5, 0.5], dtype=float32)
    """
    return jax.nn.log_softmax(log_probs.max(axis=0))


def fuse_avg(log_probs: Float[Array, "members *batch classes"]) -> Float[Array, "*batch classes"]:
    """The mean probability over members: `mean(p)`.

    Args:
        log_probs: Each member's log-probabilities, along the first axis.

    Returns:
        Log-probabilities.

    >>> import jax.numpy as jnp
    >>> jnp.exp(fuse_avg(jnp.log(jnp.array([[0.75, 0.25], [0.25, 0.75]]))))
    Array([0.5, 0.5], dtype=float32)
    """
    return jax.nn.log_softmax(jax.nn.logsumexp(log_probs, axis=0))


def fuse_log(log_probs: Float[Array, "members *batch classes"]) -> Float[Array, "*batch classes"]:
    """The normalised geometric mean over members: `softmax(mean(log p))`.

    Args:
        log_probs: Each member's log-probabilities, along the first axis.

    Returns:
        Log-probabilities.

    >>> import jax.numpy as jnp
    >>> round(float(jnp.exp(fuse_log(jnp.log(jnp.array([[0.9, 0.1], [0.5, 0.5]]))))[0]), 2)
    0.75
    """
    return jax.nn.log_softmax(log_probs.mean(axis=0))


FUSIONS = {"max": fuse_max, "avg": fuse_avg, "log": fuse_log}
