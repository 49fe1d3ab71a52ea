"""The charts of `evaluate` and `score`."""

from typing import Any

import numpy as np

from serjax.features.conditions import CLEAN
from serjax.studies.charts import class_balance, error_charts
from serjax.studies.gaps import rows_of
from serjax.studies.grid import ALL, Row, system_names
from serjax.studies.grid_tables import distinct, record_row
from serjax.studies.layout import Chart
from serjax.studies.results import Results

_MOST_DRAWN, _MOST_GROUPS_DRAWN = 6, 12


def grid_charts(results: Results) -> list[Chart]:
    """Errors are those of the first feature set and learner: in each mode, or in the first mode on each corpus."""
    keys = {row: own for row, own in rows_of(results).items() if own in results.cells}
    plain = [row for row in keys if (row.condition, row.group) == (CLEAN, ALL)]
    first = [row for row in plain if (row.features, row.learner) == (plain[0].features, plain[0].learner)]
    if len(distinct(row.corpus for row in first)) == 1:
        charts = [class_balance(results), *error_charts(results, {row.mode: [keys[row]] for row in first})]
    else:
        shown = {row.corpus: [keys[row]] for row in first if row.mode == first[0].mode}
        shown = dict(list(shown.items())[:_MOST_DRAWN])
        counts = {
            name: np.bincount(results.cells[own].truth, minlength=len(results.classes))
            for name, (own,) in shown.items()
        }
        balance = {"labels": results.classes, "series": counts, "unit": "clips"}
        charts = [Chart("class-balance", "The class balance", "bars", balance), *error_charts(results, shown)]
    if curves := _by_system(results.run.get("learning_curve", ()), plain):
        series = {name: [(r["speakers"], *_figures(r)) for r in records] for name, records in curves.items()}
        data = {"x": "training speakers", "y": "UA (%)", "series": series}
        charts.append(
            Chart("learning-curve", "UA against the number of training speakers (95% intervals)", "growth", data)
        )
    if losses := _by_system(results.run.get("importance", ()), plain):
        worst = {
            name: sorted(records, key=lambda r: -r["value"])[:_MOST_GROUPS_DRAWN] for name, records in losses.items()
        }
        panels = {name: {record["permuted"]: _figures(record) for record in records} for name, records in worst.items()}
        caption = "UA lost when a group of features is permuted among the test clips (95% intervals)"
        charts.append(Chart("importance", caption, "ranking", {"x": "UA lost (points)", "series": panels}))
    return charts


def _figures(record: dict[str, Any]) -> tuple[float, ...]:
    return tuple(record["value"] if record[name] is None else record[name] for name in ("value", "low", "high"))


def _by_system(records: Any, among: list[Row]) -> dict[str, list[dict[str, Any]]]:
    names = system_names([record_row(record) for record in records], among)
    return {name: [r for r, own in zip(records, names) if own == name] for name in distinct(names)[:_MOST_DRAWN]}
