"""Statistics of contours over time, by openSMILE's names and definitions."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from serjax.core.arrays import Count, matmul, ratio, root, widened
from serjax.core.signal.frames import crossings
from serjax.core.signal.peaks import Peaks, find_peaks
from serjax.core.sorting import sort_columns


class _Polynomial(NamedTuple):
    """A least-squares fit in the frame's index, with its lowest power first."""

    coefficients: tuple[Array, ...]
    residuals: Array


class _Series:
    """Contours of which `n` frames are real, and what several functionals share. Each part is computed if asked for."""

    def __init__(self, contours: Array, count: Count) -> None:
        self.count, self.n = count, jnp.asarray(count, contours.dtype)
        self.time = jnp.arange(len(contours), dtype=contours.dtype)
        self.real = self.time[:, None] < self.n
        # Padding that repeats the first frame changes no extreme.
        self.x = jnp.where(self.real, contours, contours[0])
        self.low, self.high = self.x.min(axis=0), self.x.max(axis=0)
        # Measuring from the first frame keeps a constant contour exactly constant. A second pass undoes its rounding.
        rough = self.x[0] + self.mean_of(self.x - self.x[0])
        rest = self.mean_of(self.x - rough)
        self.mean, self.centred = rough + rest, self.x - rough - rest

    def sum_of(self, values: Array, weights: Array | float = 1.0) -> Array:
        return matmul(self.real[:, 0] * jnp.asarray(weights, values.dtype), values)

    def mean_of(self, values: Array, weights: Array | float = 1.0) -> Array:
        return self.sum_of(values, weights) / self.n

    def position(self, value: Array) -> Array:
        return jnp.where(self.x == value, self.time[:, None], self.n).min(axis=0)

    @cached_property
    def variance(self) -> Array:
        return self.mean_of(self.centred**2)

    @cached_property
    def standard(self) -> Array:
        return self.centred * ratio(1, root(self.variance))

    def _projected(self, values: Array, onto: Array) -> tuple[Array, Array]:
        """The multiple of `onto` that fits best, and what it leaves."""
        weight = ratio(self.sum_of(values, onto), self.sum_of(onto, onto))
        return weight, values - onto[:, None] * weight

    @cached_property
    def line(self) -> _Polynomial:
        middle = (self.n - 1) / 2
        slope, residuals = self._projected(self.centred, self.time - middle)
        return _Polynomial((self.mean - slope * middle, slope), residuals)

    @cached_property
    def parabola(self) -> _Polynomial:
        """The line, plus a multiple of the quadratic that is orthogonal to every line."""
        middle, spread, (level, slope) = (self.n - 1) / 2, (self.n**2 - 1) / 12, self.line.coefficients
        bend, residuals = self._projected(self.line.residuals, (self.time - middle) ** 2 - spread)
        fit = _Polynomial((level + bend * (middle**2 - spread), slope - 2 * bend * middle, bend), residuals)
        # Two frames do not settle a parabola, and openSMILE then takes zero.
        return jax.tree.map(partial(jnp.where, self.n == 2), _Polynomial((0 * bend,) * 3, self.x), fit)

    @cached_property
    def _ordered(self) -> Array:
        return sort_columns(jnp.where(self.real, self.x, self.high))

    def quantile(self, level: float) -> Array:
        rank = level * (self.n - 1)
        below, above = (self._ordered[whole(rank).astype(int)] for whole in (jnp.floor, jnp.ceil))
        return below + (rank - jnp.floor(rank)) * (above - below)

    @cached_property
    def peaks(self) -> Peaks:
        return find_peaks(self.x, self.count, self.high - self.low)

    @cached_property
    def nonzero(self) -> Array:
        return self.sum_of((self.x != 0).astype(self.x.dtype))

    def geometric_mean(self) -> Array:
        logarithms = jnp.log(jnp.where(self.x != 0, jnp.abs(self.x), 1))
        return jnp.exp(ratio(self.sum_of(logarithms), self.nonzero)) * (self.nonzero > 0)

    def crossing_rate(self) -> Array:
        inner = crossings(jnp.pad(self.x, ((1, 1), (0, 0))), axis=0)
        return self.mean_of(inner, (self.time > 0) & (self.time < self.n - 1))


