"""Confusion matrices, and the accuracies that follow from them. Results are fractions, not percent."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import AnyArray, check_labels, full_mask, ratio


def confusion_matrix(
    truth: Int[AnyArray, " clips"],
    predicted: Int[AnyArray, " clips"],
    classes: int,
    mask: Bool[AnyArray, " clips"] | None = None,
) -> Float[Array, "classes classes"]:
    """Counts with the true class in rows and the predicted one in columns.

    An unmasked label outside `range(classes)` is an error or, under `jit`, makes every count NaN.

    Args:
        truth: Each clip's class.
        predicted: Its answer.
        classes: How many there are. It is static.
        mask: False for clips not to count.

    Returns:
        A square matrix of counts.

    >>> confusion_matrix(jnp.array([0, 0, 1]), jnp.array([0, 1, 1]), 2).tolist()
    [[1.0, 1.0], [0.0, 1.0]]
    """
    chex.assert_rank([truth, predicted], 1)
    chex.assert_equal_shape([truth, predicted])
    for labels in (truth, predicted):
        check_labels(labels, classes, mask)
    return _count(truth, predicted, classes, mask)


@partial(jax.jit, static_argnames="classes")
def _count(truth: Array, predicted: Array, classes: int, mask: Array | None) -> Array:
    used, pairs = full_mask(mask, len(truth)), (truth.astype(int), predicted.astype(int))
    counts = jnp.zeros((classes, classes), int).at[pairs].add(used, mode="drop", wrap_negative_indices=False)
    return jnp.where(counts.sum() == used.sum(), counts.astype(float), jnp.nan)


@jax.jit
def recalls(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[Array, "*batch classes"]:
    """The share of each class's clips that were recognised: `diagonal / row sums`.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction for each class, and NaN for one with no clips.

    >>> recalls(jnp.array([[6, 2], [1, 1]])).tolist()
    [0.75, 0.5]
    """
    totals = confusion.sum(axis=-1)
    return jnp.where(totals > 0, ratio(_hits(confusion), totals), jnp.nan)


@jax.jit
def mean_recall(
    hits: Float[AnyArray, "*batch classes"], totals: Float[AnyArray, "*batch classes"]
) -> Float[Array, "*batch"]:
    """UA from each class's hits and clips."""
    return ratio(hits, totals).sum(axis=-1) / (totals > 0).sum(axis=-1)


@jax.jit
def unweighted_accuracy(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[Array, "*batch"]:
    """UA: `mean(recall)` over the classes that have clips.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction.

    >>> float(unweighted_accuracy(jnp.array([[6, 2], [1, 1]])))
    0.625
    """
    return mean_recall(_hits(confusion), confusion.sum(axis=-1))


@jax.jit
def weighted_accuracy(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[Array, "*batch"]:
    """WA: the share of all clips that were recognised, `trace / sum`.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction.

    >>> float(weighted_accuracy(jnp.array([[8, 2], [1, 1]])))
    0.75
    """
    return _hits(confusion).sum(axis=-1) / confusion.sum(axis=(-2, -1))


@jax.jit
def macro_f1(confusion: Float[AnyArray, "*batch classes classes"]) -> Float[Array, "*batch"]:
    """`mean(2 * hits / (clips + predictions))` over the classes that have either, as scikit-learn computes it.

    Args:
        confusion: Counts, with the true class in rows.

    Returns:
        A fraction.

    >>> float(macro_f1(jnp.array([[3, 1], [1, 3]])))
    0.75
    """
    return mean_recall(2 * _hits(confusion), confusion.sum(axis=-1) + confusion.sum(axis=-2))


def _hits(confusion: Array) -> Array:
    return jnp.diagonal(confusion, axis1=-2, axis2=-1)
