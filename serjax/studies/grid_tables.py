"""The tables of `evaluate` and `score`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from serjax.core.scoring.metrics import recalls
from serjax.features.conditions import CLEAN
from serjax.studies.gaps import group_gaps, rows_of
from serjax.studies.grid import ALL, Row, system_names
from serjax.studies.layout import ABOVE, BELOW, DIFFERENCE_COLUMNS, Figures, Table, difference_cells
from serjax.studies.results import Results, percent


def distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def grid_tables(results: Results) -> list[Table]:
    keys, figures = rows_of(results), Figures(results)
    plain = [row for row in keys if (row.condition, row.group) == (CLEAN, ALL)]
    is_grid = len({row[:3] for row in plain}) > 1
    tables = [_grid(results, plain, figures)] if is_grid else _one_system(results, plain, figures)
    if len(whole := [row for row in keys if row.group == ALL]) > len(plain):
        systems = system_names([row._replace(corpus="") for row in whole], [row._replace(corpus="") for row in whole])
        # With one corpus, the modes stand side by side.
        by_corpus = len({row.corpus for row in whole}) > 1
        places = [
            (name, row.condition, row.corpus) if by_corpus else (name.removesuffix(row.mode), row.condition, row.mode)
            for name, row in zip(systems, whole)
        ]
        tables.append(_pivot("conditions", "UA by condition", "condition", places, [*map(figures.full, whole)]))
    if grouped := [row for row in keys if row.group != ALL]:
        tables += _groups(results, grouped, figures)
    for fact, key, title in (
        ("learning_curve", "speakers", "UA by the number of training speakers"),
        ("importance", "permuted", "UA lost when a group of features is permuted among the test clips"),
    ):
        if records := results.run.get(fact):
            names = system_names([record_row(record) for record in records], plain)
            places = [(name, str(record[key]), "UA") for name, record in zip(names, records)]
            tables.append(_pivot(fact.replace("_", "-"), title, key, places, [*map(_with_interval, records)]))
    return tables


def record_row(record: dict[str, Any]) -> Row:
    return Row(*(record[key] for key in Row._fields[:4]))


def _with_interval(record: dict[str, Any]) -> str:
    return f"{record['value']:z.1f}" + (
        "" if record["low"] is None else f" [{record['low']:z.1f}, {record['high']:z.1f}]"
    )


def _pivot(name: str, title: str, corner: str, places: Sequence[tuple[str, str, str]], cells: Sequence[str]) -> Table:
    """Each cell has its place: a heading, a row under that, and a column."""
    by_place, columns, rows = dict(zip(places, cells)), distinct(place[2] for place in places), []
    for heading in (headings := distinct(place[0] for place in places)):
        rows += [[heading.strip()]] * (len(headings) > 1 and bool(heading))
        for label in distinct(place[1] for place in places if place[0] == heading):
            rows.append([label, *(by_place.get((heading, label, column), "-") for column in columns)])
    return Table(name, title, [corner, *columns], rows)


def _one_system(results: Results, rows: list[Row], figures: Figures) -> list[Table]:
    keys, errors = rows_of(results), results.run["calibration_error"]
    overall = [
        [
            row.mode,
            figures.full(keys[row]),
            *figures.others(keys[row]),
            f"{errors[row.mode]:.3f}" if row.mode in errors else "-",
        ]
        for row in rows
    ]
    cells = {row.mode: results.cells[keys[row]] for row in rows if keys[row] in results.cells}
    by_class = np.transpose([percent(recalls, cell.confusions.sum(axis=0)) for cell in cells.values()])
    tested = [
        [name, *(f"{v:.1f}" for v in row)] for name, row in zip(results.classes, by_class) if not np.isnan(row[0])
    ]
    return [
        Table(
            "evaluation", "Accuracy on unseen speakers", ["mode", "UA", "WA", "macro F1", "calibration error"], overall
        ),
        Table("recalls", "Recall by class, in percent", ["class", *cells], tested),
    ]


def _grid(results: Results, rows: list[Row], figures: Figures) -> Table:
    """A row for each feature set and learner, under each mode, and a column for each corpus."""
    from serjax.studies.compare import compare  # It needs the catalogue, which needs this module.

    systems, title = distinct((row.features, row.learner) for row in rows), "UA on unseen speakers"
    marks: dict[Row, str] = {}
    if len(systems) > 1:
        title += f" ({ABOVE} above and {BELOW} below {' '.join(systems[0])}, at 0.05 after Holm's correction)"
        tests = compare(results).itertuples() if results.run["claims"] else ()
        marks = {
            Row(*c[0]): ABOVE if t.difference > 0 else BELOW
            for c, t in zip(results.run["claims"], tests)
            if t.p_holm < 0.05
        }
    rows = sorted(rows, key=lambda row: (row.mode, systems.index((row.features, row.learner))))
    has_sets = len({features for features, _ in systems}) > 1
    has_learners = len({learner for _, learner in systems}) > 1
    places = [
        (f"{row.mode}, {row.features}", row.learner, row.corpus)
        if has_sets and has_learners
        else (row.mode, row.features if has_sets else row.learner, row.corpus)
        for row in rows
    ]
    if len(systems) == 1:
        places = [("", row.mode, row.corpus) for row in rows]
    elif len({row.mode for row in rows}) == 1:
        title = title.replace("speakers", f"speakers, {rows[0].mode}", 1)
    return _pivot("evaluation", title, "", places, [figures.full(row, marks.get(row, "")) for row in rows])


def _groups(results: Results, rows: list[Row], figures: Figures) -> list[Table]:
    names, gaps = system_names(rows, rows), group_gaps(results)
    places = [
        (name.removesuffix(r.mode) + r.condition * (r.condition != CLEAN), r.group, r.mode)
        for name, r in zip(names, rows)
    ]
    tables = [_pivot("groups", "UA by group", "group", places, [*map(figures.full, rows)])]
    firsts, lines, heading = [Row(*keys) for keys in gaps[list(Row._fields)].to_numpy()], [], ""
    for name, row, gap in zip(system_names(firsts, rows), firsts, gaps.itertuples()):
        lines += (
            [[heading := own]] if (own := name + f", {row.condition}" * (row.condition != CLEAN)) != heading else []
        )
        lines.append([f"{row.group} - {gap.against.partition('=')[2]}", *difference_cells(gap)])
    title = f"Gaps between groups (* below 0.05 after Holm's correction for {gaps['p'].count()} tests)"
    title += ". Groups with different classes have none" * bool(gaps["difference"].isna().any())
    return tables + [Table("gaps", title, ["", *DIFFERENCE_COLUMNS], lines)] * bool(lines)
