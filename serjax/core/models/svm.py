"""The weighted linear SVM: hinge loss, an unpenalised bias, one class against one."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import Scalar, matmul, ratio
from serjax.core.data import Data
from serjax.core.models.hinge_dual import solve_dual
from serjax.core.models.hinge_gram import solve_gram
from serjax.core.models.hinge_primal import solve_primal
from serjax.core.normalization.scaling import Scaling, column_ranges

# Newton's method factorises a features x features matrix at every step.
_MOST_FEATURES_FOR_NEWTON = 1000


class SVMState(NamedTuple):
    """One hyperplane for each pair of classes, in scaled features. A positive margin favours the later class."""

    scaling: Scaling
    weights: Float[Array, "pairs features"]
    biases: Float[Array, " pairs"]
    present: Bool[Array, " classes"]


class SVMInfo(NamedTuple):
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
        pair_clips: The most clips that any two classes have. If it is given, all pairs are solved at once from the
            Gram matrix, which is faster where clips are few. It is static.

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
    # The bias is free, so centring changes no answer. It makes both solvers converge sooner.
    scaling = Scaling(mean, ratio(1, high - low) if unit_range else 1.0 * (high > low))
    solve = solve_primal if data.x.shape[1] <= _MOST_FEATURES_FOR_NEWTON else solve_dual
    labels, present = data.labels, data.counts > 0
    costs = c * jnp.asarray(class_weights)[labels] * data.mask

    def problem(pair: Array) -> tuple[Array, Array]:
        involved = ((labels == pair[0]) | (labels == pair[1])) & present[pair].all()
        return jnp.where(labels == pair[1], 1.0, -1.0), costs * involved

    pairs = np.transpose(np.triu_indices(data.classes, 1))
    if pair_clips is None:
        planes = jax.lax.map(lambda pair: solve(data.x, scaling, *problem(pair), tolerance), pairs)
    else:
        points = jnp.where(data.mask[:, None], scaling(data.x), 0)
        gram = matmul(points, points.T)
        planes = jax.vmap(lambda pair: solve_gram(gram, *problem(pair), pair_clips, tolerance))(pairs)
        planes = planes._replace(weights=matmul(planes.weights, points))
    weights, biases, converged, iterations = planes
    return SVMState(scaling, weights, biases, present), SVMInfo(converged, iterations)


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
    return matmul(state.scaling(x), state.weights.T) + state.biases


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
