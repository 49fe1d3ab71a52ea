"""Votes among classifiers (Schuller et al., sections 4 and 5.3), and weighting voters by similarity (section 6).

The tie rule favours no class: among tied classes the larger sum of the voters' scores wins, and if that is tied too,
the class that the first voter prefers.
"""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from serjax.core.arrays import matmul

_CLOSE = 1e-6


def _with_ties_broken(shares: Array, scores: Array) -> Array:
    """`shares`, with the winner of a tie raised just enough for `argmax` to find it."""
    leaders = winners = shares >= shares.max(axis=-1, keepdims=True) - _CLOSE
    for evidence in (scores.sum(axis=0), scores[0]):
        evidence = jnp.where(winners, evidence, -jnp.inf)
        winners &= evidence == evidence.max(axis=-1, keepdims=True)
    return shares + 3 * _CLOSE * (winners & (leaders.sum(axis=-1, keepdims=True) > 1))


@jax.jit
def confidence_vote(
    probabilities: Float[Array, "voters *batch classes"], weights: Float[Array, "voters *batch"] | None = None
) -> Float[Array, "*batch classes"]:
    """The weighted mean of the voters' probabilities: the paper's vote for random forests.

    Args:
        probabilities: Each voter's, along the first axis.
        weights: Each voter's weight, or its weight for each clip. By default, equal.

    Returns:
        Probabilities, with the winner of a tie raised slightly.

    >>> confidence_vote(jnp.array([[0.5, 0.5], [0.0, 1.0]])).tolist()
    [0.25, 0.75]
    """
    return _with_ties_broken(_mean(probabilities, weights), probabilities)


@jax.jit
def majority_vote(
    scores: Float[Array, "voters *batch classes"], weights: Float[Array, "voters *batch"] | None = None
) -> Float[Array, "*batch classes"]:
    """Each class's share of the votes. A voter backs its best class, and splits its vote if it has several.

    Args:
        scores: Each voter's, along the first axis.
        weights: Each voter's weight, or its weight for each clip. By default, equal.

    Returns:
        Shares, with the winner of a tie raised slightly.

    >>> majority_vote(jnp.array([[0.6, 0.4], [0.1, 0.9]])).argmax()  # One vote each: the surer voter wins.
    Array(1, dtype=int32)
    """
    best = scores == scores.max(axis=-1, keepdims=True)
    return _with_ties_broken(_mean(best / best.sum(axis=-1, keepdims=True), weights), scores)


@jax.jit
def two_stage_vote(
    scores: Float[Array, "learners corpora *batch classes"], by_confidence: Bool[Array, " learners"] | None = None
) -> Float[Array, "*batch classes"]:
    """A vote over corpora for each learner, then a majority vote among the learners.

    Args:
        scores: Those of each learner and training corpus, along the first two axes.
        by_confidence: True for a learner whose first vote is a `confidence_vote`, as the paper's forest's is.

    Returns:
        Each class's share of the learners' votes.

    >>> two_stage_vote(jnp.eye(2)[jnp.array([[0, 1, 1], [1, 1, 0], [0, 0, 0]])]).argmax()
    Array(1, dtype=int32)
    """
    votes = jax.vmap(majority_vote)(scores)
    if by_confidence is not None:
        votes = jax.vmap(jnp.where)(by_confidence, jax.vmap(confidence_vote)(scores), votes)
    return majority_vote(votes)


def _mean(values: Array, weights: Array | None) -> Array:
    if weights is None:
        return values.mean(axis=0)
    weights = jnp.reshape(weights, weights.shape + (1,) * (values.ndim - weights.ndim)) + 1e-12
    return (values * weights).sum(axis=0) / weights.sum(axis=0)


def similarity_weights(
    x: Float[Array, "clips features"], samples: Float[Array, "corpora samples features"], neighbours: int = 5
) -> Float[Array, "corpora clips"]:
    """How like each corpus each clip is: the squared mean cosine with its nearest samples of that corpus.

    Features should be z-scores. Every corpus gives as many samples, so that a large one is not favoured.

    Args:
        x: The clips to be voted on.
        samples: Clips of each training corpus.
        neighbours: How many of the nearest samples count. It is static.

    Returns:
        A weight from 0 to 1 for each corpus and clip.

    >>> similarity_weights(jnp.array([[2.0, 0.0]]), jnp.eye(2)[:, None]).tolist()
    [[1.0], [0.0]]
    """
    chex.assert_rank([x, samples], [2, 3])

    def length(vectors: Array) -> Array:
        return jnp.sqrt((vectors**2).sum(axis=-1)) + 1e-12

    cosines = matmul(x, samples.reshape(-1, x.shape[1]).T).reshape(len(x), *samples.shape[:2]) / length(samples)
    nearest, _ = jax.lax.top_k(cosines, min(neighbours, samples.shape[1]))
    return jnp.maximum(nearest.mean(axis=-1).T / length(x), 0) ** 2
