"""Turning scores into probabilities, moving those to another prior, and measuring how far they can be trusted."""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from serjax.core.arrays import AnyArray, Scalar, matmul
from serjax.core.descent import Descent

_STEPS = 300
# Scores of noise would otherwise be scaled until rounding ties them.
_LEAST_SCALE = 0.01


class _Params(NamedTuple):
    log_scale: Array
    correction: Array


@jax.jit
def fit_calibration(
    scores: Float[Array, "clips classes"], mass: Float[Array, "clips classes"], shrinkage: Scalar
) -> tuple[Float[Array, "classes classes"], Float[Array, ""]]:
    """The matrix for which `softmax(scores @ matrix)` best predicts held-out targets, and its mean log-loss.

    The matrix is a temperature times the identity, plus a correction on which `shrinkage` is the L2 penalty. If
    that is infinite there is no correction, and no answer changes. Classes without mass are ignored.

    Args:
        scores: Of clips that the model did not see.
        mass: Their targets times their weights.
        shrinkage: The L2 penalty on the correction.

    Returns:
        The matrix, and its mean log-loss.

    >>> scores, mass = jnp.array([[1.0, 0], [1, 0]]), jnp.array([[3.0, 0], [0, 1]])  # Right three times in four.
    >>> matrix, _ = fit_calibration(scores, mass, jnp.inf)
    >>> round(float(jax.nn.softmax(scores @ matrix)[0, 0]), 2)
    0.75
    """
    chex.assert_equal_shape([scores, mass])
    mass, present = mass / jnp.maximum(mass.sum(), 1e-12), mass.sum(axis=0) > 0
    spread = jnp.where(present.any(), jnp.sqrt(matmul(mass.sum(axis=1), scores**2).mean()) + 1e-6, 1)
    corrects = jnp.isfinite(shrinkage)
    shrinkage = jnp.where(corrects, shrinkage, 0)
    optimiser = optax.adam(optax.cosine_decay_schedule(0.1, _STEPS))

    def matrix(params: _Params) -> Array:
        scale = _LEAST_SCALE + jnp.exp(params.log_scale)
        return (scale * jnp.eye(len(present)) + corrects * params.correction) / spread

    def log_loss(params: _Params) -> Array:
        return -(mass * jax.nn.log_softmax(jnp.where(present, matmul(scores, matrix(params)), -1e4))).sum()

    def objective(params: _Params) -> Array:
        # The slight penalty on the temperature keeps it finite when every held-out clip is right.
        return log_loss(params) + shrinkage / 2 * (params.correction**2).sum() + 1e-4 * jnp.exp(2 * params.log_scale)

    def step(_: Array, descent: Descent) -> Descent:
        return descent.after(optimiser, jax.grad(objective)(descent.params))

    start = _Params(jnp.zeros(()), jnp.zeros((len(present),) * 2))
    params = jax.lax.fori_loop(0, _STEPS, step, Descent(start, optimiser.init(start))).params
    return matrix(params), log_loss(params)


@jax.jit
def shift_prior(
    probabilities: Float[AnyArray, "*batch classes"], prior: Float[AnyArray, " classes"]
) -> Float[Array, "*batch classes"]:
    """Probabilities that assume equally likely classes, moved to a prior by Bayes' rule: `p * prior / sum(p * prior)`.

    Args:
        probabilities: With classes along the last axis.
        prior: Each class's share or count.

    Returns:
        Probabilities of the same shape.

    >>> shift_prior(jnp.array([0.5, 0.5]), jnp.array([3.0, 1.0]))
    Array([0.75, 0.25], dtype=float32)
    """
    shifted = probabilities * prior
    return shifted / shifted.sum(axis=-1, keepdims=True)


@partial(jax.jit, static_argnames="bins")
def calibration_error(
    probabilities: Float[AnyArray, "clips classes"],
    truth: Int[AnyArray, " clips"],
    weights: Float[AnyArray, " clips"] | None = None,
    bins: int = 15,
) -> Float[Array, ""]:
    """Expected calibration error: `sum(share of the clips in a bin * |its mean confidence - its accuracy|)`.

    Args:
        probabilities: One row a clip.
        truth: Each clip's class.
        weights: Each clip's weight. By default, equal.
        bins: How many bins of equal width divide the confidence.

    Returns:
        A fraction, which is 0 for perfect calibration.

    >>> float(calibration_error(jnp.array([[0.75, 0.25], [0.75, 0.25]]), jnp.array([0, 1])))
    0.25
    """
    chex.assert_rank([probabilities, truth], [2, 1])
    confidence = probabilities.max(axis=1)
    weights = jnp.ones(len(truth)) if weights is None else weights
    in_bin = jnp.minimum(jnp.floor(confidence * bins), bins - 1) == jnp.arange(bins)[:, None]
    gaps = weights * (confidence - (probabilities.argmax(axis=1) == truth))
    return jnp.abs((in_bin * gaps).sum(axis=1)).sum() / weights.sum()
