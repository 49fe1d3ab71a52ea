"""An encoder's last layers and an attentive-pooling head, trained by Optax, against kernel ridge. Copy and change it.

Usage: python experiments/fine_tune.py CORPUS [ENCODER]
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen

import serjax

serjax.configure()
ENCODER = sys.argv[2] if len(sys.argv) > 2 else "whisper-tiny"
TUNED_LAYERS, BATCH = 1, 8
SHAPE, WEIGHTS = serjax.load_encoder(ENCODER)
OPTIMIZER = optax.partition({"stack": optax.adamw(1e-4), "head": optax.adamw(1e-3)}, {"stack": "stack", "head": "head"})


class Head(linen.Module):
    """The mean and deviation of one clip's frames, weighted by learnt attention."""

    classes: int

    @linen.compact
    def __call__(self, frames: jax.Array, mask: jax.Array) -> jax.Array:
        frames = linen.LayerNorm()(frames)
        attention = jax.nn.softmax(linen.Dense(1)(jnp.tanh(linen.Dense(128)(frames)))[:, 0], where=mask)
        return linen.Dense(self.classes)(serjax.pool_frames(frames, attention).ravel())


def fit_and_test(frames: list[np.ndarray], task: serjax.Task, epochs: int, seed: int) -> np.ndarray:
    """Log-probabilities of the task's test clips. A task holds no label of theirs."""
    data, head = task.data, Head(task.data.classes)
    train, mass = np.flatnonzero(data.mask), np.asarray(data.mass * serjax.inverse_frequency_weights(data.counts))
    stack = WEIGHTS["stack"] | {"layers": jax.tree.map(lambda all_: all_[-TUNED_LAYERS:], WEIGHTS["stack"]["layers"])}
    params = {"stack": stack, "head": head.init(jax.random.key(seed), frames[0], np.ones(len(frames[0]), bool))}
    state = OPTIMIZER.init(params)
    for epoch in range(epochs):
        for rows, padded, mask in serjax.padded_batches([frames[at] for at in train], BATCH, seed * epochs + epoch):
            params, state = step(head, params, state, padded, mask, mass[train[rows]])
    scores = np.zeros((len(task.test), data.classes), np.float32)
    for rows, padded, mask in serjax.padded_batches([frames[at] for at in task.test], BATCH):
        scores[rows] = log_probs(head, params, padded, mask)
    return scores


@jax.jit(static_argnums=0)
def log_probs(head: Head, params: dict, padded: jax.Array, mask: jax.Array) -> jax.Array:
    def one(frames: jax.Array, real: jax.Array) -> jax.Array:
        return head.apply(params["head"], serjax.encoder_layers(SHAPE, params["stack"], frames, real), real)

    return jax.nn.log_softmax(jax.vmap(one)(padded, mask))


@jax.jit(static_argnums=0)
def step(head: Head, params: dict, state: tuple, padded: jax.Array, mask: jax.Array, mass: jax.Array) -> tuple:
    gradients = jax.grad(lambda params: -(mass * log_probs(head, params, padded, mask)).sum() / BATCH)(params)
    updates, state = OPTIMIZER.update(gradients, state, params)
    return optax.apply_updates(params, updates), state


@dataclass(frozen=True, kw_only=True)
class FineTuning(serjax.Study):
    epochs: int = 6
    folds: int = 2

    def conduct(self, datasets: Sequence[serjax.Dataset], fitter: serjax.Fitter) -> serjax.Findings:
        experiment = serjax.Experiment.of(datasets[0], folds=self.folds)
        clips = experiment.dataset.corpus.clips.filter(["path", "start", "end"]).itertuples(index=False)
        # The frozen layers run once.
        frozen = serjax.Encoder(f"{ENCODER}:layers={SHAPE.layers - TUNED_LAYERS}")
        frames = frozen.frames([serjax.read_audio(*clip).signal for clip in clips])
        tasks = [experiment.task(split) for split in experiment.splits.folds]
        scores = [[fit_and_test(frames, task, self.epochs, seed) for seed in fitter.seeds] for task in tasks]
        findings = experiment.cross_validate({("frozen",): serjax.KernelRidge()}, fitter)
        cells = {**findings.cells, ("fine-tuned",): experiment.pooled(scores, log_probabilities=True)}
        return replace(findings, cells=cells, claims=[(("fine-tuned",), ("frozen",))])


print(serjax.format_results(FineTuning().run(serjax.extract(serjax.load_corpus(sys.argv[1]), ENCODER))))
