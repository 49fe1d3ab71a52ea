"""Class-balanced kernel ridge regression onto class distributions, with its penalty chosen on held-out speakers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from serjax.core.arrays import Scalar, matmul, ratio, rows_where, take
from serjax.core.data import Data, deal_speakers, variance_within_speakers
from serjax.core.models.kernel import Space, fit_space, gram_matrix, kernel_product
from serjax.core.models.kernel_solver import solve_weighted
from serjax.core.resampling.weights import inverse_frequency_weights
from serjax.core.scoring.calibration import fit_calibration
from serjax.core.shuffling import shuffled

MOST_CLIPS_EXACT = 16384

_CLIPS_TO_VALIDATE = 2000
# With so many clips, the feature weights can do without those that validate.
_MANY_CLIPS = 5000
_MOST_CLIPS_VALIDATED = 4096
# What is left of the kernel between clips of two corpora, where the model is for one of them.
_ACROSS_CORPORA = 0.5
# What is learnt from fewer speakers than this, beyond a temperature, does not carry over to others.
_FEWEST_WITNESSES = 5.5
# A Gaussian prior on the entries of calibration's correction. It keeps a few clips of noise from looking sure.
_PRIOR_PRECISION = 25.0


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
        folds = min(speakers, 10 if parts * capacity >= _MANY_CLIPS else 5) if speakers > 1 else 0
        return RidgeLayout(
            parts, capacity, folds, min(folds, math.ceil(_CLIPS_TO_VALIDATE * folds / (parts * capacity)))
        )

    @property
    def schedule(self) -> np.ndarray:
        """The fold that each model holds out, with a row for each Gram matrix. The last model holds out none.

        A row's feature weights see none of its folds, so few folds can share a matrix, and many need their own.
        """
        models = np.arange(self.rounds + 1)
        return models[None] if 5 * self.rounds <= 2 * self.folds else models[:, None]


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
) -> tuple[RidgeState, RidgeInfo]:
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
    parts, capacity, folds, rounds = layout
    penalties = jnp.atleast_1d(jnp.asarray(penalties, jnp.float32))
    data, middle = _dealt(key, data, parts, capacity), len(penalties) // 2
    home = data if data.foreign is None else data._replace(mask=data.mask & ~data.foreign)
    speakers = deal_speakers(data.speakers, home.mask, len(data.x)) if rounds else 0 * data.speakers
    fold = jnp.where(home.mask & (speakers % max(folds, 1) < rounds), speakers % max(folds, 1), -1)

    def fit_row(carry: tuple[_Fit, Array], numbers: Array) -> tuple[tuple[_Fit, Array], None]:
        held_out = fold[:, None] == numbers
        fit = _fit(data, held_out, parts, penalties, gamma, relevance, emphasis)
        return (fit, _with_scores(carry[1], fit, held_out, gamma) if rounds else carry[1]), None

    nothing = jnp.zeros((len(fold), layout.schedule.shape[1]), bool)
    blank = jax.tree.map(
        jnp.zeros_like, jax.eval_shape(lambda: _fit(data, nothing, parts, penalties, gamma, relevance, emphasis))
    )
    (fit, scores), _ = jax.lax.scan(fit_row, (blank, blank.coefficients[:, -1]), jnp.asarray(layout.schedule))
    best, losses, coefficients = jnp.array(middle), 0 * penalties, fit.coefficients[:, -1, middle]
    if rounds:
        witnesses = _witnesses(home, speakers)
        matrices, losses = _calibrate(scores, data, fold, rounds, shrinkage, witnesses)
        best = jnp.where(witnesses < _FEWEST_WITNESSES, middle, losses.argmin())
        coefficients = matmul(fit.coefficients[:, -1, best], matrices[best]).astype(jnp.float32)
    state = RidgeState(fit.space, fit.support, coefficients, jnp.asarray(gamma, jnp.float32), data.mass.sum(axis=0) > 0)
    return state, RidgeInfo(penalties[best], losses, fit.converged)


class _Fit(NamedTuple):
    """Models that share a space. `fitted` are its scores of the support itself, where there is one part."""

    space: Space
    support: Float[Array, "clips features"]
    coefficients: Float[Array, "clips models penalties classes"]
    fitted: Float[Array, "clips models penalties classes"] | None
    converged: Bool[Array, ""]


def _dealt(key: PRNGKeyArray, data: Data, parts: int, capacity: int) -> Data:
    """The unmasked clips in random order, as `parts` runs of `capacity` rows that each end in padding."""
    rows, count = rows_where(data.mask)
    turn = jnp.arange(parts * capacity).reshape(capacity, parts).T.ravel()
    rows = take(rows, shuffled(key, jnp.minimum(turn, count - 1), count))
    return jax.tree.map(lambda array: take(array, rows), data)._replace(mask=turn < count)


def _one_hot_labels(data: Data) -> Float[Array, "clips classes"]:
    return jax.nn.one_hot(data.labels, data.classes) * data.mask[:, None]


def _fit(
    data: Data,
    held_out: Bool[Array, "clips models"],
    parts: int,
    penalties: Array,
    gamma: Scalar,
    relevance: Scalar,
    emphasis: Scalar,
) -> _Fit:
    space = fit_space(data.x, _one_hot_labels(data) * ~held_out.any(axis=1, keepdims=True), relevance, emphasis)
    support, mass = space(data.x).astype(jnp.float16), balanced_mass(data)
    weights = jax.vmap(lambda out: balanced_mass(data._replace(mask=data.mask & ~out)).sum(axis=1), 1, 1)(held_out)
    present = mass.sum(axis=0) > 0
    targets = ratio(mass, mass.sum(axis=1, keepdims=True)) - present / present.sum()
    # Theory gives each part its share of the penalty. Small parts need more, so the larger candidates keep more.
    sharing = parts ** (jnp.linspace(-1, 0, len(penalties)) if len(penalties) > 1 else jnp.array([-0.5]))

    corpora = None if data.foreign is None else data.corpora

    def solve(part: tuple[Array, Array, Array, Array | None]) -> tuple[Array, Array | None, Array]:
        gram, (weights, targets) = gram_matrix(part[0], gamma), (array.astype(jnp.float32) for array in part[1:3])
        if part[3] is not None:
            gram *= jnp.where(part[3] == part[3].T, 1, _ACROSS_CORPORA).astype(gram.dtype)
        solution, converged = solve_weighted(gram, weights, targets, (penalties * sharing).astype(jnp.float32))
        return solution, jnp.tensordot(gram, solution, 1, precision="highest") if parts == 1 else None, converged

    problems = jax.tree.map(lambda a: a.reshape(parts, len(a) // parts, -1), (support, weights, targets, corpora))
    solutions, fitted, converged = jax.lax.map(solve, problems)
    coefficients = solutions.reshape(len(support), *solutions.shape[2:]) / parts
    if data.foreign is not None:
        coefficients *= jnp.where(data.foreign, _ACROSS_CORPORA, 1).astype(jnp.float32)[:, None, None, None]
    return _Fit(space, support, coefficients, None if fitted is None else fitted[0], converged.all())


def _with_scores(scores: Array, fit: _Fit, held_out: Bool[Array, "clips models"], gamma: Scalar) -> Array:
    """`scores`, with each held-out clip's by the model that held it out. Of very many, the last stay 0."""
    rows, count = rows_where(held_out.any(axis=1))
    rows = rows[:_MOST_CLIPS_VALIDATED]
    if fit.fitted is None:
        found = kernel_product(take(fit.support, rows), fit.support, fit.coefficients.reshape(len(scores), -1), gamma)
    else:
        found = take(fit.fitted, rows)
    found = found.reshape(-1, *fit.coefficients.shape[1:])[jnp.arange(len(rows)), take(held_out, rows).argmax(axis=1)]
    return scores.at[jnp.where(jnp.arange(len(rows)) < count, rows, len(scores))].set(found, mode="drop")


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
    rows = rows[:_MOST_CLIPS_VALIDATED]
    truth = take(truth, rows) * (jnp.arange(len(rows)) < count)[:, None]
    shrinkage = shrinkage / witnesses**2 + _PRIOR_PRECISION / jnp.maximum(truth.sum(), 1)
    shrinkage = jnp.where(witnesses < _FEWEST_WITNESSES, jnp.inf, shrinkage)
    mass = truth * inverse_frequency_weights(truth.sum(axis=0))
    return jax.vmap(fit_calibration, (1, None, None))(take(scores, rows), mass, shrinkage)


def ridge_scores(state: RidgeState, x: Float[Array, "clips features"]) -> Float[Array, "clips classes"]:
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
    scores = kernel_product(state.space(x), state.support, state.coefficients, state.gamma)
    return jnp.where(state.present, scores, -1e4)
