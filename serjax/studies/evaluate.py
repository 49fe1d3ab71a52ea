"""A learner's accuracy on speakers that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from serjax.core.resampling.weights import inverse_frequency_weights
from serjax.core.scoring.calibration import calibration_error
from serjax.core.scoring.metrics import recalls
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.contract import Learner
from serjax.learners.targets import Target, find_target
from serjax.models.recipe import MODES, RECOGNIZER, check_modes, describe_recipe, has_votes, pipelines
from serjax.studies.layout import Figures, Table
from serjax.studies.results import Cell, Keys, Results, percent
from serjax.studies.study import Findings, Fitter, Study
from serjax.studies.within_corpus import Experiment


@dataclass(frozen=True, kw_only=True)
class Evaluation(Study):
    """Fits what `train` would afresh in each fold, tuning included, and tests it in both modes.

    Attributes:
        test_speakers: The speakers to test on. See `speaker_splits`.
        folds: How many folds, or `speaker`.
        target: `category` for the corpus's own labels, `arousal`, `valence`, or a `Target`.
        label_map: Signs of arousal and valence for further labels.
        soft_labels: Train on listeners' votes if the corpus has them. Testing uses the hard labels.
        modes: `per-clip`, `per-speaker` or both.
        learner: Any that `train` takes. By default, the recogniser.
    """

    name: ClassVar = "evaluate"
    title: ClassVar = "The recogniser"
    keys: ClassVar = ("mode",)
    facts: ClassVar = {"calibration_error": dict}

    test_speakers: str | Sequence[str] | None = None
    folds: int | str | None = None
    target: str | Target = "category"
    label_map: Mapping[str, str] | None = None
    soft_labels: bool = True
    modes: Sequence[str] = MODES
    learner: str | Learner | None = None

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        check_modes(self.modes)
        (dataset,), learner = datasets, self.learner or RECOGNIZER
        dataset = replace(dataset, corpus=find_target(self.target, self.label_map).labelled(dataset.corpus))
        soft_labels = self.soft_labels and has_votes(dataset.corpus)
        offered = pipelines(learner, dataset.columns)
        systems: dict[Keys, Learner] = {(mode,): offered[mode] for mode in self.modes if mode in offered}
        if not systems:
            raise InputError("this pipeline normalises clips by others, so its only mode is per-speaker")
        found = Experiment.of(dataset, self.test_speakers, self.folds, soft_labels).cross_validate(systems, fitter)
        errors = {
            keys[0]: _balanced_error(cell) for keys, cell in found.cells.items() if systems[keys].log_probabilities
        }
        notes = [
            "per-speaker equalises each test speaker by their own clips, without their labels. per-clip does not."
        ] * (("per-speaker",) in found.cells)
        notes += [
            "Probabilities assume equally likely classes, and the calibration error weights clips likewise."
        ] * bool(errors)
        return replace(
            found,
            protocol=f"{found.protocol} The recipe is {describe_recipe(learner, dataset.columns)}, trained on "
            f"{'the shares of votes' if soft_labels else 'hard labels'}.",
            notes=[*found.notes, *notes],
            claims=[(("per-speaker",), ("per-clip",))] * (len(systems) == len(MODES)),
            facts={"calibration_error": errors},
        )

    @staticmethod
    def tables(results: Results) -> list[Table]:
        figures, errors = Figures(results), results.run["calibration_error"]
        overall = [
            [mode, figures.full((mode,)), *figures.others((mode,)), f"{errors[mode]:.3f}" if mode in errors else "-"]
            for (mode,) in figures.rows
        ]
        by_class = np.transpose([percent(recalls, cell.confusions.sum(axis=0)) for cell in results.cells.values()])
        rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in zip(results.classes, by_class)]
        columns = ["mode", "UA", "WA", "macro F1", "calibration error"]
        return [
            Table("evaluation", "The recogniser on unseen speakers", columns, overall),
            Table(
                "recalls",
                "Recall by class, in percent",
                ["class", *(keys[0] for keys in results.cells)],
                [row for row in rows if row[1] != "nan"],
            ),
        ]


def evaluate(dataset: Dataset, *, resume: PathLike | None = None, **settings: Any) -> Results:
    """`Evaluation(**settings).run(dataset, resume=resume)`."""
    return Evaluation(**settings).run(dataset, resume=resume)


def _balanced_error(cell: Cell) -> float:
    weights = np.asarray(inverse_frequency_weights(np.bincount(cell.truth)))[cell.truth]
    return float(np.mean([calibration_error(scores, cell.truth, weights) for scores in cell.scores]))
