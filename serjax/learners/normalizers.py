"""The built-in normalisers."""

from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from serjax.core.arrays import ratio
from serjax.core.data import Data
from serjax.core.normalization.equalisation import CSHEReference, cshe, cshe_enrolled, fit_cshe
from serjax.core.normalization.scaling import Scaling, fit_zscore, zscore_within
from serjax.errors import InputError
from serjax.learners.contract import Normalizer, static


class ZScore(Normalizer):
    """Zero mean and unit deviation over the training clips: the first paper's `basic`."""

    def fit(self, data: Data) -> Scaling:
        return fit_zscore(data.x, data.mask)

    def apply(self, state: Scaling, x: Array, speakers: Array) -> Array:
        return state(x)


class SpeakerZScore(Normalizer):
    """Zero mean and unit deviation within each speaker, from that speaker's unlabelled clips."""

    within: ClassVar[Literal["speaker", "corpus"]] = "speaker"

    def apply(self, state: None, x: Array, speakers: Array) -> Array:
        return zscore_within(x, speakers)


class CorpusZScore(SpeakerZScore):
    """Zero mean and unit deviation within each corpus, from its unlabelled clips."""

    within: ClassVar[Literal["speaker", "corpus"]] = "corpus"


class CorpusAlignment(Normalizer):
    """Gives each further corpus the mean and deviation of the first one's training clips, and leaves those alone."""

    within: ClassVar[Literal["speaker", "corpus"]] = "corpus"
    scales: ClassVar[bool] = False

    def fit(self, data: Data) -> Scaling:
        is_recorded = True if data.copies is None else data.copies == 0
        return fit_zscore(data.x, data.mask & (data.corpora == 0) & is_recorded)

    @jax.jit
    def apply(self, state: Scaling, x: Array, speakers: Array) -> Array:
        return jnp.where(speakers[:, None] == 0, x, state.centre + ratio(zscore_within(x, speakers), state.factor))


class CSHE(Normalizer):
    """Histogram equalisation of each speaker onto the `pooled` training clips or a `normal` distribution."""

    within: ClassVar[Literal["speaker", "corpus"]] = "speaker"

    target: str = static("pooled")

    def __post_init__(self) -> None:
        if self.target not in ("pooled", "normal"):
            raise InputError(f"CSHE's target is {self.target!r}, but it must be 'pooled' or 'normal'")

    @property
    def learns(self) -> bool:
        return self.target == "pooled"

    @property
    def scales(self) -> bool:  # type: ignore[override]
        return self.target == "normal"

    def fit(self, data: Data) -> CSHEReference | None:
        return fit_cshe(data.x, data.mask) if self.learns else None

    def apply(self, state: CSHEReference | None, x: Array, speakers: Array) -> Array:
        return cshe(x, speakers, state)

    def apply_enrolled(self, state: CSHEReference | None, x: np.ndarray, enrolment: np.ndarray) -> np.ndarray:
        if self.learns:
            return super().apply_enrolled(state, x, enrolment)
        return np.asarray(cshe_enrolled(x, enrolment))
