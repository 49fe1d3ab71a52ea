"""A study's tables, with the legend and the paired differences that all studies share."""

from dataclasses import replace

import pandas as pd

from serjax.studies.catalogue import study_named
from serjax.studies.caveats import Caveat, caveats_of, titled
from serjax.studies.compare import compare
from serjax.studies.layout import Table, difference_cells, difference_columns
from serjax.studies.measures.catalogue import measure_of
from serjax.studies.results import Results


def legend(results: Results) -> str:
    seeds = len(results.run["seeds"])
    spread = f", as the mean ± standard deviation over {seeds} seeds" if seeds > 1 else ", from one seed"
    return (
        f"Figures are {results.measure.meaning}{spread}. Brackets hold the 95% interval from a "
        "jackknife over test speakers, widened where folds share training clips."
    )


def result_tables(results: Results) -> list[Table]:
    """Every table of a study, ending with the paired differences that it claims."""
    tables = study_named(results.study).tables(results)
    if results.run["claims"]:
        tables.append(difference_table(compare(results)))
    return [marked(table, caveats_of(results.run)) for table in tables]


def marked(table: Table, caveats: list[Caveat]) -> Table:
    footer = "; ".join(caveat.phrase for caveat in caveats).capitalize()
    return replace(table, title=titled(table.title, caveats), footer=footer or table.footer)


def difference_table(differences: pd.DataFrame) -> Table:
    measure, names = measure_of(differences.attrs), differences.attrs["names"]
    rows = [[name, *difference_cells(pair, measure)] for name, pair in zip(names, differences.itertuples())]
    title = (
        f"Paired differences in {measure.heading} (* below 0.05 after Holm's correction for {len(differences)} tests)"
    )
    return Table("differences", title, difference_columns(measure), rows)
