"""Kernel ridge regression onto ratings, tuned and stretched on held-out speakers."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from serjax.core.arrays import Scalar, ratio
from serjax.core.data import Data
from serjax.core.models.kernel import fit_space
from serjax.core.models.ratings import Spread, is_rated, spread_of, stretch
from serjax.core.models.ridge import FEWEST_WITNESSES, CompactState, RidgeInfo, RidgeState, ridge_scores, state_of
from serjax.core.models.ridge_folds import Problem, RidgeLayout, at_home, fit_folds
from serjax.core.scoring.agreement import pearson

# Z-scores that cut a normal distribution into fifths. Between those bands a Fisher ratio sees any trend, even a U.
_BANDS = (-0.84, -0.25, 0.25, 0.84)


class RegressionState(NamedTuple):
    """`ridge` gives z-scores of the ratings."""

    ridge: RidgeState | CompactState
    spread: Spread


def fit_ridge_regression(
    key: PRNGKeyArray,
    data: Data,
    layout: RidgeLayout,
    penalties: Scalar | Sequence[float],
    gamma: Scalar = 0.2,
    relevance: Scalar = 0.0,
    emphasis: Scalar = 1.0,
) -> tuple[RegressionState, RidgeInfo]:
    """`fit_ridge` for ratings, which share its feature weights and its kernel.

    With inner folds, each rating takes the penalty whose answers for held-out speakers correlate best, and its answers
    are stretched to the deviation of the training ratings. That raises CCC, and RMSE too.

    Args:
        key: Deals the clips.
        data: Training data, whose targets are ratings on any scale, with NaN for those that a clip lacks.
        layout: From `RidgeLayout.plan`.
        penalties: Candidates for the ridge penalty. With fewer than six speakers, the middle one is used.
        gamma: The kernel is `exp(-gamma * mean squared difference)`.
        relevance: Each feature is weighted by its Fisher ratio, between five bands of each rating, to this power.
        emphasis: A further weight for each feature.

    Returns:
        The state for `ridge_ratings`, and each rating's penalty with the candidates' losses, `1 - r`.

    >>> x = jnp.linspace(0, 1, 8)[:, None]
    >>> data = Data(x, 1 + 6 * x, mask=jnp.ones(8, bool), speakers=jnp.arange(8))
    >>> fit_ridge_regression(jax.random.key(0), data, RidgeLayout.plan(8, 8), penalties=0.5)[1].penalty.tolist()
    [0.5]
    """
    penalties = jnp.atleast_1d(jnp.asarray(penalties, jnp.float32))

    def pose(data: Data, held_out: Array) -> Problem:
        z, rated = _zscores(data._replace(mask=data.mask & ~held_out.any(axis=1)))
        bands = jax.nn.one_hot((z[..., None] > jnp.array(_BANDS)).sum(axis=-1), len(_BANDS) + 1) * rated[..., None]
        space = fit_space(data.x, bands.reshape(len(z), -1), relevance, emphasis)
        targets, rated = jax.vmap(lambda out: _zscores(data._replace(mask=data.mask & ~out)), 1, 1)(held_out)
        return Problem(space, jax.vmap(_weights, (None, 1), 1)(data, rated), targets)

    fit = fit_folds(key, data, layout, pose, penalties, gamma)
    z, rated = _zscores(at_home(fit.data))
    judged = rated & fit.held_out_scores.any(axis=1)
    losses = 1 - jnp.nan_to_num(jax.vmap(pearson, (None, 1, None))(z, fit.held_out_scores, judged))
    witnesses = jax.ops.segment_max(1 * rated, fit.speakers, len(z)).clip(0).sum(axis=0)
    best = jnp.where(witnesses < FEWEST_WITNESSES, len(penalties) // 2, losses.argmin(axis=0))
    coefficients, scores = (
        jnp.take_along_axis(found, best[None, None], axis=1)[:, 0] for found in (fit.coefficients, fit.held_out_scores)
    )
    ridge = state_of(fit, coefficients * stretch(scores, judged), gamma, jnp.ones(len(best), bool))
    return RegressionState(ridge, spread_of(at_home(fit.data))), RidgeInfo(
        penalties[best], losses, fit.converged, fit.iterations
    )


def _zscores(data: Data) -> tuple[Float[Array, "clips ratings"], Bool[Array, "clips ratings"]]:
    spread, rated = spread_of(at_home(data)), is_rated(data)
    return jnp.where(rated, ratio(data.targets - spread.mean, spread.deviation), 0), rated


def _weights(data: Data, rated: Bool[Array, "clips ratings"]) -> Float[Array, "clips ratings"]:
    """Every corpus that has a rating counts equally, unless the model is for one of them."""
    weights = 1.0 * rated
    if data.corpora is None or data.foreign is not None:
        return weights
    weights = ratio(weights, jax.ops.segment_sum(weights, data.corpora, len(weights))[data.corpora])
    return weights * ratio(rated.sum(axis=0), weights.sum(axis=0))


def ridge_ratings(state: RegressionState, x: Float[Array, "clips features"]) -> Float[Array, "clips ratings"]:
    """`mean + deviation * ridge_scores(x)`, kept within the range of the training ratings.

    Args:
        state: From `fit_ridge_regression`.
        x: Features, one row a clip.

    Returns:
        Each clip's ratings, in their own units.

    >>> x = jnp.linspace(0, 1, 8)[:, None]
    >>> data = Data(x, 1 + 6 * x, mask=jnp.ones(8, bool), speakers=jnp.arange(8))
    >>> state, _ = fit_ridge_regression(jax.random.key(0), data, RidgeLayout.plan(8, 8), penalties=0.01)
    >>> ridge_ratings(state, jnp.array([[0.5]])).round().tolist()
    [[4.0]]
    """
    return state.spread.restored(ridge_scores(state.ridge, x))
