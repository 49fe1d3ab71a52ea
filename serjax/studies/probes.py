"""Asking fitted models about their test clips again: under degraded audio, and with groups of features permuted."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from serjax.features.conditions import needs_voices
from serjax.features.degraded import degraded_features
from serjax.features.extract import Dataset
from serjax.features.outliers import tame_outliers
from serjax.learners.training_data import numbered

_MOST_FEATURE_GROUPS, _BLOCKS = 48, 8
_LAYER = re.compile(r"_layer(\d+)_")
_CONTOUR = re.compile(r"(?:pcm_)?(?:fftMag_)?(.+?)[\d.-]*_sma")


class Asked(NamedTuple):
    """What a set of test scores is of: a condition's name, or that of a permuted group of features."""

    condition: str
    permuted: str = ""


@dataclass(frozen=True, eq=False)
class Probe:
    """The test clips of one fold. Their speakers' other clips come along, as normalising a speaker uses them.

    Attributes:
        dataset: All clips.
        test: The rows that count.
        conditions: Those to degrade the clips by.
        voices: What babble may be made of.
    """

    dataset: Dataset
    test: np.ndarray
    conditions: Sequence[str]
    voices: Callable[[], Sequence[Dataset]]

    @cached_property
    def _rows(self) -> np.ndarray:
        speakers = self.dataset.corpus.speakers
        return np.flatnonzero(np.isin(speakers, speakers[self.test]))

    @cached_property
    def _degraded(self) -> dict[str, np.ndarray]:
        clips, voices = self.dataset.take(self._rows), self.voices() if any(map(needs_voices, self.conditions)) else ()
        return {name: tame_outliers(degraded_features(clips, name, voices))[0] for name in self.conditions}

    def clean(self, answer: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        return self._scores(answer, self.dataset.x[self._rows])

    def scores(self, answer: Callable[[np.ndarray, np.ndarray], np.ndarray], permute: bool) -> dict[Asked, np.ndarray]:
        """`answer(x, speakers)` gives scores as `(seeds, clips, classes)`."""
        found = {Asked(name): self._scores(answer, x) for name, x in self._degraded.items()}
        order = np.random.default_rng(0).permutation(self._rows)
        for name, columns in feature_groups(self.dataset.columns).items() if permute else ():
            x = self.dataset.x[self._rows]
            x[:, columns] = self.dataset.x[np.ix_(order, columns)]
            found[Asked("", name)] = self._scores(answer, x)
        return found

    def _scores(self, answer: Callable[[np.ndarray, np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
        speakers = numbered(self.dataset.corpus.speakers[self._rows])
        return answer(x, speakers)[:, np.searchsorted(self._rows, self.test)]


def feature_groups(columns: Sequence[str]) -> dict[str, np.ndarray]:
    """The columns of each layer, contour or numbered family. With one such group, or very many, they are cut evenly.

    >>> list(feature_groups(["whisper384_layer2_mean_0", "pcm_fftMag_mfcc_sma_de[3]_max", "F0_sma_min", "f7", "f8"]))
    ['layer 2', 'mfcc', 'F0', 'f']
    """

    def group(column: str) -> str:
        if layer := _LAYER.search(column):
            return f"layer {layer[1]}"
        stem = contour[1] if (contour := _CONTOUR.match(column)) else re.sub(r"[\W_]*\d+$", "", column)
        return "F0" if stem == "F" else stem or "features"

    names = np.array([group(column) for column in columns])
    if 1 < len(distinct := dict.fromkeys(names.tolist())) <= _MOST_FEATURE_GROUPS:
        return {name: np.flatnonzero(names == name) for name in distinct}
    blocks = np.array_split(np.arange(len(columns)), min(_BLOCKS, len(columns)))
    return {"..".join(dict.fromkeys(columns[int(at)] for at in block[[0, -1]])): block for block in blocks}
