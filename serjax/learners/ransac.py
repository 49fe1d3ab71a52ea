"""RANSAC-style selection of training clips, which Schuller et al. leave for future work (section 6)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data, class_counts, deal_speakers
from serjax.learners.contract import Learner, Wrapper, static


class Ransac(Wrapper):
    """Trains on the consensus set: the clips whose labels are confirmed by models trained on other speakers.

    Each trial halves the speakers at random and fits a model on each half, which then judges the other half. A clip
    is dropped if most trials contradict its label. A class that would lose three quarters of its clips keeps them all.
    The diagnostics hold the mask of clips `kept`.
    """

    random: ClassVar[bool] = True
    regresses: ClassVar[bool] = False

    learner: Learner
    trials: int = static(3)

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Any, dict[str, Any]]:
        keys, speakers = (
            jax.random.split(key, 2 * self.trials + 2),
            deal_speakers(data.speakers, data.mask, len(data.x)),
        )
        orders = jax.random.bits(keys[-1], (len(data.x), self.trials), jnp.uint32)[speakers]

        def contradicted(number: Array) -> Array:
            half = data.mask & (deal_speakers(orders[:, number // 2], data.mask, 2) == number % 2)
            usable = (class_counts(data.labels, data.classes, half) > 0).sum() > 1
            state, _ = self.learner.fit(keys[number], data._replace(mask=jnp.where(usable, half, data.mask)))
            return usable & ~half & (self.learner.predict(state, data.x).argmax(axis=-1) != data.labels)

        numbers = jnp.arange(2 * self.trials)
        verdicts = (
            jax.lax.map(contradicted, numbers) if self.traceable else jnp.stack([contradicted(n) for n in numbers])
        )
        kept = data.mask & (2 * verdicts.sum(axis=0) <= self.trials)
        decimated = 4 * class_counts(data.labels, data.classes, kept) <= data.counts
        kept |= data.mask & decimated[data.labels]
        state, info = self.learner.fit(keys[-2], data._replace(mask=kept))
        return state, {"kept": kept, "learner": info}

    def predict(self, state: Any, x: Array) -> Array:
        return self.learner.predict(state, x)
