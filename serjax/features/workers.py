"""Spreading batches of clips over the cores."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import joblib

from serjax.features.extractor import Clip

_BYTES_WORTH_WORKERS = 20_000_000


def in_processes[Result](
    work: Callable[[Sequence[Clip], int], Result], clips: Sequence[Clip], batch_size: int, fewest_clips: int
) -> Iterator[Result]:
    """Calls `work(batch, position of its first clip)` for each batch, and yields results as they finish.

    joblib's workers are fresh interpreters that do not import the user's script, so it needs no `__main__` guard.
    """
    cores = min(joblib.cpu_count(), len(clips))
    if len(clips) < fewest_clips and _bytes(clips) < _BYTES_WORTH_WORKERS:
        cores = 1
    size = max(1, min(batch_size, len(clips) // (4 * max(cores, 1))))
    batches = ((clips[first : first + size], first) for first in range(0, len(clips), size))
    if cores <= 1:
        yield from (work(*batch) for batch in batches)
        return
    pool = joblib.Parallel(
        cores, return_as="generator_unordered", batch_size=1, initializer=_exit_with, initargs=(os.getpid(),)
    )
    with _deaf_to_ctrl_c():
        results = pool(joblib.delayed(work)(*batch) for batch in batches)
    try:
        for result in results:  # noqa: UP028
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # Of results that an interruption leaves unused.
            results.close()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers started meanwhile stay deaf, so that only this process answers and none prints a traceback."""
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if is_main else None
    try:
        yield
    finally:
        if handler is not None:
            signal.signal(signal.SIGINT, handler)


def _bytes(clips: Sequence[Clip]) -> int:
    total = 0
    for clip in clips:
        with suppress(OSError):
            total += os.path.getsize(clip.path)
    return total


def _exit_with(parent: int) -> None:
    """Keeps a worker from outliving a killed run."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
