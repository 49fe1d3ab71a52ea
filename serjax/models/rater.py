"""A trained model of ratings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from serjax.errors import InputError, listed, listing
from serjax.learners.rated import Ratings
from serjax.models.hearing import NO_SPEECH
from serjax.models.model import Recognizer


class Rater(Recognizer):
    """A `Recognizer` whose `classes` are the names of ratings.

    `predict`, `predict_signal` and `as_function` give each rating in its own units, and no label.
    """

    def ratings(self, x: np.ndarray, mode: str = "per-clip") -> np.ndarray:
        """For rows of features. For `per-speaker`, they must have been through `cshe` already."""
        return self._answers(x, mode)

    def probabilities(self, x: np.ndarray, mode: str = "per-clip") -> np.ndarray:
        raise InputError(f"the model {self.describe()}, and has no probabilities. Call its method ratings")

    def _prior(self, prior: str | Mapping[str, float] | None) -> None:
        if prior is not None:
            raise InputError(f"the model {self.describe()}, and takes no prior")

    def _verdicts(self, answers: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def in_brief(self, answers: pd.DataFrame) -> dict[str, list[str]]:
        by_name = ((name, answers.iloc[:, at]) for at, name in enumerate(self.classes, 1))
        return {name: [NO_SPEECH if np.isnan(value) else f"{value:.4g}" for value in own] for name, own in by_name}

    def describe(self) -> str:
        return "rates " + listing((f"{name} ({own.low:g} to {own.high:g})" for name, own in self.units.items()), 30)

    def target(self, label_map: Mapping[str, str] | None = None, ratings: str | Sequence[str] = ()) -> Ratings:
        if unknown := [name for name in listed(ratings) if name not in self.classes]:
            raise InputError(f"the model {self.describe()}, but not {listing(unknown)}")
        return Ratings(ratings or self.classes)


def kind_of_model(about: Mapping[str, Any]) -> type[Recognizer]:
    return Rater if about.get("units") else Recognizer
