"""The Gaussian kernel: the space it measures distances in, and its matrices."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from serjax.core.arrays import AnyArray, Scalar, matmul, ratio
from serjax.core.normalization.scaling import Scaling, fit_zscore

_CLIP = 10.0
_ROWS_A_BLOCK = 512


class Space(NamedTuple):
    """Z-scores with their tails drawn in by `asinh`, then weighted. In training, a feature's mean variance is 1."""

    scaling: Scaling
    weights: Float[Array, " features"]

    def __call__(self, x: Float[AnyArray, "*batch features"]) -> Float[Array, "*batch features"]:
        z = jnp.clip(self.scaling(x), -_CLIP, _CLIP)
        return jnp.log(z + jnp.sqrt(z * z + 1)) * self.weights  # Four times as fast as arcsinh.


def fit_space(
    x: Float[Array, "clips features"], mass: Float[Array, "clips classes"], relevance: Scalar, emphasis: Scalar = 1
) -> Space:
    """Weights each feature by `emphasis` times its Fisher ratio (between- over within-class variance) ** relevance."""
    used = mass.sum(axis=1) > 0
    scaling = fit_zscore(x, used)
    z = jnp.where(used[:, None], Space(scaling, jnp.ones(()))(x), 0)
    totals = mass.sum(axis=0)
    means, square = ratio(matmul(mass.T, z), totals[:, None]), matmul(mass.T, z**2).sum(axis=0) / totals.sum()
    variance = jnp.maximum(square - (matmul(totals, means) / totals.sum()) ** 2, 0)
    within = jnp.maximum(square - matmul(totals, means**2) / totals.sum(), 0.02 * variance)
    share = (totals > 0) / (totals > 0).sum()
    fisher = ratio(matmul(share, (means - matmul(share, means)) ** 2), within)
    # The floor keeps features that matter only together with others.
    weights = ratio(emphasis * (fisher + 0.2 * fisher.mean() + 1e-9) ** relevance, jnp.sqrt(variance))
    return Space(scaling, ratio(weights, jnp.sqrt((variance * weights**2).mean())))


def gaussian_kernel(a: Float[Array, "m features"], b: Float[Array, "n features"], gamma: Scalar) -> Float[Array, "m n"]:
    """`exp(-gamma * mean squared difference)`."""
    a, b = a.astype(jnp.float32), b.astype(jnp.float32)
    if len(a) == 1:  # For one clip, this is six times as fast as a product.
        return jnp.exp(-gamma * ((a - b) ** 2).mean(axis=1))[None].astype(jnp.float32)
    distances = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * matmul(a, b.T)
    return jnp.exp(-gamma / a.shape[1] * jnp.maximum(distances, 0)).astype(jnp.float32)


def mean_products(a: Float[Array, "m features"], b: Float[Array, "n features"]) -> Float[Array, "m n"]:
    return matmul(a.astype(jnp.float32), b.astype(jnp.float32).T) / a.shape[1]


def gram_matrix(
    points: Float[Array, "clips features"], kernel: Callable[[Array, Array], Array]
) -> Float[Array, "clips clips"]:
    """The kernel of the points with themselves. Blocks below the diagonal are mirrored.

    Blocks are kept small because, with thousands of features, a CPU spends most of its time paging in large ones.
    """
    count = -(-len(points) // (_ROWS_A_BLOCK if len(points) > 2048 else 3 * _ROWS_A_BLOCK // 4))
    size = -(-len(points) // count)  # The last blocks are moved back to fit.

    def fill(gram: Array, corner: Array) -> tuple[Array, None]:
        block = kernel(*(jax.lax.dynamic_slice_in_dim(points, at, size) for at in corner))
        gram = jax.lax.dynamic_update_slice(gram, block, (corner[0], corner[1]))
        return jax.lax.dynamic_update_slice(gram, block.T, (corner[1], corner[0])), None

    kind = jax.eval_shape(kernel, points[:1], points[:1]).dtype
    corners = size * np.transpose(np.triu_indices(count))
    return jax.lax.scan(fill, jnp.zeros((len(points),) * 2, kind), jnp.asarray(corners))[0]


def kernel_product(
    queries: Float[Array, "queries features"],
    points: Float[Array, "clips features"],
    coefficients: Float[Array, "clips outputs"],
    gamma: Scalar,
) -> Float[Array, "queries outputs"]:
    """`kernel(queries, points) @ coefficients`, a block of points at a time."""
    size = min(_ROWS_A_BLOCK, len(points))

    def add(number: Array, total: Array) -> Array:
        # The last block is moved back to fit, and the rows that it shares with the one before are zeroed.
        start = jnp.minimum(number * size, len(points) - size)
        block, weights = (jax.lax.dynamic_slice_in_dim(array, start, size) for array in (points, coefficients))
        fresh = (start + jnp.arange(size) >= number * size)[:, None]
        return total + matmul(gaussian_kernel(queries, block, gamma), weights * fresh)

    return jax.lax.fori_loop(
        0, -(-len(points) // size), add, jnp.zeros((len(queries), coefficients.shape[1]), coefficients.dtype)
    )
