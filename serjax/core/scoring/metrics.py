"""Confusion matrices, and the accuracies that follow from them. Results are fractions, not percent."""

import chex
import numpy as np
from jaxtyping import Bool, Float, Int

from serjax.core.arrays import AnyArray, check_labels, matmul, namespace


def confusion_matrix(
    truth: Int[AnyArray, " clips"],
    predicted: Int[AnyArray, " clips"],
    classes: int,
    mask: Bool[AnyArray, " clips"] | None = None,
) -> Float[AnyArray, "classes classes"]:
    """Counts with the true class in rows and the predicted one in columns.

    An unmasked label outside `range(classes)` is an error or, under `jit`, makes every count NaN.

    Args:
        truth: Each clip's class.
        predicted: Its answer.
        classes: How many there are. It is static.
        mask: False for clips not to count.

    Returns:
        A square matrix of counts.

    >>> confusion_matrix(np.array([0, 0, 1]), np.array([0, 1, 1]), 2).tolist()
    [[1.0, 1.0], [0.0, 1.0]]
    """
    chex.assert_rank([truth, predicted], 1)
    chex.assert_equal_shape([truth, predicted])
    for labels in (truth, predicted):
        check_labels(labels, classes, mask)
    xp = namespace(truth, predicted, mask)
    used = xp.ones(len(truth), bool) if mask is None else xp.asarray(mask, bool)
    rows, columns = (1.0 * ((labels[:, None] == np.arange(classes)) & used[:, None]) for labels in (truth, predicted))
    counts = np.matmul(rows.T, columns) if xp is np else matmul(rows.T, columns)
    return xp.where(((rows.any(axis=1) & columns.any(axis=1)) == used).all(), counts, xp.nan)


def recalls(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[AnyArray, "*batch classes"]:
    """The share of each class's clips that were recognised: `diagonal / row sums`.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction for each class, and NaN for one with no clips.

    >>> recalls(np.array([[8, 2], [1, 1]])).tolist()
    [0.8, 0.5]
    """
    xp, totals = namespace(confusion), confusion.sum(axis=-1)
    return xp.where(totals > 0, _hits(confusion) / xp.where(totals > 0, totals, 1), xp.nan)


def mean_recall(
    hits: Float[AnyArray, "*batch classes"], totals: Float[AnyArray, "*batch classes"]
) -> Float[AnyArray, "*batch"]:
    """UA from each class's hits and clips."""
    present = totals > 0
    return (hits / namespace(totals).where(present, totals, 1)).sum(axis=-1) / present.sum(axis=-1)


def unweighted_accuracy(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[AnyArray, "*batch"]:
    """UA: `mean(recall)` over the classes that have clips.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction.

    >>> float(unweighted_accuracy(np.array([[8, 2], [1, 1]])))
    0.65
    """
    return mean_recall(_hits(confusion), confusion.sum(axis=-1))


def weighted_accuracy(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[AnyArray, "*batch"]:
    """WA: the share of all clips that were recognised, `trace / sum`.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction.

    >>> float(weighted_accuracy(np.array([[8, 2], [1, 1]])))
    0.75
    """
    return _hits(confusion).sum(axis=-1) / confusion.sum(axis=(-2, -1))


def macro_f1(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[AnyArray, "*batch"]:
    """`mean(2 * hits / (clips + predictions))` over the classes that have either, as scikit-learn computes it.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction.

    >>> float(macro_f1(np.array([[3, 1], [1, 3]])))
    0.75
    """
    return mean_recall(2 * _hits(confusion), confusion.sum(axis=-1) + confusion.sum(axis=-2))


def _hits(confusion: AnyArray) -> AnyArray:
    return namespace(confusion).diagonal(confusion, axis1=-2, axis2=-1)
