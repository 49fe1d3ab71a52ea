"""Which tables a study has, and those that all studies share."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from serjax.core.metrics import recalls
from serjax.reports.cross_corpus_tables import cross_corpus_tables
from serjax.reports.ensemble_tables import ensemble_tables
from serjax.reports.layout import Figures, Table
from serjax.studies.compare import compare
from serjax.studies.results import Results

SYNTHETIC = "SYNTHETIC DATA: these figures say nothing about real speech."


def legend(results: Results) -> str:
    seeds = len(results.run["seeds"])
    spread = f", as the mean ± standard deviation over {seeds} seeds" if seeds > 1 else ", from one seed"
    return (
        f"Figures are unweighted average recall (UA) in percent{spread}. Brackets hold the 95% interval from a "
        "jackknife over test speakers, widened where folds share training clips."
    )


def result_tables(results: Results) -> list[Table]:
    """Every table of a study, ending with the paired differences that it claims."""
    layouts = {
        "ensemble": ensemble_tables,
        "cross-corpus": cross_corpus_tables,
        "evaluate": _evaluation_tables,
        "sweep": _sweep_tables,
    }
    tables = layouts[results.study](results, Figures(results))
    if results.run["claims"]:
        tables.append(difference_table(compare(results)))
    return [marked(table) for table in tables] if results.run["synthetic"] else tables


def marked(table: Table) -> Table:
    return replace(table, title=f"{table.title} (synthetic data)", footer="Synthetic data")


def difference_table(differences: pd.DataFrame) -> Table:
    """Keys that both systems of a pair share are written once, before a colon."""
    rows = []
    for pair in differences.itertuples():
        first, second = pair.system.split(" "), pair.against.split(" ")
        common = Counter(first) & Counter(second)
        shared = [key for key in common.elements() if key != "random"]
        own = (list((Counter(keys) - Counter(shared)).elements()) for keys in (first, second))
        a, b = (" ".join([key for key in keys if key != "random"] or keys) for keys in own)
        interval = "-" if pd.isna(pair.low) else f"[{pair.low:+z.1f}, {pair.high:+z.1f}]"
        p = "-" if pd.isna(pair.p_holm) else "<0.001" if pair.p_holm < 0.001 else f"{pair.p_holm:.3f}"
        shared = [key for at, key in enumerate(shared) if key != "mean" or "mean" in shared[:at]]
        name = " ".join(shared) + ": " * bool(shared) + f"{a.rstrip(':')} - {b.rstrip(':')}"
        rows.append([name, f"{pair.difference:+z.1f}", interval, p + ("*" if pair.p_holm < 0.05 else " ")])
    title = f"Paired differences in UA (* below 0.05 after Holm's correction for {len(differences)} tests)"
    return Table("differences", title, ["", "UA", "95% interval", "p "], rows)


def _sweep_tables(results: Results, figures: Figures) -> list[Table]:
    chosen = [
        [row["fold"], f"{row['learning_rate']:g}", f"{row['weight_decay']:g}", f"{row['ua']:.1f}"]
        for row in results.run["chosen"]
    ]
    return [
        Table(
            "chosen",
            "The settings chosen on validation speakers",
            ["fold", "learning rate", "weight decay", "validation UA"],
            chosen,
        ),
        Table(
            "sweep", "UA on the test speakers", ["", "UA"], [[keys[0], figures.full(keys)] for keys in results.cells]
        ),
    ]


def _evaluation_tables(results: Results, figures: Figures) -> list[Table]:
    errors, modes = results.run["calibration_error"], [keys[0] for keys in results.cells]
    overall = [
        [
            row.mode,
            figures.full((row.mode,)),
            *(f"{figure:.1f}" if row.seeds else "-" for figure in (row.wa, row.macro_f1)),
            f"{errors[row.mode]:.3f}" if row.mode in errors else "-",
        ]
        for row in results.table.itertuples()
    ]
    by_class = 100 * np.transpose([recalls(cell.confusions.sum(axis=0)) for cell in results.cells.values()])
    rows = [
        [name, *(f"{value:.1f}" for value in row)]
        for name, row in zip(results.classes, by_class)
        if np.isfinite(row[0])
    ]
    return [
        Table(
            "evaluation",
            "The recogniser on unseen speakers",
            ["mode", "UA", "WA", "macro F1", "calibration error"],
            overall,
        ),
        Table("recalls", "Recall by class, in percent", ["class", *modes], rows),
    ]
