"""A study as the command line prints it."""

from serjax.reports.tables import SYNTHETIC, legend, result_tables
from serjax.reports.text import format_table, paragraph
from serjax.studies.results import Results


def format_results(results: Results) -> str:
    """A study's protocol, tables and notes, as the command line prints them."""
    parts = [SYNTHETIC] * results.run["synthetic"]
    parts += [
        paragraph(results.run["protocol"]),
        paragraph(legend(results)),
        *map(format_table, result_tables(results)),
    ]
    return "\n\n".join([*parts, "\n".join(paragraph(note, "- ") for note in results.notes)]).rstrip()
