"""The one-hidden-layer network of Shih et al. (section 3.1), and its training loop."""

import math
import numbers
import sys

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from serjax.core.arrays import Count, Scalar, matmul, rows_where, take
from serjax.core.descent import Descent
from serjax.core.shuffling import shuffled

Params = dict[str, dict[str, Array]]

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
    epochs: Count = 30
    min_steps: Count = 360
    learning_rate: Scalar = 1e-3
    weight_decay: Scalar = 1e-4

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if isinstance(value, numbers.Real) and not least <= float(value) <= most:
                raise ValueError(f"{name} is {value}, but it must be from {least} to {most:.0e}")

    def steps(self, clips: Count) -> Array:
        """How many steps to take on this many clips."""
        return jnp.maximum(self.epochs * -(-clips // self.batch_size), self.min_steps)


def _layer(key: PRNGKeyArray, inputs: int, units: int) -> dict[str, Array]:
    """Glorot's first weights for logistic units, as in scikit-learn."""
    bound = math.sqrt(2 / (inputs + units))
    values = jax.random.uniform(key, (units, 1 + inputs), jnp.float32, -bound, bound)
    return {"kernel": values[:, 1:], "bias": values[:, 0]}


def _log_probs(params: Params, columns: Float[Array, "features clips"]) -> Float[Array, "classes clips"]:
    """Clips are columns, which on a CPU trains 1.6 times as fast as the rows that `flax.linen.Dense` takes."""

    def dense(name: str, inputs: Array) -> Array:
        return matmul(params[name]["kernel"], inputs) + params[name]["bias"][:, None]

    return jax.nn.log_softmax(dense("output", jax.nn.sigmoid(dense("hidden", columns))), axis=0)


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
    return _log_probs(params, x.T).T


def train_mlp(
    key: PRNGKeyArray,
    x: Float[Array, "clips features"],
    mass: Float[Array, "clips classes"],
    training: Training = Training(),
    steps: Count | None = None,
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
    optimiser, (hidden_key, output_key, order_key) = optax.adam(training.learning_rate), jax.random.split(key, 3)

    def loss(params: Params, batch: Array) -> Array:
        targets, log_probs = take(mass, batch).T, _log_probs(params, take(x, batch).T)
        penalty = sum((layer["kernel"] ** 2).sum() for layer in params.values()) * training.weight_decay / 2
        return (penalty - (targets * log_probs).sum()) / jnp.maximum(targets.sum(), 1e-12)

    def step(descent: Descent, batch: Array) -> tuple[Descent, None]:
        return descent.after(optimiser, jax.grad(loss)(descent.params, batch)), None

    def one_round(number: Array, descent: Descent) -> Descent:
        # Epochs follow each other without a gap, so every batch is full.
        size = STEPS_A_ROUND * training.batch_size
        epoch, position = jnp.divmod(number * size + jnp.arange(size), count)
        batches = take(rows, shuffled(order_key, position, count, epoch)).reshape(STEPS_A_ROUND, -1)
        return jax.lax.scan(step, descent, batches)[0]

    params = {
        "hidden": _layer(hidden_key, x.shape[1], training.hidden),
        "output": _layer(output_key, training.hidden, mass.shape[1]),
    }
    rounds = -(-(training.steps(count) if steps is None else steps) // STEPS_A_ROUND)
    params = jax.lax.fori_loop(0, rounds, one_round, Descent(params, optimiser.init(params))).params
    sample = take(rows, (jnp.linspace(0, 1, _CLIPS_CHECKED) * (count - 1)).astype(int))
    cross_entropy = -(take(mass, sample) * mlp_log_probs(params, take(x, sample))).sum()
    has_diverged = ~(cross_entropy <= 2 * math.log(max(mass.shape[1], 2)) * take(mass, sample).sum())
    return jax.tree.map(lambda leaf: jnp.where(has_diverged, jnp.nan, leaf), params)
