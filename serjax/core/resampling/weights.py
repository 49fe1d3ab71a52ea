"""Class weights."""

from jaxtyping import Float

from serjax.core.arrays import AnyArray, namespace


def inverse_frequency_weights(counts: Float[AnyArray, " classes"]) -> Float[AnyArray, " classes"]:
    """`N / (K * N_k)` for the K classes present, and 0 for an absent one (Shih et al., section 3.4).

    The weights average 1 over the clips, as with scikit-learn's `class_weight="balanced"`.

    Args:
        counts: Clips in each class.

    Returns:
        A weight for each class.

    >>> import numpy as np
    >>> inverse_frequency_weights(np.array([6, 2, 0])).round(2)
    array([0.67, 2.  , 0.  ])
    """
    xp, present = namespace(counts), counts > 0
    return xp.where(present, counts.sum() / (xp.maximum(present.sum(), 1) * xp.where(present, counts, 1)), 0)


def upsampling_weights(counts: Float[AnyArray, " classes"]) -> Float[AnyArray, " classes"]:
    """`max(N) / N_k`: how many copies of each clip would fill its class to the largest (Schuller et al., section 2).

    Args:
        counts: Clips in each class.

    Returns:
        A weight for each class, and 0 for an absent one.

    >>> import numpy as np
    >>> upsampling_weights(np.array([6, 2, 0])).tolist()
    [1.0, 3.0, 0.0]
    """
    xp, present = namespace(counts), counts > 0
    return xp.where(present, counts.max() / xp.where(present, counts, 1), 0)
