"""Paired differences, between the systems of one run or between runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from serjax.errors import InputError, listing
from serjax.studies.catalogue import study_named
from serjax.studies.intervals import Resamples, holm
from serjax.studies.results import Cell, Keys, Results

# A row of a table: which run, and its keys.
Row = tuple[int, Keys]


def compare(
    *runs: Results,
    names: Sequence[str] | None = None,
    select: Mapping[str, str] | None = None,
    baseline: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Differences in UA or CCC on the same speakers, with 95% intervals and Holm-corrected p-values.

    With one run, this tests the study's own claims. With several, each row of a later run is compared with the row of
    the first run that has the same keys. Runs on different test clips are refused.

    Args:
        runs: From a study or from `load_results`.
        names: What to call the runs.
        select: Use only rows with these key values. Fewer tests need a smaller correction.
        baseline: Compare each row with the row of the first run that has these key values and otherwise its own.

    Returns:
        One row a pair: `system`, `against`, `difference`, `low`, `high`, `p`, `p_holm` and `test_speakers`.
    """
    names = list(names or (f"run {number}" for number in range(1, len(runs) + 1)))
    cells = [cell for at in range(len(runs)) for cell in _aligned(runs, at, names)]
    resamples = runs[0].resamples if len(runs) == 1 else Resamples(runs[0].clips, cells, runs[0].measure)
    offsets = np.cumsum([0, *(len(results.cells) for results in runs)])

    def weights(row: Row) -> np.ndarray:
        return np.pad(runs[row[0]].weights(row[1]), (offsets[row[0]], offsets[-1] - offsets[row[0] + 1]))

    def tested(row: Row) -> set[tuple[bytes, bytes]]:
        return {(cells[at].rows.tobytes(), cells[at].truth.tobytes()) for at in np.flatnonzero(weights(row))}

    quiet = [[key for key in study_named(run.study).quiet_keys if len(_values(run, key)) == 1] for run in runs]

    def words(row: Row) -> list[str]:
        said = [value for key, value in zip(runs[row[0]].key_names, row[1]) if value and key not in quiet[row[0]]]
        return [f"{names[row[0]]}:"] * (len(runs) > 1) + said

    def label(row: Row) -> str:
        return " ".join(words(row))

    found, pairs = [], _pairs(runs, select or {}, baseline)
    for first, second in pairs:
        if tested(first) != tested(second):
            raise InputError(f"{label(first)} and {label(second)} were tested on different clips or labels")
        estimate = resamples.estimate(weights(first) - weights(second))
        found.append(
            (label(first), label(second), estimate.value, *estimate.interval, estimate.p_value, estimate.speakers)
        )
    if not found:
        raise InputError("no two rows can be paired. Name the rows with --select and --baseline, as in system=smote")
    table = pd.DataFrame(found, columns=["system", "against", "difference", "low", "high", "p", "test_speakers"])
    table.insert(6, "p_holm", holm(table["p"].to_numpy()))
    usual = study_named(runs[0].study).usual_values
    table.attrs["names"] = [_short_name(words(first), words(second), usual) for first, second in pairs]
    table.attrs["measure"] = runs[0].measure.name
    return table


def _values(results: Results, key: str) -> set[str]:
    return {dict(zip(results.key_names, keys)).get(key, "") for keys in (*results.cells, *results.means)}


def _short_name(first: list[str], second: list[str], usual: Keys) -> str:
    """Keys that both systems share stand once, before a colon, and those that go without saying are left out."""
    shared = Counter(first) & Counter(second)
    own = (list((Counter(keys) - shared).elements()) or keys for keys in (first, second))
    a, b = (" ".join([key for key in keys if key not in usual] or keys).rstrip(":") for keys in own)
    shared = Counter(key for key in shared if key not in usual)
    return " ".join(shared) + ": " * bool(shared) + f"{a} - {b}"