_FUNCTIONALS: dict[str, Callable[[_Series], Array]] = {
    "max": lambda s: s.high,
    "min": lambda s: s.low,
    "range": lambda s: s.high - s.low,
    "maxPos": lambda s: s.position(s.high),
    "minPos": lambda s: s.position(s.low),
    "maxameandist": lambda s: s.high - s.mean,
    "minameandist": lambda s: s.mean - s.low,
    "linregc1": lambda s: s.line.coefficients[1],
    "linregc2": lambda s: s.line.coefficients[0],
    "linregerrA": lambda s: s.mean_of(jnp.abs(s.line.residuals)),
    "linregerrQ": lambda s: s.mean_of(s.line.residuals**2),
    "qregc1": lambda s: s.parabola.coefficients[2],
    "qregc2": lambda s: s.parabola.coefficients[1],
    "qregc3": lambda s: s.parabola.coefficients[0],
    "qregerrA": lambda s: s.sum_of(jnp.abs(s.parabola.residuals)),
    "qregerrQ": lambda s: s.sum_of(s.parabola.residuals**2),
    "centroid": lambda s: ratio(s.mean_of(jnp.abs(s.x), s.time), s.sum_of(jnp.abs(s.x))),
    "variance": lambda s: s.variance,
    "stddev": lambda s: root(s.variance),
    "skewness": lambda s: s.mean_of(s.standard**3),
    "kurtosis": lambda s: s.mean_of(s.standard**4),
    "quartile1": lambda s: s.quantile(0.25),
    "quartile2": lambda s: s.quantile(0.5),
    "quartile3": lambda s: s.quantile(0.75),
    "iqr1-2": lambda s: s.quantile(0.5) - s.quantile(0.25),
    "iqr2-3": lambda s: s.quantile(0.75) - s.quantile(0.5),
    "iqr1-3": lambda s: s.quantile(0.75) - s.quantile(0.25),
    "percentile95.0": lambda s: s.quantile(0.95),
    "percentile98.0": lambda s: s.quantile(0.98),
    "zcr": _Series.crossing_rate,
    "numPeaks": lambda s: s.peaks.number,
    "meanPeakDist": lambda s: jnp.where(s.peaks.number > 1, ratio(s.peaks.span, s.peaks.number - 1), s.n + 1),
    "peakMean": lambda s: ratio(s.peaks.total, s.peaks.number),
    "peakMeanMeanDist": lambda s: ratio(s.peaks.total, s.peaks.number) - s.mean,
    "amean": lambda s: s.mean,
    "absmean": lambda s: s.mean_of(jnp.abs(s.x)),
    "qmean": lambda s: s.mean_of(s.x**2),
    "nzabsmean": lambda s: ratio(s.sum_of(jnp.abs(s.x)), s.nonzero),
    "nzqmean": lambda s: ratio(s.sum_of(s.x**2), s.nonzero),
    "nzgmean": _Series.geometric_mean,
    "nnz": lambda s: s.nonzero,
}


def functionals(
    contours: Float[Array, "frames contours"], names: Sequence[str], count: Count | None = None
) -> Float[Array, "names contours"]:
    """Statistics of each contour over time. Time is the frame's index, and zeros count like any value.

    Args:
        contours: One row a frame.
        names: Any of the 41 that IS09 and emo_large use, such as `amean`, `linregc1` or `quartile2`. They are static.
        count: Frames past this are padding, and change nothing.

    Returns:
        One row a name.

    >>> functionals(jnp.array([[1.0], [3.0], [8.0]]), ["amean", "maxPos", "quartile2"]).ravel().tolist()
    [4.0, 2.0, 3.0]
    """
    chex.assert_rank(contours, 2)
    if unknown := [name for name in names if name not in _FUNCTIONALS]:
        raise ValueError(f"there is no functional {unknown[0]!r}. Choose from {', '.join(_FUNCTIONALS)}")
    series = _Series(widened(contours), len(contours) if count is None else count)
    return jnp.stack([_FUNCTIONALS[name](series) for name in names])
