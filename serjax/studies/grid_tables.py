"""The tables of `evaluate` and `score`."""

from collections.abc import Iterable, Sequence
from typing import Any

from serjax.features.conditions import CLEAN
from serjax.studies.gaps import group_gaps, rows_of
from serjax.studies.grid import ALL, Row, system_names
from serjax.studies.layout import ABOVE, BELOW, Figures, Table, difference_cells, difference_columns
from serjax.studies.measures.contract import Measure
from serjax.studies.results import Results


def distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def grid_tables(results: Results) -> list[Table]:
    keys, figures, measure = rows_of(results), Figures(results), results.measure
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
        tables.append(
            _pivot(
                "conditions",
                f"{measure.heading} by condition",
                "condition",
                places,
                [figures.full(keys[row]) for row in whole],
            )
        )
    if grouped := [row for row in keys if row.group != ALL]:
        tables += _groups(results, grouped, figures)
    for fact, key, title in (
        ("learning_curve", "speakers", "by the number of training speakers"),
        ("importance", "permuted", "lost when a group of features is permuted among the test clips"),
    ):
        if records := results.run.get(fact):
            names = system_names([record_row(record) for record in records], plain)
            places = [(name, str(record[key]), measure.heading) for name, record in zip(names, records)]
            cells = [_with_interval(record, measure) for record in records]
            tables.append(_pivot(fact.replace("_", "-"), f"{measure.heading} {title}", key, places, cells))
    return tables


def record_row(record: dict[str, Any]) -> Row:
    return Row(*(record[key] for key in Row._fields))


def _with_interval(record: dict[str, Any], measure: Measure) -> str:
    return f"{measure.text(record['value'])} {measure.interval(record['low'], record['high'])}".rstrip()


def _pivot(name: str, title: str, corner: str, places: Sequence[tuple[str, str, str]], cells: Sequence[str]) -> Table:
    """Each cell has its place: a heading, a row under that, and a column."""
    by_place, columns, rows = dict(zip(places, cells)), distinct(place[2] for place in places), []
    for heading in (headings := distinct(place[0] for place in places)):
        rows += [[heading.strip()]] * (len(headings) > 1 and bool(heading))
        for label in distinct(place[1] for place in places if place[0] == heading):
            rows.append([label, *(by_place.get((heading, label, column), "-") for column in columns)])
    return Table(name, title, [corner, *columns], rows)


def _one_system(results: Results, rows: list[Row], figures: Figures) -> list[Table]:
    keys, errors, measure = rows_of(results), results.run["calibration_error"], results.measure
    names = [f"{row.rating} {row.mode}".strip() for row in rows]
    overall = [
        [name, figures.full(keys[row]), *figures.others(keys[row])]
        + [f"{errors[name]:.3f}" if name in errors else "-"] * bool(errors)
        for name, row in zip(names, rows)
    ]
    columns = ["mode", *measure.headings, *["calibration error"] * bool(errors)]
    cells = {name: results.cells[keys[row]] for name, row in zip(names, rows) if keys[row] in results.cells}
    return [
        Table("evaluation", "Accuracy on unseen speakers", columns, overall),
        *measure.detail_tables(results, cells),
    ]


def _grid(results: Results, rows: list[Row], figures: Figures) -> Table:
    """A row for each feature set and learner, under each mode, and a column for each corpus."""
    from serjax.studies.compare import compare  # It needs the catalogue, which needs this module.

    systems, title = (
        distinct((row.features, row.learner) for row in rows),
        f"{results.measure.heading} on unseen speakers",
    )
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
    has_corpora = len({row.corpus for row in rows}) > 1
    columns = [f"{row.corpus} {row.rating}".strip() if has_corpora else row.rating or row.corpus for row in rows]
    places = [
        (f"{row.mode}, {row.features}", row.learner, column)
        if has_sets and has_learners
        else (row.mode, row.features if has_sets else row.learner, column)
        for row, column in zip(rows, columns)
    ]
    if len(systems) == 1:
        places = [("", row.mode, column) for row, column in zip(rows, columns)]
    elif len({row.mode for row in rows}) == 1:
        title = title.replace("speakers", f"speakers, {rows[0].mode}", 1)
    return _pivot("evaluation", title, "", places, [figures.full(row.keys, marks.get(row, "")) for row in rows])


def _groups(results: Results, rows: list[Row], figures: Figures) -> list[Table]:
    names, gaps = system_names(rows, rows), group_gaps(results)
    places = [
        (name.removesuffix(r.mode) + r.condition * (r.condition != CLEAN), r.group, r.mode)
        for name, r in zip(names, rows)
    ]
    tables = [
        _pivot("groups", f"{results.measure.heading} by group", "group", places, [figures.full(r.keys) for r in rows])
    ]
    firsts, lines, heading = [Row(*keys) for keys in gaps[list(results.key_names)].to_numpy()], [], ""
    for name, row, gap in zip(system_names(firsts, rows), firsts, gaps.itertuples()):
        lines += (
            [[heading := own]] if (own := name + f", {row.condition}" * (row.condition != CLEAN)) != heading else []
        )
        lines.append([f"{row.group} - {gap.against.partition('=')[2]}", *difference_cells(gap, results.measure)])
    title = f"Gaps between groups (* below 0.05 after Holm's correction for {gaps['p'].count()} tests)"
    title += ". Groups with different classes have none" * bool(gaps["difference"].isna().any())
    return tables + [Table("gaps", title, difference_columns(results.measure), lines)] * bool(lines)
