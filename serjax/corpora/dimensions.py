"""Binary arousal and valence from categories or continuous ratings (Schuller et al., section 2)."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from serjax.corpora.cells import from_text, is_missing, is_number, to_number
from serjax.corpora.columns import Wanted, find_roles
from serjax.corpora.corpus import DIMENSIONS, VOTES, Corpus
from serjax.corpora.labels import canonical
from serjax.corpora.ratings import rating_of, scale_of
from serjax.corpora.text_rows import open_rows
from serjax.errors import InputError, listing

POLES = ("negative", "positive")

_QUADRANTS = {
    "+-": "anger fear aggressive nervous",
    "++": "happiness surprise cheerful intoxicated loi2 loi3",
    "-+": "neutral calm",
    "--": "sadness disgust tired boredom loi1",
}
BUILT_IN = {label: signs for signs, labels in _QUADRANTS.items() for label in labels.split()}


def binary_labels(corpus: Corpus, dimension: str, label_map: Mapping[str, str] | None = None) -> np.ndarray:
    """`negative` or `positive` for each clip, and an empty label for a clip that has none.

    Continuous ratings are split at the middle of their stated scale, or else at zero, and the middle is positive.
    Categories go through the built-in map, to which `label_map` adds entries such as `{"excited": "++"}`: the sign of
    arousal, then that of valence.
    """
    if dimension not in DIMENSIONS:
        raise InputError(f"the target is {dimension!r}, but it must be arousal or valence")
    if dimension in corpus.clips:
        ratings, middle = rating_of(corpus, dimension), _middle(corpus, dimension)
        if np.nanmin(ratings) >= 0 and not scale_of(corpus, dimension):
            raise InputError(
                f"{corpus.name}: no {dimension} is below zero, where ratings are split. They run from "
                f"{np.nanmin(ratings):g} to {np.nanmax(ratings):g}. Give --scale LOW..HIGH to split them at its "
                f"middle, or --ratings {dimension} to learn the numbers"
            )
        return np.where(np.isnan(ratings), "", np.where(ratings < middle, *POLES))
    signs = BUILT_IN | {canonical(label): _signs(label, text) for label, text in (label_map or {}).items()}
    unmapped = [label for label in corpus.classes if canonical(label) not in signs]
    if unmapped:
        raise InputError(
            f"{corpus.name}: no arousal and valence are known for {listing(map(repr, unmapped), 30)}. "
            f"Add them as in --map '{unmapped[0]}=+-' or leave them out with --drop"
        )
    axis = DIMENSIONS.index(dimension)
    poles = {label: POLES[signs[canonical(label)][axis] == "+"] for label in corpus.classes}
    return np.array([poles.get(label, "") for label in corpus.labels.tolist()])


def _middle(corpus: Corpus, dimension: str) -> float:
    return sum(scale_of(corpus, dimension) or ()) / 2


def with_dimension(corpus: Corpus, dimension: str, label_map: Mapping[str, str] | None = None) -> Corpus:
    """The corpus with binary arousal or valence as its labels."""
    labels = binary_labels(corpus, dimension, label_map)
    clips = corpus.clips.drop(columns=[column for column in corpus.clips if column.startswith(VOTES)])
    return replace(corpus, clips=clips.assign(label=labels)).noting(describe_mapping(corpus, dimension, labels))


def describe_mapping(corpus: Corpus, dimension: str, poles: np.ndarray) -> str:
    if dimension in corpus.clips:
        return f"{corpus.name} {dimension}: ratings split at {_middle(corpus, dimension):g}."
    sides = (f"{pole} = {', '.join(np.unique(corpus.labels[poles == pole])) or 'none'}" for pole in POLES)
    return f"{corpus.name} {dimension}: {'; '.join(sides)}."


def parse_label_map(text: str) -> dict[str, str]:
    """A map from entries such as `excited=++,tense=+-`, or from the table at this path."""
    if "=" not in text or Path(text).is_file():
        return _read_label_map(Path(text))
    return {label.strip(): signs.strip() for label, _, signs in (entry.rpartition("=") for entry in text.split(","))}


def _read_label_map(path: Path) -> dict[str, str]:
    """A table with the columns label, arousal and valence, whose signs are `+` and `-` or numbers."""

    def sign(cell: str, line: int) -> str:
        cell = from_text(cell).replace("\N{MINUS SIGN}", "-")
        if cell not in ("+", "-") and (is_missing(cell) or not is_number(cell)):
            raise InputError(f"{path}, line {line}: {cell!r} is neither +, - nor a number")
        return cell if cell in ("+", "-") else "-+"[to_number(cell) >= 0]

    with open_rows(path, Wanted()) as (header, rows, *_):
        roles = find_roles(header, Wanted(), str(path))
        if not {"label", *DIMENSIONS} <= set(roles):
            raise InputError(f"{path}: a label map needs the columns label, arousal and valence")
        found: dict[str, str] = {}
        for line, cells in rows:
            label = from_text(cells[roles["label"]])
            signs = "".join(sign(cells[roles[name]], line) for name in DIMENSIONS)
            if not label or found.setdefault(canonical(label), signs) != signs:
                raise InputError(f"{path}, line {line}: the label {label!r} is empty, or has other signs further up")
    if not found:
        raise InputError(f"{path}: there is a header but no rows")
    return found


def _signs(label: str, text: str) -> str:
    signs = text.replace("/", "")
    if signs not in _QUADRANTS:
        raise InputError(f"the map gives {label!r} as {text!r}, but it must be two signs, such as +-")
    return signs
