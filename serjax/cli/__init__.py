"""The command line: argument parsing, and calls to the Python API."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from serjax.cli.parser import build_parser
from serjax.errors import InputError, printable

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    arguments = build_parser().parse_args(argv)
    try:
        # Imported only now, so that --help answers at once.
        from serjax.cli import commands
        from serjax.runtime import configure

        configure(distributed=getattr(arguments, "distributed", False), verbose=not arguments.quiet)
        getattr(commands, arguments.command.replace("-", "_"))(arguments)
        sys.stdout.flush()
    except InputError as error:
        return _fail(error)
    except (KeyboardInterrupt, ImportError, SystemError) as error:
        # A compiled library that is interrupted while it loads raises its own error instead.
        if not any(isinstance(one, KeyboardInterrupt) for one in (error, error.__cause__, error.__context__)):
            raise
        print("serjax: interrupted. Finished work is kept: run the command again to resume", file=sys.stderr)
        return _INTERRUPTED
    except OSError as error:
        # Python would otherwise try once more to write what is left, and complain.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0 if isinstance(error, BrokenPipeError) else _fail(f"{error.filename or 'output'}: {error.strerror}")
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return _fail("there is not enough memory. Use fewer seeds, members, folds or features")
    return 0


def _fail(message: object) -> int:
    print(f"serjax: error: {printable(str(InputError(str(message))))}", file=sys.stderr)
    return 2


def run() -> None:
    """The console script. Collecting garbage rarely, and not at exit, saves most of a second."""
    gc.set_threshold(200_000, 20, 20)
    encoding = None if sys.stdout.isatty() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    status = main()
    if status == _INTERRUPTED:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
        # After a Ctrl-C within exec, as while a dataclass is built, `python -m` dies by the signal until the next exec.
        exec("")
    gc.freeze()
    sys.exit(status)
