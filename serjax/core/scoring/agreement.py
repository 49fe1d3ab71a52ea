"""How well answers agree with continuous ratings. Each function goes over clips, and keeps any further axes."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from serjax.core.arrays import AnyArray, root, widened


class Moments(NamedTuple):
    """`bias` is the mean answer less the mean rating."""

    bias: Array
    truth_variance: Array
    answer_variance: Array
    covariance: Array

    @property
    def ccc(self) -> Array:
        return _quotient(2 * self.covariance, self.truth_variance + self.answer_variance + self.bias**2)

    @property
    def pearson(self) -> Array:
        return _quotient(self.covariance, root(self.truth_variance) * root(self.answer_variance))


def _quotient(numerator: Array, denominator: Array) -> Array:
    """NaN for 0 / 0, with a gradient of zero."""
    return jnp.where(denominator == 0, jnp.nan, numerator / jnp.where(denominator == 0, 1, denominator))


def _shares(truth: Array, answers: Array, mask: Array | None, weights: Array | None) -> Array:
    chex.assert_equal_shape([truth, answers])
    shares = jnp.ones(truth.shape, widened(truth).dtype)
    for factor in (factor for factor in (mask, weights) if factor is not None):
        shares *= jnp.expand_dims(factor, range(factor.ndim, truth.ndim))
    return _quotient(shares, shares.sum(axis=0))


def _moments(truth: Array, answers: Array, mask: Array | None, weights: Array | None) -> Moments:
    shares = _shares(truth, answers, mask, weights)

    def centred(values: Array) -> tuple[Array, Array]:
        # Measuring from a real clip makes a constant exactly zero.
        origin = jnp.take_along_axis(widened(values), shares.argmax(axis=0, keepdims=True), axis=0)[0]
        offsets = jnp.where(shares > 0, values - origin, 0)
        mean = (shares * offsets).sum(axis=0)
        return origin + mean, offsets - mean

    (truth_mean, t), (answer_mean, a) = centred(truth), centred(answers)
    return Moments(answer_mean - truth_mean, *((shares * product).sum(axis=0) for product in (t * t, a * a, t * a)))


@jax.jit
def ccc(
    truth: Float[AnyArray, "clips *ratings"],
    answers: Float[AnyArray, "clips *ratings"],
    mask: Bool[AnyArray, "clips *#ratings"] | None = None,
    weights: Float[AnyArray, "clips *#ratings"] | None = None,
) -> Float[Array, "*ratings"]:
    """Lin's concordance correlation coefficient: `2 cov / (var(truth) + var(answers) + (difference of means)^2)`.

    Args:
        truth: The ratings.
        answers: A model's, in the same units.
        mask: False for clips, or single ratings, not to count. Those may be NaN.
        weights: Each clip's weight. By default, equal.

    Returns:
        A number from -1 to 1 for each rating, and NaN where both are the same constant.

    >>> round(float(ccc(jnp.array([1.0, 3.0]), jnp.array([3.0, 5.0]))), 2)
    0.33
    """
    return _moments(truth, answers, mask, weights).ccc


@jax.jit
def ccc_loss(
    truth: Float[AnyArray, "clips *ratings"],
    answers: Float[AnyArray, "clips *ratings"],
    mask: Bool[AnyArray, "clips *#ratings"] | None = None,
    weights: Float[AnyArray, "clips *#ratings"] | None = None,
) -> Float[Array, ""]:
    """`1 - mean(ccc)` over the ratings that this batch has, to minimise.

    Args:
        truth: The ratings.
        answers: A model's, in the same units.
        mask: False for clips, or single ratings, not to count. Those may be NaN.
        weights: Each clip's weight. By default, equal.

    Returns:
        A number from 0 to 2. A rating that is wholly masked adds nothing to it, nor to its gradient.

    >>> float(ccc_loss(jnp.array([1.0, 3.0]), jnp.array([1.0, 3.0])))
    0.0
    """
    shares = _shares(truth, answers, mask, weights)
    is_rated = (shares > 0).any(axis=0)
    stand_in = (jnp.where(is_rated, values, 0) for values in (truth, answers))
    moments = _moments(*stand_in, None, jnp.where(is_rated, shares, 1))  # type: ignore[call-arg]
    is_exact = moments.truth_variance + moments.answer_variance + moments.bias**2 == 0
    return jnp.where(is_exact, 0, 1 - moments.ccc).sum() / jnp.maximum(is_rated.sum(), 1)


@jax.jit
def pearson(
    truth: Float[AnyArray, "clips *ratings"],
    answers: Float[AnyArray, "clips *ratings"],
    mask: Bool[AnyArray, "clips *#ratings"] | None = None,
    weights: Float[AnyArray, "clips *#ratings"] | None = None,
) -> Float[Array, "*ratings"]:
    """Pearson's r: `cov / sqrt(var(truth) * var(answers))`. Unlike `ccc`, it does not depend on the units.

    Args:
        truth: The ratings.
        answers: A model's.
        mask: False for clips, or single ratings, not to count. Those may be NaN.
        weights: Each clip's weight. By default, equal.

    Returns:
        A number from -1 to 1 for each rating, and NaN where either is constant.

    >>> float(pearson(jnp.array([1.0, 3.0]), jnp.array([30.0, 50.0])))
    1.0
    """
    return _moments(truth, answers, mask, weights).pearson


@jax.jit
def rmse(
    truth: Float[AnyArray, "clips *ratings"],
    answers: Float[AnyArray, "clips *ratings"],
    mask: Bool[AnyArray, "clips *#ratings"] | None = None,
    weights: Float[AnyArray, "clips *#ratings"] | None = None,
) -> Float[Array, "*ratings"]:
    """The root mean squared error: `sqrt(mean((answers - truth)^2))`.

    Args:
        truth: The ratings.
        answers: A model's, in the same units.
        mask: False for clips, or single ratings, not to count. Those may be NaN.
        weights: Each clip's weight. By default, equal.

    Returns:
        A number in the rating's units for each rating, and NaN for one that is wholly masked.

    >>> float(rmse(jnp.array([1.0, 3.0, jnp.nan]), jnp.array([3.0, 5.0, 0.0]), jnp.array([True, True, False])))
    2.0
    """
    shares = _shares(truth, answers, mask, weights)
    square = (shares * jnp.where(shares > 0, widened(answers) - truth, 0) ** 2).sum(axis=0)
    return jnp.where(jnp.isnan(square), jnp.nan, root(square))
