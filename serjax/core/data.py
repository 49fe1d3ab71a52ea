"""The one pytree that every learner is fitted on."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from serjax.core.arrays import AnyArray, check_labels, full_mask, masked_apart


class Data(NamedTuple):
    """Training data of a fixed shape.

    Attributes:
        x: Features.
        targets: A distribution over classes for each clip, which is one-hot for a hard label. For a regressor, each
            clip's ratings, with NaN for those that it lacks.
        mask: True for the rows to learn from. The others are padding or test clips, and change nothing.
        speakers: An integer for each speaker. Whatever splits the data while fitting splits by these.
        corpora: Each clip's corpus, numbered from 0, where there are several. A learner may ignore it.
        copies: 0 for a clip as it was recorded, and 1, 2, ... for degraded copies, which keep their clip's speaker.
        foreign: True for clips of other corpora than the one that the model is for. A learner may ignore it.
    """

    x: Float[AnyArray, "clips features"]
    targets: Float[AnyArray, "clips classes"]
    mask: Bool[AnyArray, " clips"]
    speakers: Int[AnyArray, " clips"]
    corpora: Int[AnyArray, " clips"] | None = None
    copies: Int[AnyArray, " clips"] | None = None
    foreign: Bool[AnyArray, " clips"] | None = None

    @property
    def classes(self) -> int:
        return self.targets.shape[-1]

    @property
    def labels(self) -> Int[AnyArray, " clips"]:
        """The most probable class of each clip."""
        return self.targets.argmax(axis=-1)

    @property
    def mass(self) -> Float[Array, "clips classes"]:
        """The targets, with zeros in masked rows."""
        return jnp.where(self.mask[:, None], self.targets, 0)

    @property
    def counts(self) -> Int[Array, " classes"]:
        """How many unmasked clips have each label."""
        return class_counts(self.labels, self.classes, self.mask)


@partial(jax.jit, static_argnames="classes")
def class_counts(labels: Int[Array, " clips"], classes: int, mask: Bool[Array, " clips"]) -> Int[Array, " classes"]:
    return ((labels[:, None] == jnp.arange(classes)) & mask[:, None]).sum(axis=0)


def variance_within_speakers(counts: Float[AnyArray, "speakers classes"]) -> Float[AnyArray, " classes"]:
    """The share of each class's variance that lies within speakers, which normalising them leaves.

    >>> import numpy as np
    >>> variance_within_speakers(np.array([[2, 2], [4, 0]])).round(2)
    array([0.67, 0.67])
    """
    clips, totals = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    within = (counts * (1 - counts / clips.clip(1))).sum(axis=0)
    return within / (totals * (1 - totals / totals.sum())).clip(1e-9)


def make_data(
    x: Float[AnyArray, "clips features"],
    labels: Int[AnyArray, " clips"],
    classes: int,
    *,
    speakers: Int[AnyArray, " clips"] | None = None,
    mask: Bool[AnyArray, " clips"] | None = None,
) -> Data:
    """Data from integer labels. Without `speakers`, all clips count as one speaker's.

    An unmasked label outside `range(classes)` is an error or, under `jit`, gives targets of NaN.

    Args:
        x: Features, one row a clip.
        labels: Each clip's class, from 0.
        classes: How many there are. It is static.
        speakers: An integer for each speaker.
        mask: False for clips not to learn from.

    Returns:
        Data with one-hot targets.

    >>> make_data(jnp.zeros((3, 4)), jnp.array([0, 2, 2]), classes=3).counts
    Array([1, 0, 2], dtype=int32)
    """
    check_labels(labels, classes, mask)
    is_class, mask = jnp.asarray(labels)[:, None] == jnp.arange(classes), full_mask(mask, len(labels))
    return Data(
        jnp.asarray(x, jnp.float32),
        jnp.where((mask & ~is_class.any(axis=1))[:, None], jnp.nan, is_class).astype(jnp.float32),
        mask,
        jnp.zeros(len(mask), int) if speakers is None else jnp.asarray(speakers),
    )


@jax.jit
def deal_speakers(
    speakers: Int[AnyArray, " clips"], mask: Bool[AnyArray, " clips"], folds: int
) -> Int[Array, " clips"]:
    """Each clip's fold, when the unmasked speakers are sorted and dealt in turn."""
    ordered = jnp.sort(masked_apart(speakers, mask), stable=False)
    ranks = jnp.cumsum(jnp.diff(ordered, prepend=ordered[:1]) != 0)
    return ranks[jnp.minimum(jnp.searchsorted(ordered, speakers), len(ordered) - 1)] % folds


def set_aside(speakers: Int[AnyArray, " clips"], mask: Bool[AnyArray, " clips"]) -> Bool[Array, " clips"]:
    """The unmasked clips of every fourth speaker, on which to tune what is fitted on the others."""
    return (deal_speakers(speakers, mask, 4) == 1) & mask
