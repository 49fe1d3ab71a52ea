"""A new learner and a new fusion rule, run beside the paper's without editing the package.

Usage: python experiments/extend.py CORPUS
"""

import sys
from typing import ClassVar

import jax
import jax.numpy as jnp

import serjax

serjax.configure()


class ShrunkenCentroids(serjax.Learner):
    """The nearest class mean, after each mean is moved towards zero by `shrinkage`."""

    random: ClassVar[bool] = False

    shrinkage: float = 0.1

    def fit(self, key: jax.Array, data: serjax.Data) -> tuple[jax.Array, dict]:
        # Masked rows may hold anything. data.mass is the targets with those rows zeroed.
        x = jnp.where(data.mask[:, None], data.x, 0)
        means = data.mass.T @ x / jnp.maximum(data.mass.sum(axis=0), 1)[:, None]
        return jnp.sign(means) * jnp.maximum(abs(means) - self.shrinkage, 0), {}

    def predict(self, state: jax.Array, x: jax.Array) -> jax.Array:
        return 2 * x @ state.T - (state**2).sum(axis=1)


def fuse_median(log_probs: jax.Array) -> jax.Array:
    """From `(members, clips, classes)` to `(clips, classes)`."""
    return jax.nn.log_softmax(jnp.median(log_probs, axis=0))


dataset = serjax.extract(serjax.load_corpus(sys.argv[1]))
results = serjax.ensemble_study(
    dataset, folds=2, seeds=2, learners={"centroids": ShrunkenCentroids()}, fusions={"median": fuse_median}
)
print(serjax.format_results(results))
