"""The normalisers of both studies."""

from typing import Any, ClassVar

from jaxtyping import Array, PRNGKeyArray

from serjax.core.data import Data
from serjax.core.equalisation import CSHEReference, cshe, fit_cshe
from serjax.core.scaling import Scaling, fit_zscore, zscore_within
from serjax.learners.contract import Normalizer, Wrapper, static


class ZScore(Normalizer):
    """Zero mean and unit deviation over the training clips: the first paper's `basic`."""

    def fit(self, data: Data) -> Scaling:
        return fit_zscore(data.x, data.mask)

    def apply(self, state: Scaling, x: Array, speakers: Array) -> Array:
        return state(x)


class SpeakerZScore(Normalizer):
    """Zero mean and unit deviation within each speaker, from that speaker's unlabelled clips."""

    by_speaker: ClassVar[bool] = True

    def apply(self, state: None, x: Array, speakers: Array) -> Array:
        return zscore_within(x, speakers)


class CSHE(Normalizer):
    """Histogram equalisation of each speaker onto the `pooled` training clips or a `normal` distribution."""

    by_speaker: ClassVar[bool] = True

    target: str = static("pooled")

    def fit(self, data: Data) -> CSHEReference | None:
        if self.target not in ("pooled", "normal"):
            raise ValueError(f"CSHE's target is {self.target!r}, but it must be 'pooled' or 'normal'")
        return fit_cshe(data.x, data.mask) if self.target == "pooled" else None

    def apply(self, state: CSHEReference | None, x: Array, speakers: Array) -> Array:
        return cshe(x, speakers, state)


class Standardized(Wrapper):
    """A learner behind a z-score that is fitted on its training clips."""

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[Any, Any]:
        scaling = fit_zscore(data.x, data.mask)
        state, info = self.learner.fit(key, data._replace(x=scaling(data.x)))
        return (scaling, state), info

    def predict(self, state: Any, x: Array) -> Array:
        return self.learner.predict(state[1], state[0](x))


def normalized(data: Data, *normalizers: Normalizer) -> Any:
    """All rows after each normaliser in turn, fitted on the unmasked ones."""
    for normalizer in normalizers:
        data = data._replace(x=normalizer.apply(normalizer.fit(data), data.x, data.speakers))
    return data.x
