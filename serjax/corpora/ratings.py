"""Continuous ratings: reading them from a corpus's columns, their scales, and converting between those."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from serjax.corpora.annotation import to_numbers
from serjax.corpora.cells import is_number, spell, to_number
from serjax.corpora.columns import squash
from serjax.corpora.corpus import RATED, VOTES, Corpus
from serjax.errors import InputError, listing

Ends = tuple[float, float]
Scales = str | Ends | Mapping[str, str | Ends]

# A share of the shorter range. From 1..5 to 1..7 is a half.
_MOST_GAP = 0.4


def _column(corpus: Corpus, name: str) -> str | None:
    """CREMA-D's acted `intensity` is a word, and its `rated_intensity` what listeners heard."""
    wanted = (RATED + name, f"original_{name}", name)
    return next((own for one in wanted for own in corpus.clips if squash(own) == squash(one)), None)


def has_rating(corpus: Corpus, name: str) -> bool:
    return _column(corpus, name) is not None


def no_such_rating(corpus: Corpus, name: str) -> InputError:
    numeric = [own for own in corpus.clips.select_dtypes("number") if own not in ("start", "end")]
    offered = listing(dict.fromkeys(own.removeprefix(RATED) for own in numeric if not own.startswith(VOTES)), 20)
    return InputError(f"{corpus.name}: it has no rating {name!r}. Its columns of numbers are: {offered or 'none'}")


def rating_of(corpus: Corpus, name: str) -> np.ndarray:
    """Each clip's rating, or NaN. One outside the stated scale is refused, as it may be a code for "missing"."""
    if (own := _column(corpus, name)) is None:
        raise no_such_rating(corpus, name)
    column, files = corpus.clips[own], corpus.clips["file"]

    def place(row: int) -> str:
        return f"{corpus.name}, {files.iat[row]}"

    is_numeric = pd.api.types.is_numeric_dtype(column)
    values = column.to_numpy(float) if is_numeric else to_numbers(name, spell(column), place, ",", signed=True)
    low, high = scale_of(corpus, name) or (-1e30, 1e30)
    if len(outside := np.flatnonzero((values < low) | (values > high))):
        scale = f"its scale of {low:g} to {high:g}" if scale_of(corpus, name) else "any scale"
        raise InputError(
            f"{place(int(outside[0]))}: the {name} is {values[outside[0]]:g}, outside {scale} "
            f"({len(outside)} such clips). Leave the cell empty where there is no rating"
        )
    return values


def scale_of(corpus: Corpus, name: str) -> Ends | None:
    return corpus.scales.get(squash(name)) or corpus.scales.get("")


def with_scales(corpora: Sequence[Corpus], scales: Scales | None) -> list[Corpus]:
    """Each key is a corpus, a rating or `corpus:rating`. A scale without a key is that of every other rating."""
    named = {} if scales is None else scales if isinstance(scales, Mapping) else {"": scales}
    found: list[dict[str, Ends]] = [{} for _ in corpora]
    for key in sorted(named, key=lambda key: (":" in key, bool(key))):
        ratings = [_rating_meant(corpus, key) for corpus in corpora]
        if all(rating is None for rating in ratings):
            raise InputError(f"--scale: {key!r} is no rating, and none of {listing(c.name for c in corpora)}")
        for own, rating in zip(found, ratings):
            own |= {} if rating is None else {squash(rating): _ends(named[key])}
    return [
        replace(corpus, scales={**corpus.scales, **own}, origin=corpus.origin | {"scale": own}) if own else corpus
        for corpus, own in zip(corpora, found)
    ]


def _rating_meant(corpus: Corpus, key: str) -> str | None:
    rating = "" if key == corpus.name else key.removeprefix(f"{corpus.name}:")
    return rating if not rating or has_rating(corpus, rating) else None


def _ends(scale: str | Ends) -> Ends:
    parts = scale.split("..") if isinstance(scale, str) else [str(end) for end in scale]
    if len(parts) == 2 and all(map(is_number, parts)):
        low, high = map(to_number, parts)
        if -math.inf < low < high < math.inf:
            return low, high
    raise InputError(f"--scale: {scale!r} is not the lowest and the highest rating, as in 1..7")


class Units(NamedTuple):
    """What some clips show of a rating's scale, and its ends if those were stated."""

    mean: float
    deviation: float
    low: float
    high: float
    scale: Ends | None

    @staticmethod
    def of(values: np.ndarray, scale: Ends | None) -> "Units":
        values = values[~np.isnan(values)].astype(float)
        return Units(float(values.mean()), float(values.std()), float(values.min()), float(values.max()), scale)

    def is_like(self, other: "Units") -> bool:
        """Whether the two could be one scale."""
        (low, high), (other_low, other_high) = (one.scale or (one.low, one.high) for one in (self, other))
        return max(abs(low - other_low), abs(high - other_high)) <= _MOST_GAP * min(high - low, other_high - other_low)

    def converted(self, values: np.ndarray, to: "Units", by_moments: bool) -> np.ndarray:
        """By the scales' ends if both are stated. Otherwise, if allowed and they are unlike, by mean and deviation."""
        if self.scale and to.scale:
            (low, high), (new_low, new_high) = self.scale, to.scale
            is_same = (low, high) == (new_low, new_high)
            return values if is_same else new_low + (values - low) * (new_high - new_low) / (high - low)
        if by_moments and not self.is_like(to):
            return to.mean + (values - self.mean) * to.deviation / (self.deviation or 1)
        return values


def in_units(
    values: np.ndarray, names: Sequence[str], source: Mapping[str, Units], to: Mapping[str, Units], by_moments: bool
) -> np.ndarray:
    """Values whose last axis has these names, with those that have units on both sides converted."""
    values = values.copy() if source else values
    for at, name in enumerate(names):
        if name in source and name in to:
            values[..., at] = source[name].converted(values[..., at], to[name], by_moments)
    return values
