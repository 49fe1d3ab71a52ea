"""Running a pure function on many sequences of any length: a few padded shapes, in batches split among devices."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import PyTree

from serjax.core.parallel import AXIS, aligned_empty, device_mesh, map_leading
from serjax.programs import compiled

# Fewer sequences than this go one at a time, so that a single answer waits for no padding.
_FEWEST_TO_BATCH = 4
_ACCELERATOR_OVER_CORE = 14


@partial(jax.jit, static_argnames=("function", "chunk"))
def _apply(params: PyTree, batch: PyTree, function: Callable[..., jax.Array], chunk: int | None) -> jax.Array:
    return map_leading(lambda params, row: function(params, *row), params, batch, chunk)


@dataclass(frozen=True)
class Batcher:
    """Calls `function(params, padded sequence, its length, *its extras)`.

    Attributes:
        function: Pure, and indifferent to the padding.
        buckets: The padded lengths, ascending. Each is one compiled program.
        budget: The total padded length that a core takes in one call.
        together: How many sequences a core works on at once, so that they stay in its cache. By default, all.
        params: Weights, which are kept on the devices.
    """

    function: Callable[..., jax.Array]
    buckets: Sequence[int]
    budget: int
    together: int | None = None
    params: PyTree = None
    _placed: dict[int, PyTree] = field(default_factory=dict)
    _programs: dict[Hashable, jax.stages.Compiled] = field(default_factory=dict)

    def __call__(self, sequences: Sequence[np.ndarray], *extras: np.ndarray) -> list[np.ndarray]:
        """The result for each sequence. One batch stays in flight while the next is prepared."""
        results: dict[int, np.ndarray] = {}
        pending: deque[tuple[list[int], jax.Array]] = deque()
        for chosen, rows, size in self._batches([len(sequence) for sequence in sequences]):
            own = [np.resize(extra[chosen], rows) for extra in extras]
            pending.append((chosen, self._start([sequences[at] for at in chosen], own, rows, size)))
            if len(pending) > 1:
                results |= _finished(*pending.popleft())
        results |= _finished(*pending.pop()) if pending else {}
        return [results[at] for at in range(len(sequences))]

    def _batches(self, lengths: list[int]) -> Iterator[tuple[list[int], int, int]]:
        """From the longest down. A batch takes the bucket of its first, so only the last has empty rows."""
        order = np.argsort(lengths, kind="stable")[::-1].tolist()
        budget = self.budget * (1 if jax.default_backend() == "cpu" else _ACCELERATOR_OVER_CORE)
        is_few, start = len(order) < _FEWEST_TO_BATCH, 0
        while start < len(order):
            size = next(size for size in self.buckets if size >= lengths[order[start]])
            is_huge = size > _FEWEST_TO_BATCH * budget
            rows = 1 if is_few or is_huge else jax.local_device_count() * max(1, budget // size)
            yield order[start : start + rows], rows, size
            start += rows

    def _start(self, sequences: list[np.ndarray], extras: list[np.ndarray], rows: int, size: int) -> jax.Array:
        padded, lengths = aligned_empty((rows, size, *sequences[0].shape[1:])), np.full(rows, size, np.int32)
        padded[len(sequences) :] = 0
        for row, sequence in enumerate(sequences):
            padded[row, : len(sequence)], padded[row, len(sequence) :], lengths[row] = sequence, 0, len(sequence)
        mesh = device_mesh(jax.local_devices()[:rows])
        if mesh.size not in self._placed:
            self._placed[mesh.size] = jax.device_put(self.params, NamedSharding(mesh, PartitionSpec()))
        batch = jax.device_put((padded, lengths, *extras), NamedSharding(mesh, PartitionSpec(AXIS)))
        chunk = self.together if jax.default_backend() == "cpu" else None
        arguments, shapes = (self._placed[mesh.size], batch), (self.function, *((a.shape, a.dtype) for a in batch))
        if shapes not in self._programs:
            with jax.set_mesh(mesh):
                self._programs[shapes] = compiled(
                    _apply, arguments, list(mesh.devices), function=self.function, chunk=chunk
                )
        return self._programs[shapes](*arguments)


def _finished(chosen: list[int], result: jax.Array) -> dict[int, np.ndarray]:
    return dict(zip(chosen, np.asarray(result)))


def padded_batches(
    sequences: Sequence[np.ndarray], size: int, seed: int | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """One pass over sequences of any length, for a training loop of your own, in a few shapes.

    Args:
        sequences: Waveforms, or frames.
        size: Rows in every batch. The last is filled by repeating some.
        seed: Shuffles the sequences. Without it they come from the shortest up, which pads least.

    Returns:
        For each batch, the positions of its sequences, those padded with zeros, and a mask that is false for padding.

    >>> rows, padded, mask = next(padded_batches([np.ones(70), np.ones(3)], size=2))
    >>> rows.tolist(), padded.shape, mask.sum(axis=1).tolist()
    ([1, 0], (2, 96), [3, 70])
    """
    lengths = np.array([len(sequence) for sequence in sequences])
    order = np.argsort(lengths) if seed is None else np.random.default_rng(seed).permutation(len(lengths))
    for rows in (np.resize(order[at : at + size], size) for at in range(0, len(order), size)):
        power = 2 ** int(lengths[rows].max() - 1).bit_length()
        mask = np.arange(3 * power // 4 if 4 * lengths[rows].max() <= 3 * power else power) < lengths[rows, None]
        padded = np.zeros((*mask.shape, *sequences[0].shape[1:]), np.float32)
        padded[mask] = np.concatenate([sequences[row] for row in rows.tolist()])
        yield rows, padded, mask
