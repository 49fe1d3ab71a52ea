"""Kernel ridge on all clips and without each inner fold of speakers, whatever it is asked to learn."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from serjax.core.arrays import Scalar, matmul, rows_where, take
from serjax.core.data import Data, deal_speakers
from serjax.core.models.kernel import Space, gaussian_kernel, gram_matrix, kernel_product, mean_products
from serjax.core.models.kernel_solver import solve_weighted
from serjax.core.models.quadratic import MOST_MIXED, basis_of, collapse, leading_mixtures, part_gram, quadratic_gram
from serjax.core.shuffling import shuffled

MOST_CLIPS_EXACT = 16384
MOST_CLIPS_VALIDATED = 4096

_CLIPS_TO_VALIDATE = 2000
# With so many clips, the feature weights can do without those that validate.
_MANY_CLIPS = 5000
# What is left of the kernel between clips of two corpora, where the model is for one of them.
_ACROSS_CORPORA = 0.5


class RidgeLayout(NamedTuple):
    """Static sizes: `parts` models of up to `capacity` clips each, and `rounds` of `folds` inner folds to hold out.

    With a `rank`, the kernel is the Gaussian's expansion to second order, whose squared term has so many directions.
    """

    parts: int
    capacity: int
    folds: int = 0
    rounds: int = 0
    rank: int = 0

    @staticmethod
    def plan(
        clips: int, rows: int, speakers: int = 0, most_exact: int = MOST_CLIPS_EXACT, rank: int = 0
    ) -> "RidgeLayout":
        """For this many unmasked `clips` among `rows`. Sizes are rounded up so that folds share a program."""
        parts = 1 if clips <= most_exact and not rank else max(math.ceil(2 * clips / most_exact), 1)
        capacity = rows if parts == 1 and rows <= 2048 else 512 * math.ceil(clips / parts / 512)
        folds = min(speakers, 10 if parts * capacity >= _MANY_CLIPS else 5) if speakers > 1 else 0
        rounds = min(folds, math.ceil(_CLIPS_TO_VALIDATE * folds / (parts * capacity)))
        return RidgeLayout(parts, capacity, folds, rounds, rank)

    @property
    def schedule(self) -> np.ndarray:
        """The fold that each model holds out, with a row for each Gram matrix. The last model holds out none.

        A row's feature weights see none of its folds, so few folds can share a matrix, and many need their own.
        """
        models = np.arange(self.rounds + 1)
        return models[None] if 5 * self.rounds <= 2 * self.folds else models[:, None]


class Problem(NamedTuple):
    """What some models learn in one space. Their outputs share one weight for each clip, or have their own."""

    space: Space
    weights: Float[Array, "clips models #outputs"]
    targets: Float[Array, "clips models outputs"]


class Folded(NamedTuple):
    """The final model for each penalty, and the evidence by which to choose one.

    Attributes:
        data: The training clips, in the order of the other arrays.
        speakers: Their speakers, numbered from 0.
        fold: The inner fold that held each clip out, or -1.
        held_out_scores: Each such clip's scores by the model that did not see its speaker, and otherwise zeros.
        mixtures: What gives the squared term's directions, if the layout has a rank.
    """

    data: Data
    speakers: Int[Array, " clips"]
    fold: Int[Array, " clips"]
    held_out_scores: Float[Array, "clips penalties outputs"]
    space: Space
    support: Float[Array, "clips features"]
    mixtures: Float[Array, "m rank"] | None
    coefficients: Float[Array, "clips penalties outputs"]
    converged: Bool[Array, ""]
    iterations: Int[Array, ""]


def at_home(data: Data) -> Data:
    return data if data.foreign is None else data._replace(mask=data.mask & ~data.foreign)


def fit_folds(
    key: PRNGKeyArray,
    data: Data,
    layout: RidgeLayout,
    pose: Callable[[Data, Bool[Array, "clips models"]], Problem],
    penalties: Float[Array, " penalties"],
    gamma: Scalar,
) -> Folded:
    """`pose(data, held_out)` gives the problem of models that each hold out some clips. Its space must see none."""
    parts, capacity, folds, rounds, _ = layout
    data = _dealt(key, data, parts, capacity)
    home = at_home(data).mask
    speakers = deal_speakers(data.speakers, home, len(data.x)) if rounds else 0 * data.speakers
    fold = jnp.where(home & (speakers % max(folds, 1) < rounds), speakers % max(folds, 1), -1)

    @jax.jit
    def fit_without(held_out: Array) -> _Fit:
        return _fit(data, pose(data, held_out), data.mask & ~held_out.any(axis=1), layout, penalties, gamma)

    def fit_row(carry: tuple[_Fit, Array], numbers: Array) -> tuple[tuple[_Fit, Array], None]:
        held_out = fold[:, None] == numbers
        fit = fit_without(held_out)
        fit = fit._replace(iterations=carry[0].iterations + fit.iterations)
        return (fit, _with_scores(carry[1], fit, held_out, gamma) if rounds else carry[1]), None

    blank = jax.tree.map(jnp.zeros_like, fit_without.eval_shape(fold[:, None] == layout.schedule[0]))
    (fit, scores), _ = jax.lax.scan(fit_row, (blank, blank.coefficients[:, -1]), jnp.asarray(layout.schedule))
    return Folded(
        data,
        speakers,
        fold,
        scores,
        fit.space,
        fit.support,
        fit.mixtures,
        fit.coefficients[:, -1],
        fit.converged,
        fit.iterations,
    )


class _Fit(NamedTuple):
    """Models that share a space. `fitted` are its scores of the support itself, where there is one part."""

    space: Space
    support: Float[Array, "clips features"]
    mixtures: Float[Array, "m rank"] | None
    coefficients: Float[Array, "clips models penalties outputs"]
    fitted: Float[Array, "clips models penalties outputs"] | None
    converged: Bool[Array, ""]
    iterations: Int[Array, ""]


def _dealt(key: PRNGKeyArray, data: Data, parts: int, capacity: int) -> Data:
    """The unmasked clips in random order, as `parts` runs of `capacity` rows that each end in padding."""
    rows, count = rows_where(data.mask)
    turn = jnp.arange(parts * capacity).reshape(capacity, parts).T.ravel()
    rows = take(rows, shuffled(key, jnp.minimum(turn, count - 1), count))
    return jax.tree.map(lambda array: take(array, rows), data)._replace(mask=turn < count)


def _kernel(
    support: Array, seen: Array, layout: RidgeLayout, gamma: Scalar
) -> tuple[Callable[[Array], Array], Array | None]:
    """What gives a part's Gram matrix, and any mixtures, which are of clips that no model holds out."""
    if not layout.rank:
        return lambda points: gram_matrix(points, lambda a, b: gaussian_kernel(a, b, gamma)), None
    mixed, rank = min(MOST_MIXED, layout.capacity), min(layout.rank, support.shape[1])
    products = gram_matrix(support if layout.parts == 1 else support[:mixed], mean_products)
    mixtures = leading_mixtures(products[:mixed, :mixed], seen[:mixed], rank)
    if layout.parts == 1:  # Its products give the projections too.
        return lambda _: quadratic_gram(products, matmul(products[:, :mixed], mixtures), gamma), mixtures
    basis = basis_of(support, mixtures)
    return lambda points: part_gram(points, basis, gamma), mixtures


