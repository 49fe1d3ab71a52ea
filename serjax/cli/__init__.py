"""The command line: argument parsing, and calls to the Python API."""

import gc
import os
import sys
from collections.abc import Sequence

from serjax.cli.parser import build_parser
from serjax.errors import InputError, printable


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    arguments = build_parser().parse_args(argv)
    # Imported only now, so that --help answers at once.
    from serjax.cli import commands
    from serjax.runtime import configure

    try:
        configure(distributed=getattr(arguments, "distributed", False), verbose=not arguments.quiet)
        getattr(commands, arguments.command.replace("-", "_"))(arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"serjax: error: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("serjax: interrupted. Finished work is kept: run the command again to resume", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def run() -> None:
    """The console script. Collecting garbage rarely, and not at exit, saves most of a second."""
    gc.set_threshold(200_000, 20, 20)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = main()
    gc.freeze()
    sys.exit(status)
