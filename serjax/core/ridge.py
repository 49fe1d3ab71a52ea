"""Class-balanced kernel ridge regression onto class distributions, with its penalty chosen on held-out speakers."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from serjax.core.arrays import matmul, rows_where, take
from serjax.core.calibration import fit_calibration
from serjax.core.data import Data, deal_speakers
from serjax.core.kernel import Space, fit_space, gram_matrix, kernel_product
from serjax.core.kernel_solver import solve_weighted
from serjax.core.randomness import shuffled
from serjax.core.scaling import reciprocal
from serjax.core.weights import inverse_frequency_weights

MOST_CLIPS_EXACT = 16384

_MOST_FOLDS = 10
_CLIPS_TO_VALIDATE = 2000
_MOST_CLIPS_VALIDATED = 4096


class RidgeLayout(NamedTuple):
    """Static sizes: `parts` models of up to `capacity` clips each, and `rounds` of `folds` inner folds to hold out."""

    parts: int
    capacity: int
    folds: int = 0
    rounds: int = 0

    @staticmethod
    def plan(clips: int, rows: int, speakers: int = 0, most_exact: int = MOST_CLIPS_EXACT) -> "RidgeLayout":
        """For this many unmasked `clips` among `rows`. Sizes are rounded up so that folds share a program."""
        parts = 1 if clips <= most_exact else math.ceil(2 * clips / most_exact)
        capacity = rows if parts == 1 and rows <= 2048 else 512 * math.ceil(clips / parts / 512)
        folds = min(speakers, _MOST_FOLDS) if speakers > 1 else 0
        return RidgeLayout(
            parts, capacity, folds, min(folds, math.ceil(_CLIPS_TO_VALIDATE * folds / (parts * capacity)))
        )


class RidgeState(NamedTuple):
    """`support` holds the training clips in `space`, as float16 to halve a saved model."""

    space: Space
    support: Float[Array, "clips features"]
    coefficients: Float[Array, "clips classes"]
    gamma: Float[Array, ""]
    present: Bool[Array, " classes"]


class RidgeInfo(NamedTuple):
    """The chosen penalty, and each candidate's balanced log-loss on held-out speakers (zeros without validation)."""

    penalty: Float[Array, ""]
    losses: Float[Array, " penalties"]
    converged: Bool[Array, ""]


def balanced_mass(data: Data) -> Float[Array, "clips classes"]:
    """Targets weighted so that every class counts equally, and every corpus that has it counts equally within it."""
    mass = jnp.asarray(data.mass)
    if data.corpora is not None:
        totals = jax.ops.segment_sum(mass, data.corpora, len(mass))
        mass = mass * reciprocal(totals)[data.corpora]
    mass = mass * inverse_frequency_weights(mass.sum(axis=0))
    return mass * (data.mask.sum() / mass.sum())


