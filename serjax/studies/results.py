"""What a study returns: every prediction, and the table that follows from them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from serjax.core.scoring.metrics import confusion_matrix
from serjax.errors import InputError, listing
from serjax.learners.targets import Target
from serjax.studies.caveats import tags_of
from serjax.studies.intervals import FEWEST_SPEAKERS, Resamples
from serjax.studies.measures.catalogue import measure_of
from serjax.studies.measures.contract import Measure

Keys = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Cell:
    """One system's answers for the clips at `rows`. `scores` is `(seeds, clips, classes)`.

    For a rating, `truth` holds numbers and the one score is the answer.
    """

    rows: np.ndarray
    truth: np.ndarray
    scores: np.ndarray

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.scores.argmax(axis=-1)

    @cached_property
    def confusions(self) -> np.ndarray:
        """One confusion matrix a seed."""
        return np.array([confusion_matrix(self.truth, seed, self.scores.shape[-1]) for seed in self.predicted], int)

    def parts(self, target: Target, outputs: Sequence[str]) -> dict[Keys, "Cell"]:
        """A cell for each figure that these scores give, such as each rating's, with the clips that have its truth."""
        found = {}
        for number, keys in enumerate(target.part_keys(outputs)):
            truth, scores = target.part(number, self.truth, self.scores)
            if (known := target.known(truth)).any():
                found[keys] = Cell(self.rows[known], truth[known], scores[:, known])
        return found

    def among(self, places: Sequence[int], classes: int, probabilities: bool) -> "Cell":
        """With its classes at these places among more, of which the others can never win."""
        if list(places) == list(range(classes)):
            return self
        scores = np.empty((*self.scores.shape[:2], classes), self.scores.dtype)
        scores[...] = 0 if probabilities else self.scores.min(axis=-1, keepdims=True) - 1
        scores[..., places] = self.scores
        return Cell(self.rows, np.array(places)[self.truth], scores)


@dataclass(frozen=True, eq=False)
class Results:
    """The outcome of a study.

    Attributes:
        study: The study's name, such as `ensemble`, `cross-corpus` or `evaluate`.
        key_names: The columns that name a cell.
        classes: The names of the score columns.
        clips: The `corpus`, `file`, `speaker` and `fold` of each clip.
        cells: The predictions of each system.
        means: Rows of the table that average cells, with the cells that each averages.
        run: Settings, seeds, versions, devices, a fingerprint of the data, the protocol, notes, and data for figures.
        details: Functions that build further tables. The ensemble study has `subsets` and `members`.
    """

    study: str
    key_names: Keys
    classes: tuple[str, ...]
    clips: pd.DataFrame
    cells: Mapping[Keys, Cell]
    run: dict[str, Any]
    means: Mapping[Keys, list[Keys]] = field(default_factory=dict)
    details: Mapping[str, Callable[[], pd.DataFrame]] = field(default_factory=dict)

    @property
    def measure(self) -> Measure:
        return measure_of(self.run)

    @cached_property
    def resamples(self) -> Resamples:
        return Resamples(self.clips, list(self.cells.values()), self.measure)

    @cached_property
    def _positions(self) -> dict[Keys, int]:
        return {keys: at for at, keys in enumerate(self.cells)}

    @property
    def withheld(self) -> list[Keys]:
        """Rows of the table that have no figure, because it would mislead. The notes say why."""
        return [tuple(keys) for keys in self.run.get("withheld", ())]

    def withholding(self, rows: Collection[Keys], reason: str) -> "Results":
        """These results without those rows' predictions, nor any mean or claim that rests on them."""
        cells = {keys: cell for keys, cell in self.cells.items() if keys not in rows}
        if not cells:
            raise InputError(reason)
        means = {keys: parts for keys, parts in self.means.items() if all(part in cells for part in parts)}
        run = self.run | {
            "withheld": [*self.withheld, *rows, *(keys for keys in self.means if keys not in means)],
            "claims": [pair for pair in self.run["claims"] if all(keys in cells or keys in means for keys in pair)],
            "notes": [reason, *self.run["notes"]],
        }
        return replace(self, cells=cells, means=means, run=run)

    def weights(self, keys: Keys) -> np.ndarray:
        """How much each cell counts in a row of the table."""
        parts = self.means.get(keys, [keys])
        return np.bincount([self._positions[part] for part in parts], minlength=len(self.cells)) / len(parts)

    def select(self, **wanted: str) -> list[Keys]:
        """The rows of the table with these key values."""
        if unknown := set(wanted) - set(self.key_names):
            raise InputError(f"{listing(unknown)} is not a key. The keys are {listing(self.key_names)}")
        named = {keys: dict(zip(self.key_names, keys)) for keys in (*self.cells, *self.means)}
        return [keys for keys, values in named.items() if wanted.items() <= values.items()]

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a cell: its keys, the main figure with its deviation over seeds, the others, and its 95% interval.

        For classes those are `ua`, `ua_sd`, `wa`, `macro_f1`, `ua_low` and `ua_high`, in percent. For ratings they are
        `ccc`, `ccc_sd`, `pearson`, `rmse`, `ccc_low` and `ccc_high`.
        """
        measure, (main, *others) = self.measure, self.measure.columns
        by_cell = {keys: measure.figures(cell) for keys, cell in self.cells.items()}
        corpus = {keys: self.clips["corpus"].iat[cell.rows[0]] for keys, cell in self.cells.items()}
        rows = []
        for keys, parts in ({keys: [keys] for keys in self.cells} | dict(self.means)).items():
            by_seed, estimate = (
                np.mean([by_cell[p] for p in parts], axis=0),
                self.resamples.estimate(self.weights(keys)),
            )
            row = dict(zip(self.key_names, keys)) | dict(zip(measure.columns, by_seed.mean(axis=1)))
            row |= dict.fromkeys(measure.in_own_units if len({corpus[part] for part in parts}) > 1 else (), np.nan)
            row |= dict(zip((f"{main}_low", f"{main}_high"), np.clip(estimate.interval, *measure.bounds)))
            row[f"{main}_sd"] = (by_seed[0] - by_seed[0, 0]).std(ddof=1) if by_seed.shape[1] > 1 else 0.0
            rows.append(row | {"seeds": by_seed.shape[1], "test_speakers": estimate.speakers})
        rows += [dict(zip(self.key_names, keys)) | {"seeds": 0, "test_speakers": 0} for keys in self.withheld]
        figures = [main, f"{main}_sd", *others, f"{main}_low", f"{main}_high", *measure.blank]
        table = pd.DataFrame(rows, columns=[*self.key_names, *figures, "seeds", "test_speakers"])
        return table.assign(**tags_of(self.run))

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures should know."""
        return [*self.run["notes"], *self.interval_notes]

    @property
    def interval_notes(self) -> list[str]:
        notes = [
            f"Too few test speakers for an interval or a p-value in {corpus}: "
            f"{self.measure.too_few(self.classes, thin, FEWEST_SPEAKERS)}."
            for corpus, thin in self.resamples.thin_classes().items()
        ]
        figure = self.measure.name
        if not notes and (self.table[f"{figure}_low"].isna() & self.table[figure].notna()).any():
            notes.append("Where every test speaker scores alike, they show no spread, and no interval is given.")
        return notes
