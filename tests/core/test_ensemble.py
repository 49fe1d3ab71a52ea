import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import serjax
from serjax import Training, member_log_probs, mlp_log_probs, train_mlp
from serjax.core.models.ensemble import train_members
from tests.toys import blobs

KEY, SHORT = jax.random.key(0), Training(hidden=8, min_steps=60, epochs=1)


@pytest.mark.parametrize("devices", [1, 2, 3])
def test_the_vmapped_ensemble_equals_members_trained_one_by_one(devices):
    data, keys = blobs(), jax.random.split(KEY, 5)
    subsets = np.asarray(jax.jit(serjax.balanced_subsets, static_argnums=2)(KEY, data, 5))
    one = jax.jit(
        lambda key, subset: mlp_log_probs(train_mlp(key, data.x, subset[:, None] * data.targets, SHORT, 60), data.x)
    )
    with serjax.sharded(jax.devices()[:devices]):
        params = jax.jit(train_members)(keys, data, subsets, SHORT, 60)
    assert len(params["hidden"]["kernel"].devices()) == devices
    np.testing.assert_allclose(member_log_probs(params, data.x), [one(*pair) for pair in zip(keys, subsets)], atol=1e-4)


def test_training_follows_adam_written_as_a_plain_loop():
    """With as many clips as a batch holds, every step sees them all, so their order does not matter."""
    data, training = blobs((60, 25, 15), features=5), Training(hidden=4, weight_decay=0.5, learning_rate=0.01)
    start, end = (jax.device_get(train_mlp(KEY, data.x, data.targets, training, steps)) for steps in (0, 20))
    p = [start[layer][part].astype(float) for layer in ("hidden", "output") for part in ("kernel", "bias")]
    first, second = [0] * 4, [0] * 4
    for step in range(1, 21):
        hidden = special.expit(data.x @ p[0].T + p[1])
        error = special.softmax(hidden @ p[2].T + p[3], axis=1) - data.targets
        back = error @ p[2] * hidden * (1 - hidden)
        for at, total in enumerate(
            [back.T @ data.x + 0.5 * p[0], back.sum(0), error.T @ hidden + 0.5 * p[2], error.sum(0)]
        ):
            first[at], second[at] = 0.9 * first[at] + 0.1 * total / 100, 0.999 * second[at] + 0.001 * (total / 100) ** 2
            p[at] = p[at] - 0.01 * first[at] / (1 - 0.9**step) / (np.sqrt(second[at] / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(end["hidden"]["kernel"], p[0], atol=1e-4)
    np.testing.assert_allclose(end["output"]["bias"], p[3], atol=1e-4)


def test_training_of_a_fixed_length_can_be_differentiated():
    data = blobs(features=5)

    @jax.jit
    def loss(rate):
        params = train_mlp(KEY, data.x, data.targets, Training(hidden=4, learning_rate=rate), steps=10)
        return -(mlp_log_probs(params, data.x) * data.targets).mean()

    assert float(jax.grad(loss)(0.01)) == pytest.approx(float(loss(0.0101) - loss(0.0099)) / 0.0002, rel=0.02)


@pytest.mark.slow
def test_the_ensemble_runs_in_a_callers_scan_and_vmap_and_a_seed_reproduces_it():
    data = blobs()

    def fit(seed):
        return serjax.representation(serjax.fit_ensemble(jax.random.key(seed), data, 4, "random", SHORT)[0], data.x)

    _, found = jax.lax.scan(lambda _, seeds: (None, jax.vmap(fit)(seeds)), None, jnp.array([[0, 1], [1, 0]]))
    assert found.shape == (2, 2, 140, 12)
    np.testing.assert_allclose(found[0, 0], found[1, 1], atol=1e-6)
    assert abs(found[0, 0] - found[0, 1]).max() > 0.01


def test_out_of_fold_outputs_ignore_the_speakers_own_labels():
    data = blobs()
    own = data.speakers == 0
    relabelled = data._replace(targets=np.where(own[:, None], np.roll(data.targets, 1, axis=1), data.targets))
    outputs = jax.jit(lambda data: serjax.out_of_fold_representation(KEY, data, 4, 3, training=SHORT))
    np.testing.assert_array_equal(outputs(data)[own], outputs(relabelled)[own])
    assert abs(outputs(data) - outputs(relabelled)).max() > 1e-3


def test_fusion_rules_follow_their_definitions():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), (5, 7))
    rules = {serjax.fuse_max: np.max, serjax.fuse_avg: np.mean, serjax.fuse_log: stats.gmean}
    for fuse, plain in rules.items():
        expected = plain(probabilities, axis=0)
        np.testing.assert_allclose(
            np.exp(fuse(jnp.log(probabilities))), expected / expected.sum(1, keepdims=True), rtol=1e-5
        )
