"""Runs benchmarks, and writes their tables into the docs. From the repository's root, on an idle machine:

    SERJAX_CORPORA=FOLDER python -m experiments.benchmarks [GROUP...]

The folder holds crema-d, emodb, nemo and ravdess. With no group named, all are run. The group `accelerator` needs
neither that folder nor the peers.
"""

import importlib
import sys
from collections.abc import Callable, Iterator

import serjax
from experiments.benchmarks.measure import DOCS, Table

PARTS = (
    *("accelerator", "commands", "functions", "learners", "agreement"),
    *("accuracy", "honesty", "outside", "questions", "ratings", "reading"),
)


def groups() -> Iterator[tuple[str, Callable[[], Table]]]:
    """A part is imported only once it is reached, so that the first runs where the others' libraries are missing."""
    for part in PARTS:
        yield from importlib.import_module(f"experiments.benchmarks.{part}").GROUPS.items()


def find(name: str) -> tuple[str, Callable[[], Table]]:
    found = next((group for group in groups() if group[0] == name), None)
    return found or sys.exit(f"there is no group {name}. The groups are {', '.join(dict(groups()))}")


def publish(name: str, table: str) -> None:
    for page in DOCS.glob("*.md"):
        before, marker, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        if marker:
            page.write_text(before + marker + table + rest[rest.index("<!-- end -->") :], encoding="utf-8")


serjax.configure(verbose=False)
for name, work in [*map(find, sys.argv[1:])] or groups():
    header, *rows = work()
    table = "".join(f"| {' | '.join(map(str, row))} |\n" for row in (header, ["---"] * len(header), *rows))
    print(f"{name}\n{table}", flush=True)
    # A CPU's run of the accelerator's benchmark has a table of its own.
    publish(f"{name}-cpu" if header[0] == "on cpu" else name, table)
