"""A study's results laid out as the papers' tables, before any format is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from serjax.studies.compare import compare
from serjax.studies.results import Keys, Results

SYNTHETIC = "SYNTHETIC DATA: these figures say nothing about real speech."


@dataclass(frozen=True)
class Table:
    """Cells as text. A row of one cell is a heading. `groups` are labels over runs of columns, with their widths."""

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    groups: Sequence[tuple[str, int]] = field(default_factory=tuple)
    text_columns: int = 1


class Figures:
    """The rows of a results table as text, by their keys."""

    def __init__(self, results: Results) -> None:
        self.rows = {tuple(row[: len(results.key_names)]): row for row in results.table.itertuples(index=False)}

    def short(self, keys: Keys) -> str:
        return f"{self.rows[keys].ua:.1f}" if keys in self.rows else "-"

    def full(self, keys: Keys, spread: bool = True) -> str:
        if keys not in self.rows:
            return "-"
        row = self.rows[keys]
        seeds = f" ±{row.ua_sd:.1f}" if row.seeds > 1 and spread else ""
        return f"{row.ua:.1f}{seeds}" + ("" if pd.isna(row.ua_low) else f" [{row.ua_low:.1f}, {row.ua_high:.1f}]")


def legend(results: Results) -> str:
    seeds = len(results.run["seeds"])
    spread = f", as the mean ± standard deviation over {seeds} seeds" if seeds > 1 else ", from one seed"
    return (
        f"Figures are unweighted average recall (UA) in percent{spread}. Brackets hold the 95% interval from a "
        "bootstrap over test speakers, which leaves out the spread over seeds and training sets."
    )


def result_tables(results: Results) -> list[Table]:
    """Every table of a study, ending with the paired differences that it claims."""
    layouts = {"ensemble": _ensemble_tables}
    tables = layouts[results.study](results, Figures(results))
    if results.run["claims"]:
        tables.append(difference_table(compare(results)))
    return [marked(table) for table in tables] if results.run["synthetic"] else tables


def marked(table: Table) -> Table:
    return replace(table, title=f"{table.title} (synthetic data)")


def difference_table(differences: pd.DataFrame) -> Table:
    """Keys that both systems of a pair share are written once, before a colon."""
    rows = []
    for pair in differences.itertuples():
        first, second = pair.system.split(" "), pair.against.split(" ")
        shared = [key for key in first if key in second and key != "random"]
        own = ([key for key in keys if key not in shared] for keys in (first, second))
        a, b = (" ".join([key for key in keys if key != "random"] or keys) for keys in own)
        interval = "-" if pd.isna(pair.low) else f"[{pair.low:+.1f}, {pair.high:+.1f}]"
        p = "-" if pd.isna(pair.p_holm) else "<0.001" if pair.p_holm < 0.001 else f"{pair.p_holm:.3f}"
        name = " ".join(shared) + ": " * bool(shared) + f"{a.rstrip(':')} - {b.rstrip(':')}"
        rows.append([name, f"{pair.difference:+.1f}", interval, p + ("*" if pair.p_holm < 0.05 else " ")])
    title = f"Paired differences in UA (* below 0.05 after Holm's correction for {len(differences)} tests)"
    return Table("differences", title, ["", "UA", "95% interval", "p "], rows)


def _ensemble_tables(results: Results, figures: Figures) -> list[Table]:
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
