import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from serjax import confidence_vote, majority_vote, similarity_weights, two_stage_vote


def test_an_odd_vote_is_the_mode():
    scores = np.random.default_rng(0).normal(size=(3, 5, 200, 2))
    first_stage = stats.mode(scores.argmax(axis=-1), axis=1).mode
    np.testing.assert_array_equal(majority_vote(scores[0]).argmax(axis=-1), first_stage[0])
    np.testing.assert_array_equal(two_stage_vote(scores).argmax(axis=-1), stats.mode(first_stage).mode)


@pytest.mark.parametrize("vote", [majority_vote, confidence_vote])
@pytest.mark.parametrize("sure", [False, True])
def test_swapping_the_classes_swaps_every_answer_of_an_even_vote(vote, sure):
    positive = np.random.default_rng(0).random((4, 500))
    scores = np.stack([1 - positive, positive], axis=-1)
    scores = scores.round() if sure else scores
    np.testing.assert_array_equal(vote(scores).argmax(axis=-1), 1 - vote(scores[..., ::-1]).argmax(axis=-1))


def test_confidence_and_weights_can_outvote_a_majority():
    scores = jnp.array([[0.6, 0.4], [0.6, 0.4], [0.0, 1.0]])
    np.testing.assert_allclose(majority_vote(scores), [2 / 3, 1 / 3])
    np.testing.assert_allclose(confidence_vote(scores), [0.4, 0.6], rtol=1e-6)
    np.testing.assert_allclose(majority_vote(scores, jnp.array([1.0, 1, 3])), [0.4, 0.6], rtol=1e-6)


def test_similarity_is_the_squared_cosine_of_the_nearest_samples():
    samples = jnp.array([[[1.0, 0], [-5, 0]], [[2, 2], [-1, 0]], [[-1, 0], [-1, -1]]])
    np.testing.assert_allclose(similarity_weights(jnp.array([[3.0, 0]]), samples, 1).ravel(), [1, 0.5, 0], atol=1e-6)
