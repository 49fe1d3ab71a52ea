"""Class weights."""

import jax
from jaxtyping import Array, Float

from serjax.core.arrays import AnyArray, ratio


@jax.jit
def inverse_frequency_weights(counts: Float[AnyArray, " classes"]) -> Float[Array, " classes"]:
    """`N / (K * N_k)` for the K classes present, and 0 for an absent one (Shih et al., section 3.4).

    The weights average 1 over the clips, as with scikit-learn's `class_weight="balanced"`.

    Args:
        counts: Clips in each class.

    Returns:
        A weight for each class.

    >>> import numpy as np
    >>> inverse_frequency_weights(np.array([8, 2, 0])).tolist()
    [0.625, 2.5, 0.0]
    """
    return ratio(counts.sum(), (counts > 0).sum() * counts)


@jax.jit
def upsampling_weights(counts: Float[AnyArray, " classes"]) -> Float[Array, " classes"]:
    """`max(N) / N_k`: how many copies of each clip would fill its class to the largest (Schuller et al., section 2).

    Args:
        counts: Clips in each class.

    Returns:
        A weight for each class, and 0 for an absent one.

    >>> import numpy as np
    >>> upsampling_weights(np.array([6, 2, 0])).tolist()
    [1.0, 3.0, 0.0]
    """
    return ratio(counts.max(), counts)
