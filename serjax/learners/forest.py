"""The random forest of Schuller et al. (section 3)."""

from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from serjax.core.data import Data
from serjax.core.resampling.weights import upsampling_weights
from serjax.learners.contract import Learner, static
from serjax.learners.trees import Level, grow_tree, leaf_shares


class RandomForest(Learner):
    """Weka's random forest: unpruned trees on information gain, trying `int(log2(features)) + 1` features a split.

    Each tree's bootstrap sample has as many draws as there are clips, and every class is equally likely in each.
    """

    traceable: ClassVar[bool] = False
    log_probabilities: ClassVar[bool] = True
    needs_scaling: ClassVar[bool] = False
    votes_by_confidence: ClassVar[bool] = True

    trees: int = static(10)

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[list[list[Level]], dict[str, Any]]:
        rng, rows = np.random.default_rng(np.asarray(jax.random.key_data(key))), np.flatnonzero(data.mask)
        x, labels = np.ascontiguousarray(data.x, np.float32), np.asarray(data.labels)[rows]
        weights, forest = np.asarray(upsampling_weights(data.counts), float)[labels], []
        for _ in range(self.trees):
            times = rng.multinomial(len(rows), weights / weights.sum())
            mass = (times[:, None] * (labels[:, None] == np.arange(data.classes)))[times > 0]
            forest.append(grow_tree(rng, x, rows[times > 0], mass, int(np.log2(x.shape[1])) + 1))
        return forest, {}

    def predict(self, state: list[list[Level]], x: Any) -> np.ndarray:
        x = np.asarray(x, np.float32)
        # The first tree counts a little more, so that an even split does not always go to the first class.
        shares = np.average([leaf_shares(tree, x) for tree in state], 0, [1.001, *[1] * (len(state) - 1)])
        with np.errstate(divide="ignore"):
            return np.log(shares).astype(np.float32)
