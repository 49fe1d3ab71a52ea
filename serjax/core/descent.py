"""The state of a training loop."""

from typing import NamedTuple

import optax
from jaxtyping import PyTree


class Descent(NamedTuple):
    params: PyTree
    optimiser_state: optax.OptState

    def after(self, optimiser: optax.GradientTransformation, gradients: PyTree) -> "Descent":
        updates, optimiser_state = optimiser.update(gradients, self.optimiser_state)
        return Descent(optax.apply_updates(self.params, updates), optimiser_state)
