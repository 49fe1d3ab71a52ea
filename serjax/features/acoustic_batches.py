"""Running IS09 and emo_large on clips of any length, in a handful of compiled shapes.

The clips are laid end to end, so that the costly work on frames has one shape and no padding. Only their contours are
padded, for the functionals.
"""

import bisect
import functools
import itertools
from collections.abc import Sequence

import jax
import numpy as np

from serjax.core.signal.frames import HOP, WINDOW, pcm16, split_frames
from serjax.core.signal.sets import SETS, Contours
from serjax.features.batcher import Batcher

_FRAMES_A_PIECE, _PIECES_A_CALL = 256, 16
# A piece starts with the last frame of the piece before, which its first needs.
_STEP = (_FRAMES_A_PIECE - 1) * HOP
_PIECE = _STEP + WINDOW
# From five seconds to four hours.
_BUCKETS = [*(512 * 4**power for power in range(6)), 1_440_000]
_CLIPS_A_CALL = 8


def _measure(name: str, _: None, piece: jax.Array, length: jax.Array) -> jax.Array:
    return SETS[name].measure(split_frames(pcm16(piece)))[1:]


def _summarise(name: str, _: None, rows: jax.Array, count: jax.Array) -> jax.Array:
    return SETS[name].summarise(Contours(SETS[name].track(rows), count))


@functools.cache
def _batchers(name: str) -> tuple[Batcher, Batcher]:
    return (
        Batcher(functools.partial(_measure, name), [_PIECE], _PIECES_A_CALL * _PIECE, together=1),
        Batcher(functools.partial(_summarise, name), _BUCKETS, _CLIPS_A_CALL * _BUCKETS[0], together=1),
    )


def embed(name: str, signals: Sequence[np.ndarray]) -> np.ndarray:
    steps, (measure, summarise) = SETS[name], _batchers(name)
    parts = [np.zeros(HOP, np.float32)]
    for signal in signals:
        parts += [np.full(steps.lead, signal[0]), signal, np.zeros(-(steps.lead + len(signal)) % HOP, np.float32)]
    edges = [0, *itertools.accumulate(map(len, parts))]
    rows = np.concatenate(measure([_piece(parts, edges, at) for at in range(0, edges[-1] - HOP, _STEP)]))
    firsts, counts = (
        [edge // HOP - 1 for edge in edges[1:-1:3]],
        [max(int(steps.frames_in(len(signal))), 0) for signal in signals],
    )
    return np.stack(summarise([rows[first : first + count] for first, count in zip(firsts, counts)]))


def _piece(parts: list[np.ndarray], edges: list[int], start: int) -> np.ndarray:
    """A stretch of the parts laid end to end. Within one part it is a view, so a long recording is not copied."""
    touched = range(bisect.bisect(edges, start) - 1, min(bisect.bisect_left(edges, start + _PIECE), len(parts)))
    found = [parts[at][max(start - edges[at], 0) : start + _PIECE - edges[at]] for at in touched]
    return found[0] if len(found) == 1 else np.concatenate(found)
