"""The weighted linear SVM: hinge loss, an unpenalised bias, one class against one."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import Scalar, matmul, matvec, ratio, rows_where, take
from serjax.core.blocks import dense_or_stepwise, map_in_batches
from serjax.core.data import Data
from serjax.core.models.hinge_dual import solve_dual
from serjax.core.models.hinge_newton import Plane, solve_clips, solve_features
from serjax.core.models.kernel import gram_matrix
from serjax.core.normalization.scaling import Scaling, column_ranges

# The signs and the costs of the clips for a pair of classes. A clip of another class costs nothing.
Problem = Callable[[Array], tuple[Array, Array]]


class SVMState(NamedTuple):
    """One hyperplane for each pair of classes, in scaled features. A positive margin favours the later class."""

    scaling: Scaling
    weights: Float[Array, "pairs features"]
    biases: Float[Array, " pairs"]
    present: Bool[Array, " classes"]


class SVMInfo(NamedTuple):
    """`iterations` counts each pair's steps of a loop whose length depends on the data."""

    converged: Bool[Array, " pairs"]
    iterations: Int[Array, " pairs"]


def fit_svm(
    data: Data,
    class_weights: Float[Array, " classes"],
    c: Scalar = 1.0,
    *,
    unit_range: bool = False,
    tolerance: Scalar = 1e-3,
    pair_clips: int | None = None,
) -> tuple[SVMState, SVMInfo]:
    """Minimises `|w|^2 / 2 + c * sum(weight * max(0, 1 - y * (w . x + b)))` for each pair of classes.

    Args:
        data: Training data. Soft targets count as their most probable class.
        class_weights: The weight of each class's clips.
        c: The complexity constant.
        unit_range: Scale each feature to a range of 1 on the training clips, as Weka's SMO does.
        tolerance: How far a margin may violate the optimality conditions, as in LIBSVM and Weka.
        pair_clips: The most clips that any two classes have, so that each pair is solved on its own rows alone. If two
            have more, there are NaN. It is static.

    Returns:
        The state for `svm_scores`, and whether each pair converged, in how many steps.

    >>> from serjax.core.data import make_data
    >>> data = make_data(jnp.array([[0.0], [4.0]]), jnp.array([0, 1]), classes=2)
    >>> state, info = fit_svm(data, jnp.ones(2))
    >>> round(float(svm_margins(state, jnp.array([[3.0]]))[0, 0]), 2), bool(info.converged.all())
    (0.5, True)
    """
    chex.assert_rank([data.x, class_weights], [2, 1])
    low, high, mean = column_ranges(data.x, data.mask)
    # The bias is free, so centring changes no answer. It makes the solvers converge sooner.
    scaling = Scaling(mean, ratio(1, high - low) if unit_range else 1.0 * (high > low))
    labels, present = data.labels, data.counts > 0
    costs = c * jnp.asarray(class_weights)[labels] * data.mask

    def problem(pair: Array) -> tuple[Array, Array]:
        involved = ((labels == pair[0]) | (labels == pair[1])) & present[pair].all()
        return jnp.where(labels == pair[1], 1.0, -1.0), costs * involved

    pairs = np.transpose(np.triu_indices(data.classes, 1))
    capacity = min(pair_clips or len(labels), len(labels))

    def by_newton() -> Plane:
        # The classes, two at a time, have no more clips than this. The matrix may hold many other corpora.
        rows, count = rows_where(data.mask)
        rows = rows[: capacity * -(-data.classes // 2)]
        real = jnp.arange(len(rows)) < count

        def among_those(pair: Array) -> tuple[Array, Array]:
            signs, costs = problem(pair)
            return take(signs, rows), take(costs, rows) * real

        points = jnp.where(real[:, None], scaling(take(data.x, rows)), 0)
        planes = _by_newton(points, among_those, pairs, capacity, tolerance)
        return planes._replace(bias=jnp.where(count > len(rows), jnp.nan, planes.bias))

    def by_coordinates() -> Plane:
        return jax.lax.map(lambda pair: solve_dual(data.x, scaling, *problem(pair), tolerance), pairs)

    has_choice = suits_coordinates(capacity, data.x.shape[1])
    weights, biases, converged, iterations = dense_or_stepwise(by_newton, by_coordinates) if has_choice else by_newton()
    return SVMState(scaling, weights, biases, present), SVMInfo(converged, iterations)


def suits_coordinates(pair_clips: int, features: int) -> bool:
    """Whether a CPU is quicker by coordinate descent: where a factorisation is large, or the classes easily parted."""
    return min(pair_clips, features) > 1280 or 256 < pair_clips <= 1.25 * features


def _by_newton(points: Array, problem: Problem, pairs: np.ndarray, capacity: int, tolerance: Scalar) -> Plane:
    """All pairs as one batch, each on its own rows. Where those are fewer than the features, by their products."""
    is_wide = capacity < points.shape[1]
    gram = gram_matrix(points, lambda a, b: matmul(a, b.T)) if is_wide else points

    def solve(pair: Array) -> Plane:
        signs, costs = problem(pair)
        rows, count = rows_where(costs > 0)
        rows = rows[:capacity]
        own = take(signs, rows), take(costs, rows) * (jnp.arange(capacity) < count), tolerance
        if is_wide:
            plane = solve_clips(take(take(gram, rows).T, rows), *own)
            plane = plane._replace(weights=jnp.zeros(len(points), points.dtype).at[rows].add(plane.weights))
        else:
            plane = solve_features(take(points, rows), *own)
        return plane._replace(bias=jnp.where(count > capacity, jnp.nan, plane.bias))

    planes = map_in_batches(solve, pairs, capacity * (len(points) if is_wide else points.shape[1]))
    return planes._replace(weights=matmul(planes.weights, points)) if is_wide else planes


def svm_margins(state: SVMState, x: Float[Array, "clips features"]) -> Float[Array, "clips pairs"]:
    """The signed margin `w . x + b` for each pair of classes. A positive one favours the later class.

    Args:
        state: From `fit_svm`.
        x: Features, one row a clip.

    Returns:
        One row a clip, with the pairs in the order of `numpy.triu_indices`.

    >>> from serjax import make_data
    >>> data = make_data(jnp.array([[0.0], [1.0], [8.0], [9.0]]), jnp.array([0, 0, 1, 1]), classes=2)
    >>> (svm_margins(fit_svm(data, jnp.ones(2))[0], data.x)[:, 0] > 0).tolist()
    [False, False, True, True]
    """
    z, is_binary = state.scaling(x), len(state.weights) == 1
    return (matvec(z, state.weights[0])[:, None] if is_binary else matmul(z, state.weights.T)) + state.biases


def svm_scores(state: SVMState, x: Float[Array, "clips features"]) -> Float[Array, "clips classes"]:
    """Each class's pairwise wins, plus under a third of a win from its summed margins to break ties.

    Args:
        state: From `fit_svm`.
        x: Features, one row a clip.

    Returns:
        A score for each clip and class. A class that was absent in training scores -1.

    >>> from serjax import make_data
    >>> data = make_data(jnp.array([[0.0], [1.0], [8.0], [9.0]]), jnp.array([0, 0, 1, 1]), classes=2)
    >>> svm_scores(fit_svm(data, jnp.ones(2))[0], data.x).argmax(axis=1).tolist()
    [0, 0, 1, 1]
    """
    first, second = np.triu_indices(len(state.present), 1)
    contested = state.present[first] & state.present[second]
    margins, one_hot = svm_margins(state, x) * contested, np.eye(len(state.present), dtype=np.float32)
    wins = matmul(1.0 * (margins > 0), one_hot[second]) + matmul(1.0 * (contested & (margins <= 0)), one_hot[first])
    lead = matmul(margins, one_hot[second] - one_hot[first])
    return jnp.where(state.present, wins + lead / (3 * (1 + jnp.abs(lead))), -1.0)
