"""An extractor, a normaliser, a learner and a study of your own. Copy this file and change it.

Usage: python experiments/own_study.py CORPUS OUT
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

import serjax

serjax.configure()


class BandLevels(serjax.Extractor):
    """The mean and deviation over time of 40 bands' levels. `extract` decodes and caches for it."""

    name = "band-levels"
    columns = tuple(f"{statistic}_{band}" for statistic in ("mean", "std") for band in range(40))

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        frames = (np.lib.stride_tricks.sliding_window_view(signal, 400)[::160] for signal in signals)
        spectra = (abs(np.fft.rfft(windows * np.hanning(400))[:, 1:]) for windows in frames)
        levels = (np.log(spectrum.reshape(-1, 40, 5).mean(axis=2) + 1e-5) for spectrum in spectra)
        return np.stack([np.concatenate([bands.mean(axis=0), bands.std(axis=0)]) for bands in levels])


class Squashed(serjax.Normalizer):
    """A z-score from the training clips, with its tails drawn in."""

    def fit(self, data: serjax.Data) -> serjax.Scaling:
        return serjax.fit_zscore(data.x, data.mask)

    def apply(self, state: serjax.Scaling, x: jax.Array, speakers: jax.Array) -> jax.Array:
        return jnp.tanh(state(x))


class Discriminant(serjax.Learner):
    """Linear discriminant analysis. `shrinkage` is traced, so one compiled program serves all its values."""

    random: ClassVar[bool] = False

    shrinkage: float = 0.1

    def fit(self, key: jax.Array, data: serjax.Data) -> tuple[tuple[jax.Array, jax.Array], dict]:
        # Masked rows may hold anything. data.mass is the targets with those rows zeroed.
        x, counts = jnp.where(data.mask[:, None], data.x, 0), data.mass.sum(axis=0)
        means = data.mass.T @ x / jnp.maximum(counts, 1)[:, None]
        residuals = x - data.mass @ means
        covariance = residuals.T @ residuals / counts.sum() + self.shrinkage * jnp.eye(x.shape[1])
        weights = jnp.linalg.solve(covariance, means.T)
        return (weights, jnp.where(counts > 0, -(means.T * weights).sum(axis=0) / 2, -jnp.inf)), {}

    def predict(self, state: tuple[jax.Array, jax.Array], x: jax.Array) -> jax.Array:
        return x @ state[0] + state[1]


@dataclass(frozen=True, kw_only=True)
class Shrinkage(serjax.Study):
    """Does equalising speakers help, at each shrinkage?"""

    keys: ClassVar = ("normalizer", "shrinkage")

    amounts: Sequence[float] = (0.01, 1.0)

    def conduct(self, datasets: Sequence[serjax.Dataset], fitter: serjax.Fitter) -> serjax.Findings:
        steps = {"plain": [Squashed()], "cshe": [serjax.CSHE(), Squashed()]}
        systems = {
            (name, str(a)): serjax.Pipeline(steps[name], Discriminant(a)) for name in steps for a in self.amounts
        }
        findings = serjax.Experiment.of(datasets[0]).cross_validate(systems, fitter)
        return replace(findings, claims=[(("cshe", str(a)), ("plain", str(a))) for a in self.amounts])


serjax.check_learner(Discriminant())
results = Shrinkage().run(serjax.extract(serjax.load_corpus(sys.argv[1]), BandLevels()))
print(serjax.format_results(results))
serjax.save_results(results, sys.argv[2])
print(serjax.compare(serjax.load_results(sys.argv[2]), baseline={"shrinkage": "1.0"}).to_string(index=False))
