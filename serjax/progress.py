"""Progress and warnings, which go to standard error through the `serjax` logger."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("serjax")

_SECONDS_BETWEEN_LINES = 10
_FEWEST_WORTH_ANNOUNCING = 5


@contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done: a bar on a terminal, occasional lines in a log."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            handle = bar.add_task(escape(task), total=total)
            yield lambda amount: bar.advance(handle, amount)
        return

    done, last = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, last
        done += amount
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            log.info("%s: %d of %d", task, done, total)

    if total >= _FEWEST_WORTH_ANNOUNCING:
        log.info("%s: 0 of %d", task, total)
    yield advance
