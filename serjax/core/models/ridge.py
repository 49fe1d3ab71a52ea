"""Class-balanced kernel ridge regression onto class distributions, with its penalty chosen on held-out speakers."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from serjax.core.arrays import Scalar, matmul, ratio, rows_where, take
from serjax.core.data import Data, variance_within_speakers
from serjax.core.models.kernel import Space, fit_space, kernel_product
from serjax.core.models.quadratic import Quadratic, collapse
from serjax.core.models.ridge_folds import MOST_CLIPS_VALIDATED, Folded, Problem, RidgeLayout, at_home, fit_folds
from serjax.core.resampling.weights import inverse_frequency_weights
from serjax.core.scoring.calibration import fit_calibration

# What is learnt from fewer speakers than this, beyond a temperature, does not carry over to others.
FEWEST_WITNESSES = 5.5
# A Gaussian prior on the entries of calibration's correction. It keeps a few clips of noise from looking sure.
_PRIOR_PRECISION = 25.0


class RidgeState(NamedTuple):
    """`support` holds the training clips in `space`, as float16 to halve a saved model."""

    space: Space
    support: Float[Array, "clips features"]
    coefficients: Float[Array, "clips classes"]
    gamma: Float[Array, ""]
    present: Bool[Array, " classes"]

    def scores(self, z: Array) -> Array:
        return kernel_product(z, self.support, self.coefficients, self.gamma)


class CompactState(NamedTuple):
    """The model of a layout with a rank. Its size does not depend on the number of clips."""

    space: Space
    scores: Quadratic
    present: Bool[Array, " classes"]


def state_of(fit: Folded, coefficients: Array, gamma: Scalar, present: Array) -> RidgeState | CompactState:
    coefficients, gamma = coefficients.astype(jnp.float32), jnp.asarray(gamma, jnp.float32)
    if fit.mixtures is None:
        return RidgeState(fit.space, fit.support, coefficients, gamma, present)
    return CompactState(fit.space, collapse(fit.support, fit.mixtures, coefficients, gamma), present)


class RidgeInfo(NamedTuple):
    """The chosen penalty, and each candidate's balanced log-loss on held-out speakers (zeros without validation).

    `iterations` counts the solver's steps over all inner folds and parts.
    """

    penalty: Float[Array, ""]
    losses: Float[Array, " penalties"]
    converged: Bool[Array, ""]
    iterations: Int[Array, ""]


def balanced_mass(data: Data) -> Float[Array, "clips classes"]:
    """Targets weighted so that every class counts equally, and every corpus that has it counts equally within it."""
    mass = data.mass
    if data.corpora is not None and data.foreign is None:
        totals = jax.ops.segment_sum(mass, data.corpora, len(mass))
        mass = ratio(mass, totals[data.corpora])
    mass = mass * inverse_frequency_weights(mass.sum(axis=0))
    return mass * (data.mask.sum() / mass.sum())


def fit_ridge(
    key: PRNGKeyArray,
    data: Data,
    layout: RidgeLayout,
    penalties: Scalar | Sequence[float],
    gamma: Scalar = 0.2,
    relevance: Scalar = 0.0,
    emphasis: Scalar = 1.0,
    shrinkage: Scalar = 40.0,
) -> tuple[RidgeState | CompactState, RidgeInfo]:
    """Fits the model. With inner folds, it also makes the scores calibrated logits.

    Each inner fold is scored by a model, feature weights included, that saw none of its speakers. If enough speakers
    show each class beside others, those scores also choose the penalty and correct for confused classes. Otherwise
    they set only a temperature, and the answers are those of the middle penalty.

    Clips that are `foreign` are never held out, and the kernel between two corpora is then halved.

    With several parts, the clips are dealt among them at random and their models are averaged (Zhang, Duchi and
    Wainwright 2015), so that no matrix of all clips by all clips is built.

    Args:
        key: Deals the clips.
        data: Training data. Soft targets are used as they are.
        layout: From `RidgeLayout.plan`.
        penalties: Candidates for the ridge penalty. Without inner folds, the middle one is used.
        gamma: The kernel is `exp(-gamma * mean squared difference)`.
        relevance: Each feature is weighted by its Fisher ratio to this power. With 0, all count equally.
        emphasis: A further weight for each feature.
        shrinkage: Over the squared number of such speakers, this is `fit_calibration`'s.

    Returns:
        The state for `ridge_scores`, and the chosen penalty with the candidates' losses.

    >>> from serjax import make_data
    >>> data = make_data(jnp.array([[0.0], [1.0], [8.0], [9.0]]), jnp.array([0, 0, 1, 1]), classes=2)
    >>> state, info = fit_ridge(jax.random.key(0), data, RidgeLayout.plan(4, 4), penalties=0.5)
    >>> float(info.penalty), bool(info.converged)
    (0.5, True)
    """
    penalties = jnp.atleast_1d(jnp.asarray(penalties, jnp.float32))

    def pose(data: Data, held_out: Array) -> Problem:
        space = fit_space(data.x, _one_hot_labels(data) * ~held_out.any(axis=1, keepdims=True), relevance, emphasis)
        weights = jax.vmap(lambda out: balanced_mass(data._replace(mask=data.mask & ~out)).sum(axis=1), 1, 1)(held_out)
        mass = balanced_mass(data)
        present = mass.sum(axis=0) > 0
        targets = ratio(mass, mass.sum(axis=1, keepdims=True)) - present / present.sum()
        return Problem(space, weights[..., None], targets[:, None].repeat(held_out.shape[1], axis=1))

    fit, middle = fit_folds(key, data, layout, pose, penalties, gamma), len(penalties) // 2
    best, losses, coefficients = jnp.array(middle), 0 * penalties, fit.coefficients[:, middle]
    if layout.rounds:
        witnesses = _witnesses(at_home(fit.data), fit.speakers)
        matrices, losses = _calibrate(fit.held_out_scores, fit.data, fit.fold, layout.rounds, shrinkage, witnesses)
        best = jnp.where(witnesses < FEWEST_WITNESSES, middle, losses.argmin())
        coefficients = matmul(fit.coefficients[:, best], matrices[best])
    state = state_of(fit, coefficients, gamma, data.mass.sum(axis=0) > 0)
    return state, RidgeInfo(penalties[best], losses, fit.converged, fit.iterations)


def _one_hot_labels(data: Data) -> Float[Array, "clips classes"]:
    return jax.nn.one_hot(data.labels, data.classes) * data.mask[:, None]


def _witnesses(data: Data, speakers: Int[Array, " clips"]) -> Float[Array, ""]:
    """How many speakers show a class beside others: Kish's effective number, averaged over the classes."""
    counts = jax.ops.segment_sum(_one_hot_labels(data), speakers, len(speakers))
    carriers = ratio(counts.sum(axis=0) ** 2, (counts**2).sum(axis=0))
    return (carriers * variance_within_speakers(counts)).sum() / (carriers > 0).sum()


