"""Gaussian naive Bayes as Weka computes it (Schuller et al., section 3).

Weka multiplies probabilities in double precision. With thousands of features that decides many answers, in two ways:
a bin far above the mean gets a mass of zero by cancellation, and a class that falls far behind underflows to zero
and never recovers. Both are reproduced here in logarithms, unless `weka_arithmetic` is off.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Float, Int

from serjax.core.arrays import matmul
from serjax.core.blocks import dense_or_stepwise, fold_rows
from serjax.core.data import Data
from serjax.core.normalization.equalisation import fit_cshe
from serjax.core.normalization.scaling import column_ranges

_CONSTANT_FEATURE_STEP = 0.01
_LOG_FLOOR = math.log(1e-75)
_LOG_UNDERFLOW = -1075 * math.log(2)
_LOG_SPACING_BELOW_ONE = -53 * math.log(2)
_LOG_NORMAL_PEAK = -0.5 * math.log(2 * math.pi)
# In deviations. Below this half-width a series gives a bin's mass, where a difference would lose its digits.
_NARROW_BIN = 0.08


class NaiveBayesState(NamedTuple):
    """Means and deviations are in units of `step`, the width of each feature's bins."""

    step: Float[Array, " features"]
    means: Float[Array, "features classes"]
    deviations: Float[Array, "features classes"]
    log_priors: Float[Array, " classes"]


def fit_naive_bayes(
    data: Data, class_weights: Float[Array, " classes"], distinct: Int[Array, " features"] | None = None
) -> NaiveBayesState:
    """Rounds each feature to the mean gap between its distinct values, and fits a Gaussian to it in each class.

    A deviation is at least a sixth of the gap, and a class's prior is proportional to `clips * weight + 1`.

    Args:
        data: Training data.
        class_weights: The weight of each class's clips.
        distinct: Each feature's number of distinct training values, if that is known already.

    Returns:
        The state for `naive_bayes_log_probs`.

    >>> from serjax import make_data
    >>> data = make_data(jnp.array([[0.0], [1.0], [8.0], [9.0]]), jnp.array([0, 0, 1, 1]), classes=2)
    >>> fit_naive_bayes(data, jnp.ones(2)).step.tolist()
    [3.0]
    """
    chex.assert_rank([data.x, class_weights], [2, 1])
    if distinct is None:
        distinct = 1 + (jnp.diff(fit_cshe(data.x, data.mask).values) != 0).sum(axis=1)
    low, high, mean = column_ranges(data.x, data.mask)
    step = jnp.where(high > low, (high - low) / jnp.maximum(distinct - 1, 1), _CONSTANT_FEATURE_STEP)
    centre, mass = jnp.rint(mean / step), data.mass

    def add(moments: Array, used: Array, x: Array, mass: Array) -> Array:
        bins = jnp.where(used[:, None], jnp.rint(x / step) - centre, 0)
        return moments + jnp.stack([matmul(mass.T, bins), matmul(mass.T, bins**2)])

    moments, totals = jnp.zeros((2, data.classes, len(step)), step.dtype), mass.sum(axis=0)
    first, second = fold_rows(add, moments, data.mask, data.x, mass).mT / jnp.maximum(totals, 1e-9)
    deviations = jnp.sqrt(jnp.maximum(second - first**2, 1 / 36))
    priors = jnp.where(totals > 0, totals * class_weights + 1, 0)
    return NaiveBayesState(step, first + centre[:, None], deviations, jnp.log(priors / priors.sum()))


def naive_bayes_log_probs(
    state: NaiveBayesState, x: Float[Array, "clips features"], weka_arithmetic: bool = True
) -> Float[Array, "clips classes"]:
    """`log_softmax(log prior + sum(log mass))`, where a feature's mass is its bin's under the Gaussian, at least 1e-75.

    Args:
        state: From `fit_naive_bayes`.
        x: Features, one row a clip.
        weka_arithmetic: Reproduce the rounding and underflow of Weka's products. It is static.

    Returns:
        Log-probabilities for each clip and class.

    >>> from serjax import make_data
    >>> data = make_data(jnp.array([[0.0], [1.0], [8.0], [9.0]]), jnp.array([0, 0, 1, 1]), classes=2)
    >>> naive_bayes_log_probs(fit_naive_bayes(data, jnp.ones(2)), data.x).argmax(axis=1).tolist()
    [0, 0, 1, 1]
    """
    chex.assert_rank(x, 2)
    bins = jnp.rint(x / state.step).T[:, None]
    features = _Features(bins, state.means[..., None], 0.5 / state.deviations[..., None], weka_arithmetic)
    start = jnp.tile(state.log_priors[:, None], len(x)).astype(bins.dtype)
    totals = dense_or_stepwise(partial(_product, start, features), partial(_product_in_turn, start, features))
    return jax.nn.log_softmax(totals, axis=0).T


