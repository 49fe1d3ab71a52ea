"""Tables 2 to 4 of Shih et al., and the study's charts."""

from serjax.studies.layout import Chart, Figures, Table
from serjax.studies.results import Keys, Results


def ensemble_tables(results: Results) -> list[Table]:
    figures = Figures(results)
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


def ensemble_charts(results: Results) -> list[Chart]:
    shown: dict[str, list[Keys]] = {
        "ensemble-avg, CSHE": [("ensemble-avg", "random", "cshe")],
        "ensemble-avg, basic": [("ensemble-avg", "random", "basic")],
        "baseline, basic": [("baseline", "", "basic")],
    }
    example = results.run["cshe_example"]
    panels = dict(zip(("before CSHE", "after CSHE"), example["percentiles"].values()))
    curves = {view.replace("cshe", "CSHE"): uas for view, uas in results.run["ua_by_members"].items()}
    return [
        *results.measure.balance_charts(results, shown),
        *results.measure.error_charts(results, shown),
        Chart(
            "cshe",
            "One feature of five speakers, before and after CSHE",
            "distributions",
            example | {"percentiles": panels},
        ),
        Chart(
            "members",
            "UA against the number of members averaged (band: range over seeds)",
            "curves",
            {"x": "members", "y": "UA (%)", "series": curves},
        ),
    ]
