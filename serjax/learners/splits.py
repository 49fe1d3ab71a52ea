"""Splitting clips so that no speaker and no recording is on both sides."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from serjax.corpora.corpus import Corpus
from serjax.corpora.metadata import column_of, values_of
from serjax.corpora.speakers import shared_speakers, split_column
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset

DEFAULT_FOLDS = 5
_MOST_VALUE_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Split:
    """A mask of training clips and the indices of test clips."""

    name: str
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Splits:
    """The splits of a study, a phrase that describes them, and what was done to keep them clean."""

    folds: list[Split]
    description: str
    notes: tuple[str, ...] = ()


def speaker_splits(
    clips: Dataset | Corpus, test_speakers: str | Sequence[str] | None = None, folds: int | str | None = None
) -> Splits:
    """The split that was asked for, or else the corpus's own split or folds, or else five folds.

    Args:
        clips: A dataset. A bare corpus can be split too, but its repeated recordings are then unknown.
        test_speakers: Ids, or one text of ids, ranges and wildcards such as `1051-1091,Mont_*`.
        folds: A number of folds into which the sorted speakers are dealt, or `speaker` for one fold a speaker.
    """
    corpus, recordings = (
        (clips, np.arange(len(clips))) if isinstance(clips, Corpus) else (clips.corpus, clips.recordings)
    )
    speakers = corpus.speakers
    known, names = speakers != "", sorted(set(speakers.tolist()) - {""})
    if test_speakers is not None and folds is not None:
        raise InputError("give --test-speakers or --folds, not both")
    if corpus.shares_speakers and (test_speakers is not None or folds is not None):
        raise InputError(
            "--allow-shared-speakers runs the corpus's own split, so it does not go with --test-speakers or --folds"
        )
    if len(names) < 2:
        raise InputError(f"{corpus.name}: there is only one speaker, so none is left to test on")
    notes: tuple[str, ...] = ()
    if test_speakers is not None:
        test = np.isin(speakers, select_speakers(test_speakers, names, corpus.name))
        if test[known].all():
            raise InputError(f"{corpus.name}: --test-speakers leaves no speaker to train on")
        parts, description = (
            {"test": (known & ~test, test)},
            f"a given speaker-independent split ({_sides(speakers, known & ~test, test)})",
        )
    elif folds is None and "split" in corpus.clips:
        split = _checked_column(corpus, "split")
        if odd := sorted(set(split.tolist()) - {"", "train", "dev", "test"}):
            raise InputError(
                f"{corpus.name}: its split column has {listing(map(repr, odd), 4)}, not train, dev or test. Give "
                "--folds or --test-speakers, or --column split=none"
            )
        tested = "test" if "test" in split else "dev"
        train, test = split == "train", split == tested
        if not train.any() or not test.any():
            raise InputError(f"{corpus.name}: its split has only {listing(np.unique(split))} clips. Give --folds")
        if unused := (split == "dev").sum() * (tested == "test"):
            notes = (f"{corpus.name}: the {unused} dev clips are used neither to train nor to test.",)
        parts, description = (
            {tested: (train, test)},
            f"the corpus's own train/{tested} split ({_sides(speakers, train, test)})",
        )
    else:
        own = folds is None and "fold" in corpus.clips
        fold_of = _checked_column(corpus, "fold") if own else _dealt(speakers, folds, corpus.name)
        placed = fold_of != ""
        parts = {str(fold): (placed & (fold_of != fold), fold_of == fold) for fold in _in_order(fold_of[placed])}
        if len(parts) < 2:
            raise InputError(f"{corpus.name}: its fold column has only one value. Give --folds")
        origin = "the corpus's own" if own else "sorted speakers dealt in turn"
        kind = "cross-validation" if corpus.shares_speakers else "speaker-independent cross-validation"
        description = f"{kind} in {len(parts)} folds ({origin}), with predictions pooled"
    description += ", which is not speaker-independent" * corpus.shares_speakers
    if test_speakers is None and folds is None and (column := split_column(corpus)):
        unplaced = (corpus.clips[column] == "").sum()
        notes += (f"{corpus.name}: {unplaced} clips have no {column} and are not used.",) * bool(unplaced)
    clean = [without_shared_recordings(recordings, speakers, *sides) for sides in parts.values()]
    if removed := np.any([train & ~kept for (train, _), kept in zip(parts.values(), clean)], axis=0).sum():
        notes += (f"{corpus.name}: {removed} clips repeat another speaker's recording and are kept out of training.",)
    return Splits(
        [Split(name, train, np.flatnonzero(test)) for (name, (_, test)), train in zip(parts.items(), clean)],
        description,
        notes,
    )


def holding_out(splits: Splits, corpus: Corpus, column: str) -> Splits:
    """Each split crossed with folds of a column's values, so that a test clip's value is as unseen as its speaker."""
    values = values_of(corpus, column)
    names = _in_order(values[values != ""])
    if len(names) < 2 or column_of(corpus, column).name in ("label", "speaker"):
        raise InputError(f"{corpus.name}: --hold-out needs a column with several values, other than label and speaker")
    count = min(len(names), _MOST_VALUE_FOLDS)
    parts = pd.Series(values).map({name: at % count for at, name in enumerate(names)}).fillna(-1).to_numpy()
    crossed = [
        Split(f"{name}/{part + 1}", train & (parts >= 0) & (parts != part), test[parts[test] == part])
        for name, train, test in ((split.name, split.train, split.test) for split in splits.folds)
        for part in range(count)
    ]
    unknown = (parts < 0).sum()
    return Splits(
        [split for split in crossed if len(split.test)],
        f"{splits.description}, crossed with {count} folds of {column}, so that no tested {column} is trained on",
        (*splits.notes, *[f"{corpus.name}: {unknown} clips have no {column} and are not used."] * bool(unknown)),
    )


def without_shared_recordings(
    recordings: np.ndarray, speakers: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """`train` less copies of test recordings, and less copies under a second speaker, which inner splits would part."""
    recording = pd.factorize(np.array(recordings.tolist(), object))[0]
    train = train & ~np.isin(recording, recording[test])
    rows = np.flatnonzero(train)
    _, first, group = np.unique(recording[rows], return_index=True, return_inverse=True)
    train[rows] = speakers[rows] == speakers[rows[first]][group]
    return train


def select_speakers(wanted: str | Sequence[str], speakers: Sequence[str], corpus: str) -> list[str]:
    """The speakers named by ids, by wildcards, or by ranges of ids that differ in a final number.

    >>> select_speakers("02-10, b*", ["01", "02", "10", "11", "bo"], "demo")
    ['02', '10', 'bo']
    """
    chosen = []
    for item in (str(item).strip() for item in (wanted.split(",") if isinstance(wanted, str) else wanted)):
        span = re.fullmatch(r"(.*?)(\d+)-\1?(\d+)", item)
        if item in speakers:
            found = [item]
        elif span:
            numbered = ((speaker, re.fullmatch(rf"{re.escape(span[1])}(\d+)", speaker)) for speaker in speakers)
            found = [speaker for speaker, match in numbered if match and int(span[2]) <= int(match[1]) <= int(span[3])]
        else:
            found = [speaker for speaker in speakers if fnmatch.fnmatchcase(speaker, item)]
        if not found:
            raise InputError(f"{corpus}: no speaker is {item!r}. The speakers are {listing(speakers)}")
        chosen += found
    if not chosen:
        raise InputError(f"{corpus}: no test speaker is named")
    return chosen


def _dealt(speakers: np.ndarray, folds: int | str | None, corpus: str) -> np.ndarray:
    names = np.unique(speakers[speakers != ""])
    count = {None: min(DEFAULT_FOLDS, len(names)), "speaker": len(names)}.get(folds, folds)  # type: ignore[arg-type]
    if not isinstance(count, int | np.integer) or not 2 <= count <= len(names):
        raise InputError(f"{corpus}: --folds must be 'speaker' or a number from 2 to {len(names)}, its speakers")
    return np.where(speakers == "", "", (np.searchsorted(names, speakers) % count + 1).astype(str))


def _in_order(folds: np.ndarray) -> list[str]:
    return sorted(set(folds.tolist()), key=lambda fold: (len(fold) * fold.isdecimal(), fold))


def _checked_column(corpus: Corpus, column: str) -> np.ndarray:
    """Each clip's split or fold, which is empty where its speaker is unknown."""
    if not corpus.shares_speakers and (shared := shared_speakers(corpus, column)):
        raise InputError(
            f"{corpus.name}: these speakers are in more than one {column}: {listing(shared)}. Correct the column, or "
            "give --folds or --test-speakers instead. To compare with published figures, give --allow-shared-speakers"
        )
    return np.where(corpus.speakers == "", "", corpus.clips[column].to_numpy(str))


def _sides(speakers: np.ndarray, train: np.ndarray, test: np.ndarray) -> str:
    return (
        f"{len(set(speakers[train]))} speakers and {train.sum():,} clips to train, "
        f"{len(set(speakers[test]))} and {test.sum():,} to test"
    )
