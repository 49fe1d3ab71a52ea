"""A study as the command line prints it."""

from collections.abc import Sequence

import pandas as pd

from serjax.reports.tables import difference_table, legend, result_tables
from serjax.reports.text import format_table, paragraph
from serjax.studies.caveats import caveats_of
from serjax.studies.results import Results


def format_comparison(differences: pd.DataFrame, runs: Sequence[Results]) -> str:
    """A table from `compare`, with what is needed to read it."""
    parts = [caveat.warning for caveat in caveats_of(*(results.run for results in runs))]
    method = (
        f"Differences are of {runs[0].measure.meaning}, between means over seeds. Intervals and tests come from a "
        "paired jackknife over the test speakers, widened where folds share training clips."
    )
    caveats = [paragraph(note, "- ") for note in runs[0].interval_notes]
    return "\n\n".join(
        [
            *parts,
            paragraph(runs[0].run["protocol"]),
            paragraph(method),
            format_table(difference_table(differences)),
            *caveats,
        ]
    )


def format_results(results: Results) -> str:
    """A study's protocol, tables and notes, as the command line prints them."""
    parts = [caveat.warning for caveat in caveats_of(results.run)]
    parts += [
        paragraph(results.run["protocol"]),
        paragraph(legend(results)),
        *map(format_table, result_tables(results)),
    ]
    return "\n\n".join([*parts, "\n".join(paragraph(note, "- ") for note in results.notes)]).rstrip()