def _calibrate(
    scores: Array, data: Data, fold: Int[Array, " clips"], rounds: int, shrinkage: Scalar, witnesses: Array
) -> tuple[Array, Array]:
    """Each penalty's calibration and loss, from scores of clips by the model that did not see their speaker."""
    labels, in_fold = _one_hot_labels(data), jax.nn.one_hot(fold, rounds)
    # A class can only be judged where the model that held it out had other clips of it.
    was_seen = matmul(in_fold, 1.0 * (matmul(in_fold.T, labels) < labels.sum(axis=0)))
    truth = labels * was_seen * scores.any(axis=(1, 2))[:, None]
    rows, count = rows_where(truth.any(axis=1))
    rows = rows[:MOST_CLIPS_VALIDATED]
    truth = take(truth, rows) * (jnp.arange(len(rows)) < count)[:, None]
    shrinkage = shrinkage / witnesses**2 + _PRIOR_PRECISION / jnp.maximum(truth.sum(), 1)
    shrinkage = jnp.where(witnesses < FEWEST_WITNESSES, jnp.inf, shrinkage)
    mass = truth * inverse_frequency_weights(truth.sum(axis=0))
    return jax.vmap(fit_calibration, (1, None, None))(take(scores, rows), mass, shrinkage)


def ridge_scores(state: RidgeState | CompactState, x: Float[Array, "clips features"]) -> Float[Array, "clips classes"]:
    """`kernel(x, training clips) @ coefficients`, which after validation is a logit.

    Args:
        state: From `fit_ridge`.
        x: Features, one row a clip.

    Returns:
        A score for each clip and class. A class that was absent in training scores -10,000.

    >>> from serjax import make_data
    >>> data = make_data(jnp.array([[0.0], [1.0], [8.0], [9.0]]), jnp.array([0, 0, 1, 1]), classes=2)
    >>> state, _ = fit_ridge(jax.random.key(0), data, RidgeLayout.plan(4, 4), penalties=0.5)
    >>> ridge_scores(state, data.x).argmax(axis=1).tolist()
    [0, 0, 1, 1]
    """
    return jnp.where(state.present, state.scores(state.space(x)), -1e4)
