"""Every public function of the core gives its plain result under each of JAX's transformations and types."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import serjax
from serjax import core
from serjax.core.encoders.transformer import Layer
from tests.toys import blobs, toy_dataset

KEY, SHORT = jax.random.key(0), serjax.Training(hidden=4, epochs=1, min_steps=10)
# Enough clips that a count in bfloat16 would go wrong, with values that it holds exactly.
DATA = blobs((200, 70, 30), features=4)
X = np.asarray(DATA.x.astype(jnp.bfloat16), np.float32)
LABELS, SPEAKERS, ONES = DATA.labels.astype(np.int32), DATA.speakers, np.ones(3, np.float32)
CAPACITY = int(core.smote_count(DATA.counts))
SHAPE = core.WhisperShape(bands=8, width=4, heads=2, layers=1, hidden=8, frames=4)


def data(x):
    return DATA._replace(x=x)


def voters(x):
    return x.reshape(3, 100, 4)


def confusion(x):
    return abs(x[:4])


def waveform(x):
    return x.ravel() / 8


def members(x):
    return core.fit_ensemble(KEY, data(x), 2, training=SHORT)[0]


def encoded(x):
    frames, real = np.zeros((4, 4), "f"), np.ones(4, bool)
    front = jax.eval_shape(SHAPE.front.init, KEY, np.zeros(1200, "f"), 1200, real)["params"]
    layers = jax.eval_shape(jax.vmap(lambda key: Layer(SHAPE.stack).init(key, frames, real)["params"]), KEY[None])
    shapes = {"front": front, "stack": {"layers": layers}}
    params = jax.tree.map(lambda leaf: np.sin(np.arange(leaf.size, dtype="f")).reshape(leaf.shape), shapes)
    states = core.encoder_states(SHAPE, params, x.ravel())
    return (
        core.encoder_layers(SHAPE, params["stack"], states[0], real),
        core.encoder_embedding(SHAPE, params, x.ravel(), pooling="speech"),
    )


# Each is a function of one float array. Those of the first group can be differentiated with respect to it.
SMOOTH = {
    "bootstrap_ua": lambda x: core.bootstrap_ua(KEY, abs(x), np.full(x.shape, 9, "f"), 8),
    "calibration_error": lambda x: core.calibration_error(abs(x) / 8, LABELS),
    "ccc ccc_loss pearson rmse": lambda x: [
        figure(X[:, ::-1] + X, x, LABELS < 2, 1.0 + SPEAKERS)
        for figure in (core.ccc, core.ccc_loss, core.pearson, core.rmse)
    ],
    "confidence_vote": lambda x: core.confidence_vote(abs(voters(x))),
    "cshe fit_cshe": lambda x: core.cshe(x, SPEAKERS, core.fit_cshe(x, SPEAKERS < 5)),
    "fit_zscore": lambda x: core.fit_zscore(x, SPEAKERS < 6)(x),
    "zscore_within": lambda x: core.zscore_within(x, SPEAKERS // 7),
    "fuse_avg fuse_log fuse_max": lambda x: [fuse(voters(x)) for fuse in (core.fuse_avg, core.fuse_log, core.fuse_max)],
    "inverse_frequency_weights upsampling_weights": lambda x: [
        weigh(abs(x[:, 0])) for weigh in (core.inverse_frequency_weights, core.upsampling_weights)
    ],
    "recalls unweighted_accuracy weighted_accuracy macro_f1": lambda x: [
        metric(confusion(x))
        for metric in (core.recalls, core.unweighted_accuracy, core.weighted_accuracy, core.macro_f1)
    ],
    "log_mel": lambda x: core.log_mel(x.ravel(), bands=8),
    "encoder_states encoder_layers encoder_embedding whisper_states whisper_embedding speech_weights pool_frames": (
        encoded
    ),
    "is09 is09_contours": lambda x: core.is09(waveform(x), 1000).reshape(32, 12)[:13, 5],
    "emo_large emo_large_contours": lambda x: core.emo_large(waveform(x), 1100).reshape(168, 39)[:14, 20],
    "pcm16 split_frames emphasise rms_energy zero_crossing_rate": lambda x: [
        measure(core.emphasise(core.split_frames(core.pcm16(waveform(x)))))
        for measure in (core.rms_energy, core.zero_crossing_rate)
    ],
    "magnitude_spectrum mel_bands mfcc spectral_shape": lambda x: [
        (core.mfcc(core.mel_bands(spectrum)), core.spectral_shape(spectrum))
        for spectrum in [core.magnitude_spectrum(x.T)]
    ],
    "lags_of voicing_probability frame_pitch smooth_pitch pitch_envelope": lambda x: [
        (core.voicing_probability(lags), core.pitch_envelope(core.smooth_pitch(core.frame_pitch(lags, ONES))))
        for lags in [core.lags_of(abs(x.T[:3]))]
    ],
    "moving_average delta functionals": lambda x: core.functionals(
        core.delta(core.moving_average(x)), ["stddev", "quartile1", "peakMean"], 200
    ),
    "add_noise pink_noise telephone reverberate change_speed change_gain": lambda x: core.change_speed(
        core.telephone(
            core.reverberate(KEY, core.add_noise(core.change_gain(waveform(x), -6.0), core.pink_noise(KEY, 1200), 10.0))
        ),
        1.1,
    ),
    "make_data": lambda x: core.make_data(x, LABELS, 3).x,
    "train_mlp mlp_log_probs": lambda x: core.mlp_log_probs(core.train_mlp(KEY, x, DATA.targets, SHORT, 10), x),
    "shift_prior": lambda x: core.shift_prior(abs(x), np.arange(1, 5)),
    "similarity_weights": lambda x: core.similarity_weights(x, voters(x)),
}
OTHERS = {
    "balanced_subsets": lambda x: core.balanced_subsets(KEY, data(x), 2, "k-means-b").sum(axis=1),
    "confusion_matrix": lambda x: core.confusion_matrix(LABELS, x.argmax(axis=1), 4),
    "cshe_enrolled": lambda x: core.cshe_enrolled(x[:3], x),
    "fit_calibration": lambda x: core.fit_calibration(x[:, :3], DATA.targets, 0.1)[1],
    "fit_ensemble member_log_probs representation": lambda x: [
        outputs(params, x) for params in [members(x)] for outputs in (core.member_log_probs, core.representation)
    ],
    "out_of_fold_representation": lambda x: core.out_of_fold_representation(KEY, data(x), 2, 2, training=SHORT),
    "fit_naive_bayes naive_bayes_log_probs": lambda x: core.naive_bayes_log_probs(
        core.fit_naive_bayes(data(x), ONES), x
    ),
    "fit_ridge ridge_scores": lambda x: core.ridge_scores(
        core.fit_ridge(KEY, data(x), core.RidgeLayout.plan(300, 300), 1.0)[0], x
    ),
    "fit_ridge_regression ridge_ratings": lambda x: core.ridge_ratings(
        core.fit_ridge_regression(KEY, data(x), core.RidgeLayout.plan(300, 300), 1.0)[0], x
    ),
    "speech_likeness": lambda x: core.speech_likeness(jnp.tile(x.ravel(), 2) * (np.arange(2400) < 600)),
    "rating_levels": lambda x: core.rating_levels(x[:, 0], 3, LABELS < 2),
    "fit_svm svm_margins svm_scores": lambda x: [
        (core.svm_margins(state, x), core.svm_scores(state, 9 * np.eye(4, dtype="f")))
        for state in [core.fit_svm(data(x), ONES, 0.1, tolerance=1e-4)[0]]
    ],
    "kmeans": lambda x: core.kmeans(KEY, x, 1).centres,
    "majority_vote two_stage_vote": lambda x: (
        core.majority_vote(voters(x)),
        core.two_stage_vote(x.reshape(3, 5, 20, 4)),
    ),
    "smote smote_count": lambda x: core.smote(KEY, data(x), CAPACITY).counts,
    "subsample subset_size": lambda x: core.subsample(KEY, data(x), core.subset_size(DATA.counts)) @ DATA.targets,
}
CASES = SMOOTH | OTHERS


def assert_close(found, expected, tolerance=5e-3):
    for ours, plain in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(np.asarray(ours, float), np.asarray(plain, float), atol=tolerance, rtol=tolerance)


def test_every_public_function_has_a_case():
    functions = {name for name in core.__all__ if name.islower()}
    # These work out a size, enter a context and give names, before any tracing.
    assert functions - set(" ".join(CASES).split()) == {"member_count", "sharded", "feature_names"}


SLOW = ("fit_ensemble", "out_of_fold", "fit_ridge_regression", "emo_large", "balanced_subsets", "smote")
SLOW += ("fit_svm", "fit_ridge", "train_mlp", "fit_naive_bayes", "kmeans")


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.slow] * n.startswith(SLOW)) for n in CASES])
def test_under_jit_vmap_numpy_float64_bfloat16_and_grad(name):
    function, compiled = CASES[name], jax.jit(CASES[name])
    expected = compiled(X)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(expected))
    from_numpy = function(X)
    assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(from_numpy))
    assert_close(from_numpy, expected)
    assert_close(jax.tree.map(lambda leaf: leaf[1], jax.jit(jax.vmap(function))(np.stack([X[::-1], X]))), expected)
    assert_close(compiled(X.astype(jnp.bfloat16)), expected, 0.03)
    with jax.enable_x64():
        assert_close(compiled(X), expected)
        assert_close(compiled(X.astype(float)), expected)
    if name in SMOOTH:
        weights = jax.tree.map(lambda leaf: np.cos(np.arange(leaf.size)).reshape(leaf.shape), expected)
        gradient = jax.jit(jax.grad(lambda x: sum(map(jnp.vdot, *map(jax.tree.leaves, (function(x), weights))))))(X)
        assert np.isfinite(gradient).all() and gradient.any()


def test_vmap_over_masks_of_a_datasets_own_arrays():
    plain = serjax.as_data(toy_dataset())
    masks = np.stack([plain.speakers < 4, plain.speakers >= 4])

    def fit(mask):
        training = plain._replace(mask=mask)
        return core.fit_svm(training, core.inverse_frequency_weights(training.counts))[0].weights, training.mass

    assert_close(jax.tree.map(lambda leaf: leaf[1], jax.jit(jax.vmap(fit))(masks)), jax.jit(fit)(masks[1]))


def test_zscores_of_a_jax_array_within_numpys_own_integers():
    found = core.zscore_within(jnp.asarray(X), SPEAKERS.astype(np.int64), LABELS < 2)
    assert_close(found, core.zscore_within(X, SPEAKERS, LABELS < 2), 1e-5)


def test_zscores_of_an_array_sharded_by_make_mesh():
    mesh = jax.make_mesh((3,), ("clips",))
    with jax.set_mesh(mesh):
        sharded = jax.device_put(X, jax.P("clips"))
        found = [core.fit_zscore(sharded)(sharded), jax.jit(core.fit_zscore)(sharded, SPEAKERS < 9)(sharded)]
    assert_close(found, [(X - X.mean(axis=0)) / X.std(axis=0)] * 2, 1e-5)


@pytest.mark.parametrize("wrong", [-1, 3])
def test_a_label_that_is_no_class_is_refused_unless_it_is_masked(wrong):
    labels, fine, mask = np.array([0, 2, wrong]), np.array([0, 2, 2]), np.array([True, True, False])
    for function in (
        lambda labels, mask: core.make_data(X[:3], labels, 3, mask=mask).mass,
        lambda labels, mask: core.confusion_matrix(labels, fine, 3, mask),
        lambda labels, mask: core.confusion_matrix(fine, labels, 3, mask),
    ):
        with pytest.raises(ValueError, match=f"label {wrong} is not one of the 3 classes"):
            function(labels, None)
        assert np.isnan(jax.jit(function)(labels, None)).any()
        assert function(labels, mask).sum() == jax.jit(function)(labels, mask).sum() == 2
