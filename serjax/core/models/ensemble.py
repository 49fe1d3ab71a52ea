"""The balanced ensemble, and the representation that it learns (Shih et al., sections 2.1, 2.3 and 3.4)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from serjax.core.arrays import Count
from serjax.core.blocks import map_models
from serjax.core.data import Data, deal_speakers
from serjax.core.models.mlp import Params, Training, mlp_log_probs, train_mlp
from serjax.core.resampling.subsets import Grouping, balanced_subsets, subset_mass, subset_size


class EnsembleInfo(NamedTuple):
    """`subsets` says how many times each member saw each clip in an epoch."""

    subsets: Int[Array, "members clips"]
    steps: Int[Array, ""]


def fit_ensemble(
    key: PRNGKeyArray,
    data: Data,
    members: int,
    grouping: str | Grouping = "random",
    training: Training = Training(),
    size: Count | None = None,
) -> tuple[Params, EnsembleInfo]:
    """Trains one network on each balanced subset, all as one vmapped model.

    Within `sharded`, the members are split among devices. The parameters have a leading member axis.

    Args:
        key: For the subsets, the first weights and the order of the clips.
        data: Training data.
        members: How many networks. It is static: see `member_count`.
        grouping: `random`, `k-means` or `k-means-b`. See `balanced_subsets`.
        training: Each network's size and training.
        size: Clips a class in each subset. By default, `subset_size`.

    Returns:
        The parameters, and the subsets with the number of steps.

    >>> from serjax.core.data import make_data
    >>> x = jax.random.normal(jax.random.key(0), (60, 4))
    >>> params, info = fit_ensemble(jax.random.key(1), make_data(x, x[:, 0] > 1, classes=2), members=8)
    >>> member_log_probs(params, x).shape, representation(params, x).shape
    ((8, 60, 2), (60, 16))
    """
    counts, keys = data.counts, jax.random.split(key, 1 + members)
    size = subset_size(counts) if size is None else size
    subsets = balanced_subsets(keys[0], data, members, grouping, size)
    steps = training.steps(size * (counts > 0).sum())
    params = train_members(keys[1:], data, subsets, training, steps)
    return params, EnsembleInfo(subsets, steps)


def train_members(
    keys: PRNGKeyArray, data: Data, subsets: Int[Array, "members clips"], training: Training, steps: Count
) -> Params:
    """`train_mlp` with each key on each subset."""

    def train(shared: tuple[Data, Training, Array], member: tuple[PRNGKeyArray, Array]) -> Params:
        data, training, steps = shared
        return train_mlp(member[0], data.x, subset_mass(data, member[1]), training, steps)

    return map_models(train, (data, training, steps), (keys, subsets), training.batch_size * data.x.shape[1])


def member_log_probs(params: Params, x: Float[Array, "clips features"]) -> Float[Array, "members clips classes"]:
    """Every member's class log-probabilities. They assume equally likely classes, as in training.

    Args:
        params: From `fit_ensemble`.
        x: Features, one row a clip.

    Returns:
        Log-probabilities for each member, clip and class.

    >>> from serjax import make_data
    >>> x = jax.random.normal(jax.random.key(0), (60, 4))
    >>> data = make_data(x, x[:, 0] > 1, classes=2, speakers=jnp.arange(60) % 3)
    >>> member_log_probs(fit_ensemble(jax.random.key(1), data, members=8)[0], x).shape
    (8, 60, 2)
    """
    return jax.vmap(mlp_log_probs, (0, None))(params, x)


def representation(params: Params, x: Float[Array, "clips features"]) -> Float[Array, "clips members*classes"]:
    """The members' probabilities side by side: 8 x 5 = 40 dimensions in the paper.

    Args:
        params: From `fit_ensemble`.
        x: Features, one row a clip.

    Returns:
        One row a clip, member after member.

    >>> from serjax import make_data
    >>> x = jax.random.normal(jax.random.key(0), (60, 4))
    >>> data = make_data(x, x[:, 0] > 1, classes=2, speakers=jnp.arange(60) % 3)
    >>> representation(fit_ensemble(jax.random.key(1), data, members=8)[0], x).shape
    (60, 16)
    """
    return side_by_side(member_log_probs(params, x))


def side_by_side(log_probs: Float[Array, "members clips classes"]) -> Float[Array, "clips members*classes"]:
    return jnp.exp(log_probs).transpose(1, 0, 2).reshape(log_probs.shape[1], -1)


def out_of_fold_representation(
    key: PRNGKeyArray,
    data: Data,
    members: int,
    folds: int,
    grouping: str | Grouping = "random",
    training: Training = Training(),
) -> Float[Array, "clips members*classes"]:
    """Each clip's representation by an ensemble that saw none of its speaker's clips. It needs two speakers.

    Args:
        key: As for `fit_ensemble`.
        data: Training data.
        members: How many networks. It is static.
        folds: How many folds the sorted speakers are dealt into.
        grouping: As for `fit_ensemble`.
        training: Each network's size and training.

    Returns:
        One row a clip, and zeros for a masked one.

    >>> from serjax import make_data
    >>> x = jax.random.normal(jax.random.key(0), (60, 4))
    >>> data = make_data(x, x[:, 0] > 1, classes=2, speakers=jnp.arange(60) % 3)
    >>> out_of_fold_representation(jax.random.key(1), data, members=2, folds=3).shape
    (60, 4)
    """
    fold_of = deal_speakers(data.speakers, data.mask, folds)

    def fill(fold: Array, found: Array) -> Array:
        others = data._replace(mask=data.mask & (fold_of != fold))
        params, _ = fit_ensemble(key, others, members, grouping, training)
        return jnp.where((data.mask & (fold_of == fold))[:, None], representation(params, data.x), found)

    return jax.lax.fori_loop(0, folds, fill, jnp.zeros((len(data.x), members * data.classes)))
