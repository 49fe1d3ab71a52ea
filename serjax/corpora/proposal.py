"""Proposing a pattern for clips whose speakers are unknown.

A part of the paths gives the labels if it is mostly names of emotions. Names cannot tell a speaker from a sentence or
a take, so a part gives the speakers only if it says so, as `actor_07` does, or if it explains the pitch of the voices.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from serjax.corpora.annotation import SPLITS
from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import canonical, is_emotion
from serjax.corpora.patterns import are_emotions, fields_in
from serjax.corpora.published.naming import find_naming, published_namings
from serjax.errors import InputError

_SEPARATOR = re.compile(r"([-_. ]+)")
_SAYS_SPEAKER = re.compile(r"(speaker|spkr?|actor|subject|subj|participant|talker)[-_. ]*[^-_. ]+", re.IGNORECASE)
_SEXES = {"f", "m", "w", "female", "male"}
# The start of a word in which several things are run together.
_STARTS = (r"\d+", "[A-Za-z]+", r"[A-Za-z]+\d+")
# Shares of the variance in pitch within a class. Speakers explain 0.5 to 0.8 of it, and sentences under 0.05.
_ENOUGH, _NEGLIGIBLE = 0.3, 0.04
_FEWEST_CLIPS_A_SPEAKER = 3


class Proposal(NamedTuple):
    """A pattern, and the corpus as it would read with that."""

    pattern: str
    corpus: Corpus


class _Part(NamedTuple):
    """The words from `first` up to `last` of one level of the paths, or their start if it has a `form`."""

    level: int
    first: int
    last: int
    form: str
    values: tuple[str, ...]

    @property
    def distinct(self) -> int:
        return len(set(self.values))

    def divides(self, other: "_Part") -> bool:
        """Whether each of its values goes with one of the other's."""
        return len(set(zip(self.values, other.values))) == self.distinct


def propose_pattern(corpus: Corpus, pitches: np.ndarray) -> Proposal | None:
    """`pitches` has each clip's log F0, or NaN."""
    files = corpus.clips["file"].tolist()
    for name, naming in published_namings().items():
        if naming.fewest_classes == 1 and naming.fits(files[:1]).all() and naming.fits(files).all():
            return Proposal(name, naming.apply(corpus))
    levels = _levels(files)
    words = [_words(level) for level in levels]
    parts = [part for at, own in enumerate(words) for part in _parts(at, levels[at], own)]
    emotions = sorted((p for p in parts if are_emotions(p.values)), key=lambda p: -sum(map(is_emotion, set(p.values))))
    if len({tuple(pd.factorize(np.array([canonical(v) for v in part.values]))[0]) for part in emotions}) > 1:
        return None
    if not emotions and "label" not in corpus.clips:
        return None
    labels = emotions[0].values if emotions else tuple(corpus.labels)
    speaker = _speaker([part for part in parts if not any(map(is_emotion, set(part.values)))], labels, pitches)
    if speaker is None:
        return None
    has_own_labels = "label" in corpus.clips and list(labels) != corpus.labels.tolist()
    fields = {"speaker": speaker} | ({"label": emotions[0]} if emotions and not has_own_labels else {})
    splits = (part for part in parts if all(value.casefold() in SPLITS for value in part.values))
    if split := next((part for part in splits if speaker.divides(part)), None):
        fields["split"] = split
    pattern = _pattern(words, fields, has_gap=len({file.count("/") for file in files}) > 1)
    with suppress(InputError):
        if fields_in(files, pattern, corpus.name) == {name: list(part.values) for name, part in fields.items()}:
            return Proposal(pattern, find_naming(pattern).apply(corpus))
    return None


def _levels(files: Sequence[str]) -> list[tuple[str, ...]]:
    """Each level of folders and the stem. Of paths that are deeper than others, the first and the last ones."""
    paths = [re.sub(r"\.\w+$", "", file).split("/") for file in files]
    depth = min(map(len, paths))
    return list(zip(*(path[-1:] if depth == 1 else path[:1] + path[1 - depth :] for path in paths)))