def fit_ridge(
    key: PRNGKeyArray,
    data: Data,
    layout: RidgeLayout,
    penalties: Any,
    gamma: Any = 0.2,
    relevance: Any = 0.0,
    emphasis: Any = 1.0,
    shrinkage: Any = 40.0,
) -> tuple[RidgeState, RidgeInfo]:
    """Fits the model. With inner folds, it also chooses among `penalties` and makes the scores calibrated logits.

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
        shrinkage: Over the squared number of speakers, this is `fit_calibration`'s. A correction that is learned from
            few speakers does not carry over to others.
    """
    parts, capacity, folds, rounds = layout
    penalties = jnp.atleast_1d(jnp.asarray(penalties, jnp.float32))
    rows, count = rows_where(data.mask)
    place = jnp.arange(parts * capacity).reshape(capacity, parts).T.ravel()
    rows, real = take(rows, shuffled(key, jnp.minimum(place, count - 1), count)), place < count
    mass, x = take(balanced_mass(data), rows) * real[:, None], take(data.x, rows)
    hard = (take(data.labels, rows)[:, None] == jnp.arange(data.classes)) * real[:, None] * 1.0
    space, present, weight = (
        fit_space(x, hard, relevance, emphasis),
        mass.sum(axis=0) > 0,
        mass.sum(axis=1, keepdims=True),
    )
    support = space(x).astype(jnp.float16)
    targets = mass * reciprocal(weight) - present / present.sum()

    # One problem for each held-out fold (the last holds out none), penalty and class.
    speakers = take(data.speakers, rows)
    fold = deal_speakers(speakers, real, folds) if rounds else 0 * speakers
    kept = (fold[:, None] != jnp.arange(rounds + 1)) | (jnp.arange(rounds + 1) == rounds)

    # Theory gives each part its share of the penalty. Small parts need more, so the larger candidates keep more.
    sharing = parts ** (jnp.linspace(-1, 0, len(penalties)) if len(penalties) > 1 else jnp.array([-0.5]))

    def solve(part: list[Array]) -> tuple[Array, Array, Array]:
        gram, (weights, targets) = gram_matrix(part[0], gamma), (array.astype(jnp.float32) for array in part[1:])
        solution, converged = solve_weighted(gram, weights, targets, (penalties * sharing).astype(jnp.float32))
        return solution, jnp.tensordot(gram, solution, 1, precision="highest"), converged

    problems = [array.reshape(parts, capacity, -1) for array in (support, weight * kept, targets)]
    solutions, fitted, converged = jax.lax.map(solve, problems)
    solutions = solutions.reshape(parts * capacity, *solutions.shape[2:]) / parts

    def score(rows: Array) -> Array:
        if parts == 1:
            return take(fitted[0], rows)
        scores = kernel_product(take(support, rows), support, solutions.reshape(len(support), -1), gamma)
        return scores.reshape(len(rows), *solutions.shape[1:])

    if rounds:
        shrinkage = shrinkage / (deal_speakers(speakers, real, len(real)) * real + 1).max() ** 2
        matrices, losses = _validate(score, hard, jnp.where(real, fold, rounds), rounds, shrinkage)
        best = losses.argmin()
        coefficients = matmul(solutions[:, -1, best], matrices[best])
    else:
        best, losses = jnp.array(len(penalties) // 2), 0 * penalties
        coefficients = solutions[:, -1, best]
    state = RidgeState(space, support, coefficients.astype(jnp.float32), jnp.asarray(gamma, jnp.float32), present)
    return state, RidgeInfo(penalties[best], losses, converged.all())


def _validate(
    score: Callable[[Array], Array], hard: Array, fold: Int[Array, " clips"], rounds: int, shrinkage: Array
) -> tuple[Array, Array]:
    """Each penalty's calibration and loss, from scores of clips by the model that did not see their speaker."""
    size = min(len(fold), _MOST_CLIPS_VALIDATED)
    rows, count = rows_where(fold < rounds)
    rows, real = rows[:size], jnp.arange(size) < count
    scores = score(rows)[jnp.arange(size), jnp.minimum(take(fold, rows), rounds - 1)]
    # A class can only be judged where the model that held it out had other clips of it.
    in_fold = matmul(1.0 * (fold == jnp.arange(rounds)[:, None]), hard)
    truth = take(hard, rows) * real[:, None] * (in_fold < hard.sum(axis=0))[jnp.minimum(take(fold, rows), rounds - 1)]
    mass = truth * inverse_frequency_weights(truth.sum(axis=0))
    return jax.vmap(fit_calibration, (1, None, None))(scores, mass, shrinkage)


def ridge_scores(state: RidgeState, x: Float[Array, "clips features"]) -> Float[Array, "clips classes"]:
    """Each class's score, which after validation is a logit. A class that was absent in training scores -10,000."""
    scores = kernel_product(state.space(x), state.support, state.coefficients, state.gamma)
    return jnp.where(state.present, scores, -1e4)
