"""Tables 2 to 4 of Shih et al."""

from serjax.reports.layout import Figures, Table
from serjax.studies.results import Results


def ensemble_tables(results: Results, figures: Figures) -> list[Table]:
    views, headings = ("basic", "cshe"), ["", "basic", "CSHE"]
    systems = list(dict.fromkeys(keys[:2] for keys in results.cells if keys[1] in ("", "random")))

    def by_view(stacked: bool) -> list[list[str]]:
        chosen = [system for system in systems if system[0].startswith("stack-") == stacked]
        return [[system[0], *(figures.full((*system, view)) for view in views)] for system in chosen]

    groupings = ("random", "k-means", "k-means-b")
    by_grouping = []
    for view, heading in zip(views, headings[1:]):
        fused = [system for system, _ in systems if system.startswith("ensemble-")]
        by_grouping += [
            [heading],
            *([name.removeprefix("ensemble-"), *(figures.full((name, g, view)) for g in groupings)] for name in fused),
        ]
    return [
        Table("table2", "Table 2. UA of single networks and of the ensemble by fusion rule", headings, by_view(False)),
        Table("table3", "Table 3. UA of the ensemble by grouping of the majority class", ["", *groupings], by_grouping),
        Table("table4", "Table 4. UA of stackers on the learned representation", headings, by_view(True)),
    ]