def _words(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Words and separators in turn. Past the separators that all names share, the rest is one word."""
    split = [_SEPARATOR.split(name) for name in names]
    shared = 1
    while all(len(own) > shared and own[shared] == split[0][shared] for own in split):
        shared += 2
    return list(zip(*((*own[: shared - 1], "".join(own[shared - 1 :])) for own in split)))


def _parts(level: int, names: tuple[str, ...], words: list[tuple[str, ...]]) -> Iterator[_Part]:
    """Whole names first, as they are the likeliest to be a whole id."""
    spans = [(0, len(words)), *((at, at + 1) for at in range(0, len(words), 2))]
    # A number may count the women and the men apart, and a word such as `actor` says what follows it.
    marks = [
        at for at in range(0, len(words), 2) if {w.casefold() for w in words[at]} <= _SEXES or len(set(words[at])) == 1
    ]
    spans += [(first, first + 3) for at in marks for first in (at, at - 2) if 0 <= first <= len(words) - 3]
    for first, last in dict.fromkeys(spans):
        part = _Part(level, first, last, "", tuple(map("".join, zip(*words[first:last]))))
        if 1 < part.distinct <= len(names) / _FEWEST_CLIPS_A_SPEAKER:
            yield part
        elif last == first + 1:
            for form in _STARTS:
                if all(starts := [re.match(form, value) for value in part.values]):
                    start = part._replace(form=form, values=tuple(found[0] for found in starts if found))
                    yield from [start] * (1 < start.distinct <= len(names) / _FEWEST_CLIPS_A_SPEAKER)


def _speaker(parts: Sequence[_Part], labels: Sequence[str], pitches: np.ndarray) -> _Part | None:
    shares = {part: _explained(pitches, labels, part.values) for part in parts}
    best = max(shares.values(), default=0)
    said = [part for part in parts if all(map(_SAYS_SPEAKER.fullmatch, set(part.values)))]
    # Sessions within a speaker explain as much as the speaker does, so the fewest groups win.
    near = [part for part in parts if shares[part] >= best - _NEGLIGIBLE and (best >= _ENOUGH or part in said)]
    candidates = [part for part in near if part in said] or near or said * (best < _ENOUGH)
    if not candidates:
        return None
    found = min(candidates, key=lambda part: part.distinct)
    # Two groups may be the sexes, and a part that cuts across this one may be the speaker instead.
    is_clear = (found.distinct > 2 or found in said) and all(part.divides(found) for part in candidates)
    return found if is_clear else None


def _explained(pitches: np.ndarray, labels: Sequence[str], groups: Sequence[str]) -> float:
    """The share of the variance within classes that lies between the groups, less what chance could give."""
    clips = pd.DataFrame({"pitch": pitches, "label": labels, "group": groups}).dropna()
    rest = clips["pitch"] - clips.groupby("label")["pitch"].transform("mean")
    count, freedom = clips["group"].nunique(), len(clips) - clips["group"].nunique() - clips["label"].nunique() + 1
    if freedom < 10 or not rest.var() > 0:
        return 0.0
    within = ((rest - rest.groupby(clips["group"]).transform("mean")) ** 2).sum()
    left = within / freedom / ((rest**2).sum() / (freedom + count - 1))
    return float(1 - left * (1 + 3 * np.sqrt(2 * (count - 1) / freedom / (freedom + count - 1))))


def _pattern(words: list[list[tuple[str, ...]]], fields: Mapping[str, _Part], has_gap: bool) -> str:
    levels = []
    for level, own in enumerate(words):
        pieces = [word[0] if at % 2 else "*" for at, word in enumerate(own)]
        mine = {name: part for name, part in fields.items() if part.level == level}
        for name, part in mine.items():
            pieces[part.first : part.last] = [_field(name, part, own), *[""] * (part.last - part.first - 1)]
        levels.append(re.sub(r"\*([-_. ]+\*)+$", "*", "".join(pieces)) if mine else "*")
    if has_gap and len(levels) > 1:
        levels.insert(1, "**")
    return re.sub(r"^(\*\*?/)+", "", "/".join(levels))


def _field(name: str, part: _Part, words: list[tuple[str, ...]]) -> str:
    if part.form:
        return f"{{{name}:{part.form}}}*"
    if part.last - part.first in (1, len(words)):
        return f"{{{name}}}"
    separator = re.escape(words[part.first + 1][0])
    return f"{{{name}:[^{separator}/]+{separator}[^{separator}/]+}}"
