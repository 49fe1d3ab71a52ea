"""Runs benchmarks, and writes their tables into the docs. From the repository's root, on an idle machine:

    SERJAX_CORPORA=FOLDER python -m experiments.benchmarks [GROUP...]

The folder holds crema-d, emodb, nemo and ravdess. With no group named, all are run.
"""

import sys

import serjax

serjax.configure(verbose=False)

from experiments.benchmarks import accuracy, agreement, commands, functions, honesty, outside, questions, ratings  # noqa: E402
from experiments.benchmarks.measure import DOCS  # noqa: E402

PARTS = (commands, functions, agreement, accuracy, honesty, outside, questions, ratings)
GROUPS = {name: work for part in PARTS for name, work in part.GROUPS.items()}

if unknown := set(sys.argv[1:]) - set(GROUPS):
    sys.exit(f"there is no group {unknown.pop()}. The groups are {', '.join(GROUPS)}")
for name in sys.argv[1:] or GROUPS:
    header, *rows = GROUPS[name]()
    table = "".join(f"| {' | '.join(map(str, row))} |\n" for row in (header, ["---"] * len(header), *rows))
    print(f"{name}\n{table}", flush=True)
    for page in DOCS.glob("*.md"):
        before, marker, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        if marker:
            page.write_text(before + marker + table + rest[rest.index("<!-- end -->") :], encoding="utf-8")
