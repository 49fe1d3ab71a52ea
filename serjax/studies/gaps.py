"""The gaps between groups of clips."""

import itertools
from collections import defaultdict

import numpy as np
import pandas as pd

from serjax.studies.grid import ALL, Row
from serjax.studies.intervals import holm
from serjax.studies.results import Results

_MOST_GROUPS_PAIRED = 4


def rows_of(results: Results) -> dict[Row, tuple[str, ...]]:
    """Every row of the table, with its keys as the run has them: one that was stored earlier has only `mode`."""
    keys = (*results.cells, *results.means, *results.withheld)
    return {Row(**dict(zip(results.key_names, own))): own for own in keys}


def group_gaps(results: Results) -> pd.DataFrame:
    """The differences between the groups of a run with `by`, with 95% intervals and Holm-corrected p-values.

    Up to four groups of a column are compared in pairs, and more are each compared with the largest. Two groups whose
    classes differ have figures of different things, and no gap.

    Returns:
        One row a pair: the keys of the first, `against`, `difference`, `low`, `high`, `p` and `p_holm`.
    """
    families, found = defaultdict(list), []
    for row in (row for row in rows_of(results) if row.group != ALL):
        families[row._replace(group=row.group.partition("=")[0])].append(row)
    for rows in families.values():
        largest = max(rows, key=lambda row: len(results.cells[row.keys].rows))
        is_few = len(rows) <= _MOST_GROUPS_PAIRED
        for first, second in (
            itertools.combinations(rows, 2) if is_few else ((r, largest) for r in rows if r != largest)
        ):
            gap = results.resamples.estimate(results.weights(first.keys) - results.weights(second.keys))
            is_alike = results.measure.are_alike(results.cells[first.keys], results.cells[second.keys])
            found.append(
                (*first.keys, second.group, *((gap.value, *gap.interval, gap.p_value) if is_alike else [np.nan] * 4))
            )
    table = pd.DataFrame(found, columns=[*results.key_names, "against", "difference", "low", "high", "p"])
    return table.assign(p_holm=holm(table["p"].to_numpy(float)))