def _pairs(
    runs: Sequence[Results], select: Mapping[str, str], baseline: Mapping[str, str] | None
) -> list[tuple[Row, Row]]:
    first, study = runs[0], study_named(runs[0].study)
    if len(runs) == 1 and not baseline:
        chosen = set(first.select(**select))
        return [((0, tuple(a)), (0, tuple(b))) for a, b in first.run["claims"] if tuple(a) in chosen]
    if baseline and not first.select(**baseline):
        raise InputError(f"no row has {listing(f'{name}={value}' for name, value in baseline.items())}")
    pairs = []
    for at in range(len(runs) > 1, len(runs)):
        telling = [key for key in first.key_names if not _is_the_difference(key, first, runs[at])]
        # A run that was stored before a key existed has its usual value.
        newer = set(study.paired_keys) - {"corpus", *first.key_names}
        for keys in runs[at].select(**select):
            own = {key: value for key, value in zip(runs[at].key_names, keys) if key in telling}
            if any(value not in study.usual_values for key, value in zip(runs[at].key_names, keys) if key in newer):
                continue
            # Of the rows that fit the baseline, the partner is the one that shares most keys with this row.
            candidates = first.select(
                **(baseline or (own if runs[at].study == first.study or study.quiet_keys else {}))
            )
            fixed = {name: own[name] for name in study.paired_keys if name in own}
            candidates = [row for row in candidates if fixed.items() <= dict(zip(first.key_names, row)).items()]
            shared = [sum(own.get(name) == value for name, value in zip(first.key_names, row)) for row in candidates]
            best = [row for row, count in zip(candidates, shared) if count == max(shared)]
            best = [row for row in best if set(study.usual_values) & set(row)] or best
            if len(best) == 1 and (at, keys) != (0, best[0]):
                pairs.append(((at, keys), (0, best[0])))
    return pairs


def _is_the_difference(key: str, first: Results, other: Results) -> bool:
    """Whether the first run's one value of a key, such as its one feature set, is what all others are compared with."""
    study, values = study_named(first.study), _values(first, key)
    is_shared = key in study.paired_keys and values <= _values(other, key)
    return key in study.quiet_keys and len(values) == 1 and not is_shared


def _aligned(runs: Sequence[Results], at: int, names: Sequence[str]) -> list[Cell]:
    """A run's cells, with their rows and classes renumbered as in the first run."""
    first, other = runs[0], runs[at]
    if at == 0:
        return list(first.cells.values())
    if other.measure != first.measure:
        raise InputError(f"{names[0]} gives {first.measure.heading}, but {names[at]} gives {other.measure.heading}")
    ours, theirs = _identities(first), _identities(other)
    position = ours.index.get_indexer(theirs.index)
    if len(ours) != len(theirs) or (position < 0).any():
        odd = ours.index.symmetric_difference(theirs.index).get_level_values("file")
        raise InputError(
            f"{names[0]} and {names[at]} were tested on different clips or speakers, such as {listing(odd, 3)}"
        )
    renumbered = np.zeros(len(other.clips), int)
    renumbered[theirs.to_numpy()] = ours.to_numpy()[position]
    if other.classes != first.classes:
        raise InputError(
            f"{names[0]} has the classes {listing(first.classes)}, but {names[at]} has {listing(other.classes)}"
        )
    cells = []
    for cell in other.cells.values():
        order = np.argsort(renumbered[cell.rows])
        cells.append(
            replace(cell, rows=renumbered[cell.rows][order], truth=cell.truth[order], scores=cell.scores[:, order])
        )
    return cells


def _identities(results: Results) -> pd.Series:
    """The row of each tested clip, indexed by what identifies it wherever its corpus was read from."""
    rows = np.unique(np.concatenate([cell.rows for cell in results.cells.values()]))
    clips = results.clips.iloc[rows]
    keys = pd.DataFrame(
        {
            "corpus": clips["corpus"] if clips["corpus"].nunique() > 1 else "",
            "file": clips["file"].str.replace(r".*/|\.[A-Za-z]\w{1,3}$", "", regex=True),
            "start": clips["start"].fillna(0).round(3) if "start" in clips else 0.0,
            "speaker": clips["speaker"],
        }
    )
    # Files of one name in several folders are told apart by the order of their paths.
    keys["nth"] = keys.loc[clips["file"].sort_values().index].groupby(list(keys)).cumcount()
    return pd.Series(rows, pd.MultiIndex.from_frame(keys))
