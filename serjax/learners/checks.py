"""The checks that every learner must pass."""

from collections.abc import Callable

import jax
import numpy as np

from serjax.core.data import Data
from serjax.core.scoring.agreement import ccc
from serjax.learners.contract import Learner
from serjax.learners.pipeline import Pipeline

_FEATURES, _ABSENT = 20, 1


def check_learner(learner: Learner) -> None:
    """Raises `AssertionError`, naming the rule, if the learner breaks the contract on a small, easy problem.

    >>> from serjax import LinearSVM
    >>> check_learner(LinearSVM())
    """
    data, test = _problem((90, 0, 40, 30), 0), _problem((30, 0, 30, 30), 1)
    if learner.regresses:
        data, test = _rated(data), _rated(test)
    data, pipeline = data._replace(mask=np.arange(len(data.x)) % 4 > 0), Pipeline((), learner)

    def require(holds: object, rule: str) -> None:
        if not holds:
            raise AssertionError(f"{learner.describe()} breaks the rule: {rule}")

    def fit_and_predict(planned: Pipeline, seed: int, data: Data, x: jax.Array) -> jax.Array:
        return planned.predict(planned.fit(jax.random.key(seed), data)[0], x, test.speakers)

    compiled: Callable[..., jax.Array] = jax.jit(fit_and_predict) if learner.traceable else fit_and_predict

    def scores(data: Data = data, x: np.ndarray = test.x, seed: int = 0) -> np.ndarray:
        return np.asarray(compiled(pipeline.plan(data), seed, data, x))

    found = scores()
    require(found.shape == (len(test.x), data.classes), "scores have a column for each class, even an absent one")
    require(not np.isnan(found).any(), "scores are numbers, even for a class without clips")
    if learner.regresses:
        fit = ccc(test.targets, found, ~np.isnan(test.targets))
        require(fit.min() > 0.7, "it answers in each rating's own units, also where some are missing")
    else:
        require(_ABSENT not in found.argmax(axis=1), "a class without clips never wins")
        require((found.argmax(axis=1) == test.labels).mean() > 0.85, "it learns classes that lie far apart")
    if learner.log_probabilities:
        require(np.allclose(np.exp(found).sum(axis=1), 1, atol=1e-5), "log-probabilities add up to one")
    if not learner.random:
        require(np.array_equal(scores(seed=1), found), "one that is not random ignores its key")
    if any(step.within for step in pipeline.normalizers):
        return  # Such a normaliser reads the features of masked rows, and of other clips, by design.
    hidden = ~data.mask[:, None]
    spoiled = data._replace(
        x=np.where(hidden, np.float32(np.nan), data.x),
        targets=np.where(hidden, np.eye(data.classes, dtype=np.float32)[_ABSENT], data.targets),
        speakers=np.where(data.mask, data.speakers, 99),
    )
    require(np.array_equal(scores(spoiled), found), "masked rows change nothing, even if they hold NaN")
    among_others = scores(x=np.vstack([test.x[:1], 3 * test.x[1:]]))
    require(np.array_equal(among_others[0], found[0]), "a clip's scores do not depend on the other clips")


def _problem(counts: tuple[int, ...], seed: int) -> Data:
    rng, centres = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(len(counts), _FEATURES))
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    x = (centres[labels] + rng.normal(size=(len(labels), _FEATURES))).astype(np.float32)
    speakers = np.arange(len(x), dtype=np.int32) % 7
    return Data(x, np.eye(len(counts), dtype=np.float32)[labels], np.ones(len(x), bool), speakers)


def _rated(data: Data) -> Data:
    """Two ratings of each class, on scales of their own. Every fifth clip lacks the second."""
    ratings = data.targets @ np.array([[1, -20], [0, 0], [4, -60], [7, -40]], np.float32)
    ratings[::5, 1] = np.nan
    return data._replace(targets=ratings)
