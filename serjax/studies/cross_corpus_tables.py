"""Tables 1 and 4 of Schuller et al., the summary over normalisations, and Figure 1."""

from typing import Any

from serjax.corpora.dimensions import POLES
from serjax.studies.layout import Chart, Figures, Table
from serjax.studies.results import Keys, Results

_STRATEGIES = ("avg", "vote", "pool")
_HEADINGS = dict(zip(POLES, "-+"))


def distinct(results: Results, key: str) -> list[str]:
    rows = [*results.cells, *(keys for keys in results.withheld if "mean" not in keys and "avg" not in keys)]
    return list(dict.fromkeys(keys[results.key_names.index(key)] for keys in rows))


def caveat(normalization: str) -> str:
    remark = "the paper's protocol" if normalization == "none" else "uses the test corpus's unlabelled clips"
    return f"Normalisation: {normalization} ({remark})"


def cross_corpus_tables(results: Results) -> list[Table]:
    figures = Figures(results)
    by_normalization = [_table4(results, figures, name) for name in distinct(results, "normalization")]
    return [_table1(results), *by_normalization, *_summaries(results, figures)]


def _counts(corpus: dict[str, Any], target: str) -> dict[str, int]:
    """A corpus's clips of each class. A run of the first release has them as a list."""
    counts = corpus["counts"][target] if "counts" in corpus else dict(zip(POLES, corpus[target]))
    return {_HEADINGS.get(name, "n" if name == target else name): count for name, count in counts.items()}


def _class_names(results: Results, target: str) -> list[str]:
    return list(_counts(results.run["overview"][0], target))


def _table1(results: Results) -> Table:
    targets, rows = distinct(results, results.key_names[0]), []
    for corpus in results.run["overview"]:
        minutes = round(corpus["seconds"] / 60)
        duration = f"{minutes // 60}:{minutes % 60:02}" if corpus["rates"] else "-"
        rates = "/".join(f"{rate / 1000:g}" for rate in corpus["rates"]) or "-"
        counts = [count for target in targets for count in _counts(corpus, target).values()]
        rows.append([corpus["name"], *map(str, [*counts, corpus["clips"]]), duration, str(corpus["speakers"]), rates])
    classes = {target: _class_names(results, target) for target in targets}
    columns = ["corpus", *(name for names in classes.values() for name in names), "all", "h:mm", "speakers", "kHz"]
    groups = [("", 1), *((target, len(names)) for target, names in classes.items()), ("", 4)]
    return Table("table1", "Table 1. The corpora, with their clips for each target", columns, rows, groups)


def _table4(results: Results, figures: Figures, normalization: str) -> Table:
    learners = distinct(results, "learner")
    shown = ["svm", "rf", "nb", "mean"] if "all" in learners else learners[:4]
    systems = [(learner, strategy) for learner in shown for strategy in _STRATEGIES]
    systems += [("all", "two-stage")] * ("all" in learners)
    rows = []
    for target in distinct(results, results.key_names[0]):
        rows.append([target])
        for test in [*distinct(results, "test"), "mean"]:
            rows.append([test, *(figures.short((target, test, *system, "", normalization)) for system in systems)])
    return Table(
        f"table4-{normalization}",
        f"Table 4. {results.measure.heading} of the average single corpus, the vote and the pool. "
        + caveat(normalization),
        ["test on", *(strategy.replace("two-stage", "2-vote") for _, strategy in systems)],
        rows,
        [("", 1), *((learner, 3) for learner in shown), *[("", 1)] * ("all" in learners)],
    )


def _summaries(results: Results, figures: Figures) -> list[Table]:
    """Every learner and strategy, with the normalisations side by side, two to a table."""
    learners, normalizations = [*distinct(results, "learner"), "mean"], distinct(results, "normalization")
    strategies = ["avg", *(name for name in distinct(results, "strategy") if name != "single")]
    tables = []
    for first in range(0, len(normalizations), 2):
        shown, rows = normalizations[first : first + 2], []
        for target in distinct(results, results.key_names[0]):
            rows.append([target])
            for system in ((learner, strategy) for learner in learners for strategy in strategies):
                if (target, "mean", *system, "", shown[0]) in figures.rows:
                    rows.append(
                        [" ".join(system), *(figures.full((target, "mean", *system, "", name)) for name in shown)]
                    )
        title = f"Mean {results.measure.heading} over the test corpora, by normalisation "
        title += "(* uses the test corpus's unlabelled clips)"
        tables.append(Table(f"summary-{'-'.join(shown)}", title, ["", *(n + "*" * (n != "none") for n in shown)], rows))
    return tables


def cross_corpus_charts(results: Results) -> list[Chart]:
    targets, tests, learners = (distinct(results, key) for key in (results.key_names[0], "test", "learner"))
    normalizations, learners = distinct(results, "normalization"), [name for name in learners if name != "all"]
    found, measure = [], results.measure
    for normalization in normalizations:
        table = results.table[results.table["normalization"] == normalization]
        points: dict[str, dict[str, list[Any]]] = {target: {} for target in targets}
        for row in table[table["test"].isin(tests) & table["learner"].isin(learners)].to_dict("records"):
            points[row[results.key_names[0]]].setdefault(row["strategy"], []).append(
                (row[measure.name], tests.index(row["test"]), learners.index(row["learner"]))
            )
        caption = f"Figure 1. {measure.heading} on each test corpus. {caveat(normalization)}"
        name = "figure1" if normalization == normalizations[0] else f"figure1-{normalization}"
        found.append(
            Chart(
                name,
                caption,
                "strategies",
                {
                    "tests": tests,
                    "learners": learners,
                    "points": points,
                    "chance": {target: measure.chance(len(_class_names(results, target))) for target in targets},
                    "title": caveat(normalization),
                    "x": measure.axis,
                },
            )
        )
    counts = {
        f"{target} {name}".removeprefix("category "): [
            _counts(corpus, target)[name] for corpus in results.run["overview"]
        ]
        for target in targets
        for name in _class_names(results, target)
    }
    by_corpus = dict(zip(tests, zip(*counts.values())))
    found.append(
        Chart(
            "class-balance", "The class balance", "bars", {"labels": list(counts), "series": by_corpus, "unit": "clips"}
        )
    )
    last = [keys[-1] for keys in results.cells][-1]
    shown: dict[str, list[Keys]] = {
        f"{target}: {learners[0]} pool, {last}": [(target, test, learners[0], "pool", "", last) for test in tests]
        for target in targets
    }
    return found + measure.error_charts(results, shown)