class _Features(NamedTuple):
    bins: Float[Array, "*features 1 clips"]
    means: Float[Array, "*features classes 1"]
    half_widths: Float[Array, "*features classes 1"]
    weka_arithmetic: bool

    def log_masses(self, bin_mass: Callable[[Array, Array], tuple[Array, Array]]) -> Array:
        z = jnp.clip((self.bins - self.means) * (2 * self.half_widths), -25, 25)
        log_mass, cancelled = bin_mass(z, self.half_widths)
        return jnp.maximum(jnp.where(cancelled & self.weka_arithmetic, _LOG_FLOOR, log_mass), _LOG_FLOOR)

    @property
    def are_narrow(self) -> Array:
        return (self.half_widths < _NARROW_BIN).all(axis=(-2, -1))


def _product(start: Float[Array, "classes clips"], features: _Features) -> Array:
    """All features at once. Weka scales the products up whenever the largest falls below its floor."""
    narrow, wide = map(features.log_masses, (_narrow_bin, _wide_bin))
    masses = jnp.where(features.are_narrow[:, None, None], narrow, wide)
    totals = start + (masses - masses.max(axis=1, keepdims=True)).sum(axis=0)
    if not features.weka_arithmetic:
        return totals
    running, count = start + masses.cumsum(axis=0), len(masses)
    steps = jnp.arange(count)[:, None, None]

    def revised(guesses: tuple[Array, Array]) -> tuple[Array, Array]:
        """When each class underflows. It then leads no more, which moves the later ones, so it takes a few passes."""
        lead = jnp.where(steps < guesses[0], running, -jnp.inf).max(axis=1, keepdims=True)
        scaled = jnp.pad(jnp.floor(lead / _LOG_FLOOR)[:-1], ((1, 0), (0, 0), (0, 0))) * _LOG_FLOOR
        return jnp.where(running - scaled < _LOG_UNDERFLOW, steps, count).min(axis=0), guesses[0]

    never = jnp.full(start.shape, count, steps.dtype)
    lost_at, _ = jax.lax.while_loop(lambda guesses: (guesses[0] != guesses[1]).any(), revised, (never, 0 * never))
    return jnp.where(lost_at < count, -jnp.inf, totals)


def _product_in_turn(start: Float[Array, "classes clips"], features: _Features) -> Array:
    """The same a feature at a time, as Weka goes. Most features then skip the costly formula for wide bins."""

    def multiply(totals: Array, arrays: tuple[Array, Array, Array, Array]) -> tuple[Array, None]:
        feature = _Features(*arrays[:3], features.weka_arithmetic)

        def by(bin_mass: Callable[[Array, Array], tuple[Array, Array]]) -> Array:
            product = totals + feature.log_masses(bin_mass)
            return jnp.where((product < _LOG_UNDERFLOW) & feature.weka_arithmetic, -jnp.inf, product)

        totals = jax.lax.cond(arrays[3], partial(by, _narrow_bin), partial(by, _wide_bin))
        return totals - _LOG_FLOOR * (reduce(jnp.maximum, totals) < _LOG_FLOOR), None

    return jax.lax.scan(multiply, start, (*features[:3], features.are_narrow))[0]


def _narrow_bin(z: Array, half_width: Array) -> tuple[Array, Array]:
    """The log-mass of a bin, and whether both of its edges round to the same double near 1."""
    log_density, tilt = _LOG_NORMAL_PEAK - z * z / 2, (z * half_width) ** 2
    log_mass = (
        log_density + (jnp.log(2 * half_width) - half_width**2 / 6) + tilt * (1 / 6 - tilt * (1 / 180 - tilt / 2835))
    )
    # The tail beyond z from its asymptotic series, and half the bin's mass, in spacings of doubles.
    density, inverse = jnp.exp(jnp.clip(log_density - _LOG_SPACING_BELOW_ONE, -30, 30)), 1 / jnp.maximum(z, 5)
    square = inverse**2
    tail = density * (
        inverse * (1 - square * (1 - square * (3 - square * (15 - 105 * square)))) + z * half_width**2 / 2
    )
    half_mass = density * half_width * (1 + tilt / 6)
    return log_mass, (z > 5) & (half_mass < 1) & (jnp.rint(tail + half_mass) == jnp.rint(tail - half_mass))


def _wide_bin(z: Array, half_width: Array) -> tuple[Array, Array]:
    near, far = log_ndtr(jnp.stack([half_width - jnp.abs(z), -half_width - jnp.abs(z)]))
    spacings = [jnp.rint(jnp.exp(jnp.minimum(edge - _LOG_SPACING_BELOW_ONE, 30))) for edge in (near, far)]
    return near + jnp.log1p(-jnp.exp(far - near)), (z > 5) & (spacings[0] < 1e6) & (spacings[0] == spacings[1])
