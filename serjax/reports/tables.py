"""A study's tables, with the legend and the paired differences that all studies share."""

from dataclasses import replace

import pandas as pd

from serjax.studies.catalogue import study_named
from serjax.studies.compare import compare
from serjax.studies.layout import Table, difference_cells, difference_columns
from serjax.studies.measures.catalogue import measure_of
from serjax.studies.results import Results

SYNTHETIC = "SYNTHETIC DATA: these figures say nothing about real speech."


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
    return [marked(table) for table in tables] if results.run["synthetic"] else tables


def marked(table: Table) -> Table:
    return replace(table, title=f"{table.title} (synthetic data)", footer="Synthetic data")


def difference_table(differences: pd.DataFrame) -> Table:
    measure, names = measure_of(differences.attrs), differences.attrs["names"]
    rows = [[name, *difference_cells(pair, measure)] for name, pair in zip(names, differences.itertuples())]
    title = (
        f"Paired differences in {measure.heading} (* below 0.05 after Holm's correction for {len(differences)} tests)"
    )
    return Table("differences", title, difference_columns(measure), rows)
