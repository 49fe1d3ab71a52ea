"""From a clip's frames to one vector."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from serjax.core.arrays import Count, matmul, ratio, root, widened
from serjax.core.signal.frames import HOP
from serjax.core.signal.mel import log_mel

SAMPLES_A_WEIGHT = 2 * HOP
_FRAMES_OF_A_PAUSE = 5


def speech_weights(waveform: Float[Array, " samples"], length: Count | None = None) -> Float[Array, " frames"]:
    """`sigmoid((level - threshold) / 2 dB)`, so that pauses count little, in a quiet room and in noise alike.

    The threshold is 6 dB above the quietest 100 ms, but from 25 to 10 dB below the loudest frame.

    Args:
        waveform: Floats at 16 kHz.
        length: Samples past this are padding, and their frames get 0.

    Returns:
        A weight from 0 to 1 for every 20 ms.

    >>> speech_weights(jnp.sin(jnp.arange(6400.0)).at[:3200].multiply(0.001))[::5].round().tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    length, mel = len(waveform) if length is None else length, log_mel(widened(waveform), length)
    inside = jnp.arange(len(mel)) < length // HOP
    power, inside = (jnp.pad(a, (0, len(mel) % 2)).reshape(-1, 2) for a in ((10 ** (4 * mel)).sum(axis=1), inside))
    power, real = jnp.where(inside[:, 1], power.mean(axis=1), power[:, 0]), inside[:, 0]
    level = 10 * jnp.log10(jnp.where(real, power, 1e-20))
    ahead = jnp.pad(jnp.where(real, power, 1e20), (0, _FRAMES_OF_A_PAUSE), constant_values=1e20)
    pauses = jnp.stack([ahead[at : at + len(power)] for at in range(_FRAMES_OF_A_PAUSE)]).mean(axis=0)
    threshold = jnp.clip(10 * jnp.log10(pauses.min()) + 6, level.max() - 25, level.max() - 10)
    return jax.nn.sigmoid((level - threshold) / 2) * real


def pool_frames(
    states: Float[Array, "frames width"], weights: Float[Array, " frames"], trend: bool = False
) -> Float[Array, "statistics width"]:
    """Each unit's weighted mean and deviation and, with `trend`, its covariance with the z-scored position.

    Args:
        states: One row a frame.
        weights: Of the frames, such as a mask, `speech_weights` or learnt attention. Their sum does not matter.
        trend: Whether to add the third. It is static.

    Returns:
        One row a statistic.

    >>> pool_frames(jnp.array([[5.0], [1.0], [99.0]]), jnp.array([1, 1, 0]), trend=True).tolist()
    [[3.0], [2.0], [-2.0]]
    """
    states, shares = widened(states), widened(weights) / widened(weights).sum()
    mean = matmul(shares, states)
    statistics = [mean, jnp.sqrt(matmul(shares, (states - mean) ** 2) + 1e-12)]
    if trend:
        position = jnp.arange(len(states)) - (shares * jnp.arange(len(states))).sum()
        statistics.append(matmul(ratio(shares * position, root((shares * position**2).sum())), states - mean))
    return jnp.stack(statistics)
