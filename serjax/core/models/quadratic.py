"""The Gaussian kernel to second order, whose models collapse into weights and so keep no training clip.

With `r` the mean product of two points' features, the kernel is `exp(-2 gamma) (1 + 2 gamma r + (2 gamma p)^2 / 2)`,
where `p` is the part of `r` within the training clips' leading directions.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from serjax.core.arrays import Scalar, matmul
from serjax.core.models.kernel import gram_matrix, mean_products

# The directions are mixtures of the first so many clips.
MOST_MIXED = 1024
# With fewer clips for each direction, the clips could be worked out from the weights.
_CLIPS_A_DIRECTION = 4


class Quadratic(NamedTuple):
    """`constant + z @ linear + u @ square @ u`, where `u = z @ basis`."""

    constant: Float[Array, " outputs"]
    linear: Float[Array, "features outputs"]
    basis: Float[Array, "features rank"]
    square: Float[Array, "outputs rank rank"]

    def __call__(self, z: Float[Array, "clips features"]) -> Float[Array, "clips outputs"]:
        u = _projected(z, self.basis)
        curved = (jnp.einsum("cr,ors->cos", u, self.square, precision="highest") * u[:, None]).sum(axis=-1)
        return self.constant + matmul(z, self.linear) + curved


def _projected(z: Array, basis: Array) -> Array:
    return matmul(z.astype(jnp.float32), basis.astype(jnp.float32)) / z.shape[1]


def leading_mixtures(products: Float[Array, "m m"], usable: Bool[Array, " m"], rank: int) -> Float[Array, "m rank"]:
    """Weights on usable clips that give orthonormal directions near their principal ones, by subspace iteration."""
    products, count = products * usable * usable[:, None], min(rank, len(products))
    start = products[:, jnp.nonzero(usable, size=count)[0]]
    mixtures = jnp.linalg.qr(matmul(products, start))[0] * usable[:, None]
    overlaps = matmul(mixtures.T, matmul(products, mixtures))
    factor = jnp.linalg.cholesky(overlaps + (1e-5 * overlaps.max() + 1e-9) * jnp.eye(count, dtype=overlaps.dtype))
    mixtures = jax.scipy.linalg.solve_triangular(factor, mixtures.T, lower=True).T
    mixtures *= _CLIPS_A_DIRECTION * jnp.arange(count) < usable.sum()
    return jnp.pad(mixtures, ((0, 0), (0, rank - count)))


def basis_of(points: Float[Array, "clips features"], mixtures: Float[Array, "m rank"]) -> Float[Array, "features rank"]:
    return matmul(points[: len(mixtures)].astype(jnp.float32).T, mixtures)


def quadratic_gram(
    products: Float[Array, "clips clips"], projected: Float[Array, "clips rank"], gamma: Scalar
) -> Array:
    within = 2 * gamma * matmul(projected, projected.T)
    return (jnp.exp(-2 * gamma) * (1 + 2 * gamma * products + within**2 / 2)).astype(jnp.float32)


def part_gram(points: Float[Array, "clips features"], basis: Float[Array, "features rank"], gamma: Scalar) -> Array:
    return quadratic_gram(gram_matrix(points, mean_products), _projected(points, basis), gamma)


def collapse(
    points: Float[Array, "clips features"],
    mixtures: Float[Array, "m rank"],
    coefficients: Float[Array, "clips outputs"],
    gamma: Scalar,
) -> Quadratic:
    """The weights for `kernel(z, points) @ coefficients`. The basis is float16, to halve a saved model."""
    basis, weights = basis_of(points, mixtures).astype(jnp.float16), jnp.exp(-2 * gamma) * coefficients
    u = _projected(points, basis)
    square = jax.lax.map(lambda own: matmul(u.T * own, u), 2 * gamma**2 * weights.T)
    linear = 2 * gamma / points.shape[1] * matmul(weights.T, points.astype(jnp.float32)).T
    return Quadratic(
        weights.sum(axis=0).astype(jnp.float32), linear.astype(jnp.float32), basis, square.astype(jnp.float32)
    )