def _fit(data: Data, problem: Problem, seen: Array, layout: RidgeLayout, penalties: Array, gamma: Scalar) -> _Fit:
    support, parts = problem.space(data.x).astype(jnp.float16), layout.parts
    gram_of, mixtures = _kernel(support, seen, layout, gamma)
    # Theory gives each part its share of the penalty. Small parts need more, so the larger candidates keep more.
    sharing = parts ** (jnp.linspace(-1, 0, len(penalties)) if len(penalties) > 1 else jnp.array([-0.5]))
    corpora = None if data.foreign is None or data.corpora is None else data.corpora[:, None]

    def solve(part: tuple[Array, Array, Array, Array | None]) -> tuple[Array, Array | None, Array, Array]:
        gram, (weights, targets) = gram_of(part[0]), (array.astype(jnp.float32) for array in part[1:3])
        if part[3] is not None:
            gram *= jnp.where(part[3] == part[3].T, 1, _ACROSS_CORPORA).astype(gram.dtype)
        solution, converged, steps = solve_weighted(gram, weights, targets, (penalties * sharing).astype(jnp.float32))
        return solution, jnp.tensordot(gram, solution, 1, precision="highest") if parts == 1 else None, converged, steps

    in_parts = jax.tree.map(lambda a: a.reshape(parts, -1, *a.shape[1:]), (support, *problem[1:], corpora))
    solutions, fitted, converged, steps = jax.lax.map(solve, in_parts)
    coefficients = solutions.reshape(len(support), *solutions.shape[2:]) / parts
    if data.foreign is not None:
        coefficients *= jnp.where(data.foreign, _ACROSS_CORPORA, 1).astype(jnp.float32)[:, None, None, None]
    return _Fit(
        problem.space,
        support,
        mixtures,
        coefficients,
        None if fitted is None else fitted[0],
        converged.all(),
        steps.sum(),
    )


def _with_scores(scores: Array, fit: _Fit, held_out: Bool[Array, "clips models"], gamma: Scalar) -> Array:
    """`scores`, with each held-out clip's by the model that held it out. Of very many, the last stay 0."""
    rows, count = rows_where(held_out.any(axis=1))
    rows = rows[:MOST_CLIPS_VALIDATED]
    queries, coefficients = take(fit.support, rows), fit.coefficients.reshape(len(scores), -1)
    if fit.fitted is not None:
        found = take(fit.fitted, rows)
    elif fit.mixtures is None:
        found = kernel_product(queries, fit.support, coefficients, gamma)
    else:
        found = collapse(fit.support, fit.mixtures, coefficients, gamma)(queries)
    found = found.reshape(-1, *fit.coefficients.shape[1:])[jnp.arange(len(rows)), take(held_out, rows).argmax(axis=1)]
    return scores.at[jnp.where(jnp.arange(len(rows)) < count, rows, len(scores))].set(found, mode="drop")
