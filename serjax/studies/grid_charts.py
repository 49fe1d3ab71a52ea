"""The charts of `evaluate` and `score`."""

import math
from typing import Any

from serjax.features.conditions import CLEAN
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
    if len(distinct((row.corpus, row.rating) for row in first)) == 1:
        shown = {f"{row.rating} {row.mode}".strip(): [keys[row]] for row in first}
    else:
        rows = [row for row in first if row.mode == first[0].mode][:_MOST_DRAWN]
        shown = {f"{row.corpus} {row.rating}".strip(): [keys[row]] for row in rows}
    measure = results.measure
    charts = [*measure.balance_charts(results, shown), *measure.error_charts(results, shown)]
    if curves := _by_system(results.run.get("learning_curve", ()), plain):
        series = {name: [(r["speakers"], *_figures(r)) for r in records] for name, records in curves.items()}
        data = {"x": "training speakers", "y": measure.axis, "series": series}
        charts.append(
            Chart(
                "learning-curve",
                f"{measure.heading} against the number of training speakers (95% intervals)",
                "growth",
                data,
            )
        )
    if losses := _by_system(results.run.get("importance", ()), plain):
        worst = {
            name: sorted(records, key=lambda r: -(r["value"] or 0))[:_MOST_GROUPS_DRAWN]
            for name, records in losses.items()
        }
        panels = {name: {record["permuted"]: _figures(record) for record in records} for name, records in worst.items()}
        caption = f"{measure.heading} lost when a group of features is permuted among the test clips (95% intervals)"
        charts.append(Chart("importance", caption, "ranking", {"x": f"{measure.axis} lost", "series": panels}))
    return charts


def _figures(record: dict[str, Any]) -> tuple[float, ...]:
    value = math.nan if record["value"] is None else record["value"]
    return value, *(value if record[name] is None else record[name] for name in ("low", "high"))


def _by_system(records: Any, among: list[Row]) -> dict[str, list[dict[str, Any]]]:
    names = system_names([record_row(record) for record in records], among)
    return {name: [r for r, own in zip(records, names) if own == name] for name in distinct(names)[:_MOST_DRAWN]}
