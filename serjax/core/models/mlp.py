"""The one-hidden-layer network of Shih et al. (section 3.1), and its training loop."""

import math
import numbers
import sys
from typing import Any

import chex
import jax
import jax.numpy as jnp
import optax
from flax import linen, struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from serjax.core.arrays import matmul, rows_where, take
from serjax.core.randomness import shuffled, subkey, uniform

Params = dict[str, Any]

# Batches are drawn for this many steps at once, and training lasts a whole number of such rounds.
STEPS_A_ROUND = 10
_CLIPS_CHECKED = 256
_LIMITS = {
    **dict.fromkeys(("hidden", "batch_size"), (1, 100_000)),
    **dict.fromkeys(("learning_rate", "weight_decay"), (0, sys.float_info.max)),
    "epochs": (0, 100_000),
    "min_steps": (0, 10**8),
}


class Training(struct.PyTreeNode):
    """A network's size and training. All but `hidden` and `batch_size` may be traced, and so swept with `vmap`.

    Attributes:
        hidden: Logistic hidden units.
        batch_size: Clips in each step of Adam.
        epochs: Passes over the training clips.
        min_steps: The fewest steps, however small the data.
        learning_rate: Adam's step size.
        weight_decay: The L2 penalty on weights, scaled as scikit-learn's `alpha`.
    """

    hidden: int = struct.field(pytree_node=False, default=30)
    batch_size: int = struct.field(pytree_node=False, default=100)
    epochs: Any = 30
    min_steps: Any = 360
    learning_rate: Any = 1e-3
    weight_decay: Any = 1e-4

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if isinstance(value, numbers.Real) and not least <= float(value) <= most:
                raise ValueError(f"{name} is {value}, but it must be from {least} to {most:.0e}")

    def steps(self, clips: Any) -> Any:
        """How many steps to take on this many clips."""
        return jnp.maximum(self.epochs * -(-clips // self.batch_size), self.min_steps)


class Network(linen.Module):
    """Features x hidden x classes. Clips are columns, which on a CPU trains 1.6 times as fast as rows."""

    hidden: int
    classes: int

    @linen.compact
    def __call__(
        self, columns: Float[Array, "features clips"], key: PRNGKeyArray | None = None
    ) -> Float[Array, "classes clips"]:
        """Log-probabilities. `key` draws the first weights, so only `init` needs it."""

        def dense(name: str, number: int, inputs: Array, units: int) -> Array:
            def glorot_for_logistic_units() -> Params:
                assert key is not None
                values = (2 * uniform(subkey(key, number), units, len(inputs) + 1) - 1) * (
                    2 / (units + len(inputs))
                ) ** 0.5
                return {"kernel": values[:, 1:], "bias": values[:, 0]}

            layer = self.variable("params", name, glorot_for_logistic_units).value
            return matmul(layer["kernel"], inputs) + layer["bias"][:, None]

        hidden = jax.nn.sigmoid(dense("hidden", 0, columns, self.hidden))
        return jax.nn.log_softmax(dense("output", 1, hidden, self.classes), axis=0)


def mlp_log_probs(params: Params, x: Float[Array, "clips features"]) -> Float[Array, "clips classes"]:
    """`log_softmax(W2 sigmoid(W1 x + b1) + b2)`.

    Args:
        params: From `train_mlp`.
        x: Features, one row a clip.

    Returns:
        Log-probabilities for each clip and class.

    >>> params = train_mlp(jax.random.key(0), jnp.eye(2), jnp.eye(2))
    >>> mlp_log_probs(params, jnp.eye(2)).argmax(axis=1).tolist()
    [0, 1]
    """
    chex.assert_rank(x, 2)
    classes, hidden = params["output"]["kernel"].shape
    return Network(hidden, classes).apply({"params": params}, x.T).T  # type: ignore[union-attr]


def train_mlp(
    key: PRNGKeyArray,
    x: Float[Array, "clips features"],
    mass: Float[Array, "clips classes"],
    training: Training = Training(),
    steps: Int[Array, ""] | int | None = None,
) -> Params:
    """Minimises the cross-entropy `-sum(mass * log p) / sum(mass)` with Adam, in one compiled loop.

    If training diverges, so that the loss ends above twice that of guessing, the parameters are NaN.

    Args:
        key: For the first weights and the order of the clips.
        x: Features.
        mass: Each clip's target distribution times its weight. A clip with none is never visited.
        training: The settings.
        steps: How long to train, instead of `training.steps`. With a Python int, the result is differentiable.

    Returns:
        The `kernel` and `bias` of the layers `hidden` and `output`.

    >>> train_mlp(jax.random.key(0), jnp.eye(2), jnp.eye(2))["hidden"]["kernel"].shape
    (30, 2)
    """
    chex.assert_rank([x, mass], 2)
    chex.assert_equal_shape_prefix([x, mass], 1)
    rows, count = rows_where(mass.sum(axis=1) > 0)
    count = jnp.maximum(count, 1)
    network, optimiser = Network(training.hidden, mass.shape[1]), optax.adam(training.learning_rate)

    def loss(params: Params, batch: Array) -> Array:
        targets = take(mass, batch).T
        penalty = sum((layer["kernel"] ** 2).sum() for layer in params.values()) * training.weight_decay / 2
        log_probs: Any = network.apply({"params": params}, take(x, batch).T)
        return (penalty - (targets * log_probs).sum()) / jnp.maximum(targets.sum(), 1e-12)

    def step(state: tuple[Params, Any], batch: Array) -> tuple[tuple[Params, Any], None]:
        updates, optimiser_state = optimiser.update(jax.grad(loss)(state[0], batch), state[1])
        return (optax.apply_updates(state[0], updates), optimiser_state), None

    def one_round(number: Array, state: tuple[Params, Any]) -> tuple[Params, Any]:
        # Epochs follow each other without a gap, so every batch is full.
        size = STEPS_A_ROUND * training.batch_size
        epoch, position = jnp.divmod(number * size + jnp.arange(size), count)
        batches = take(rows, shuffled(key, position, count, epoch)).reshape(STEPS_A_ROUND, -1)
        return jax.lax.scan(step, state, batches)[0]

    params = network.init({}, jnp.zeros((x.shape[1], 1), jnp.float32), key)["params"]
    rounds = -(-(training.steps(count) if steps is None else steps) // STEPS_A_ROUND)
    params = jax.lax.fori_loop(0, rounds, one_round, (params, optimiser.init(params)))[0]
    sample = take(rows, (jnp.linspace(0, 1, _CLIPS_CHECKED) * (count - 1)).astype(int))
    cross_entropy = -(take(mass, sample) * mlp_log_probs(params, take(x, sample))).sum()
    has_diverged = ~(cross_entropy <= 2 * math.log(max(mass.shape[1], 2)) * take(mass, sample).sum())
    return jax.tree.map(lambda leaf: jnp.where(has_diverged, jnp.nan, leaf), params)
