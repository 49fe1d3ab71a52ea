"""A corpus's features: from its table, from the cache, or from its audio."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import FEATURE_SET, Corpus, clip_names
from serjax.corpora.joining import join_features
from serjax.corpora.tables import read_table
from serjax.corpora.times import IGNORE_TIMES
from serjax.errors import InputError
from serjax.features.cache import FeatureCache, digest, file_digest
from serjax.features.copies import same_recordings
from serjax.features.extractor import PAST_THE_END, RECORDING, Clip, Extractor
from serjax.features.sets import find_extractors, names_a_table
from serjax.files import PathLike
from serjax.hosts import host_share, wait_for_hosts
from serjax.progress import progress

# Part of every cache key: raise it when a change to decoding would change features.
_DECODING_VERSION = 2
_MOST_PROBLEMS_SHOWN = 12
# Equal rows with fewer distinct values than this could be equal by chance.
_FEWEST_DISTINCT = 16


@dataclass(frozen=True, eq=False)
class Dataset:
    """A corpus with one row of features for each clip.

    Attributes:
        corpus: The clips, in the order of the rows.
        x: The features, float32 and finite.
        columns: The name of each feature.
        audio: Each clip's `digest`, length in `seconds`, stored `rate` and `landmarks`. For a table only the first
            is filled.
        features: The feature set's name, the path of a joined table, or `table` for the corpus's own table.
        skipped: Clips that were left out as unreadable, with the reasons.
        feature_columns: The columns that were asked of a joined table.
        extractors: What computes these features from audio, if that is known.
    """

    corpus: Corpus
    x: np.ndarray
    columns: tuple[str, ...]
    audio: np.ndarray
    features: str
    skipped: tuple[str, ...] = ()
    feature_columns: tuple[str, ...] = ()
    extractors: tuple[Extractor, ...] = ()

    def __len__(self) -> int:
        return len(self.x)

    @property
    def set_name(self) -> str:
        """What outputs call the features: the set that a table remembers, or else `features` without its folders."""
        remembered = set(self.corpus.clips.get(FEATURE_SET, ()))
        if len(remembered) == 1 and isinstance(name := remembered.pop(), str) and name:
            return name
        return "+".join(Path(own).name for own in [one.name for one in self.extractors] or [self.features])

    @cached_property
    def recordings(self) -> np.ndarray:
        """A digest for each clip, equal for copies: also at another gain or rate, in another codec, or cut."""
        return self.audio["digest"][same_recordings([self])]

    def take(self, rows: np.ndarray) -> "Dataset":
        """The dataset of these rows, given as indices or as a mask."""
        corpus = replace(self.corpus, table=None).take(rows)
        return replace(self, corpus=corpus, x=self.x[rows], audio=self.audio[rows])

    def noting(self, *notes: str) -> "Dataset":
        return replace(self, corpus=self.corpus.noting(*notes))


def extract(
    corpus: Corpus,
    features: PathLike | Extractor | Sequence[Extractor] | None = None,
    *,
    skip_unreadable: bool = False,
    feature_columns: Sequence[str] = (),
    default: str = "is09",
    cache: bool = True,
) -> Dataset:
    """The features of every clip, extracted on all cores and cached by content.

    Args:
        corpus: The clips.
        features: A set's name, several joined by `+`, an openSMILE `.conf` file, an encoder's name or folder, a feature
            table to join to the corpus by file, or your own `Extractor`.
            If None, the corpus's own table or else `default`.
        skip_unreadable: Leave out and record clips that cannot be read, instead of raising `InputError`.
        feature_columns: Exactly which columns of a joined table are features. See `load_corpus`.
        default: The set to use when there is neither `features` nor a table.
        cache: Whether to read and add to the cache.
    """
    own = [features] if isinstance(features, Extractor) else features if isinstance(features, list | tuple) else []
    name = "+".join(extractor.name for extractor in own) if own else features and os.fspath(features)  # type: ignore[arg-type]
    if name and not own and names_a_table(name):
        joined = join_features(corpus, read_table(Path(name), Wanted(features=feature_columns)))
        return replace(_from_table(joined), features=os.path.abspath(name), feature_columns=tuple(feature_columns))
    if corpus.doubt and not (name and "path" in corpus.clips):
        raise InputError(corpus.doubt)
    if corpus.table is not None and not name:
        return _from_table(corpus)
    extractors = tuple(own or find_extractors(name or default))
    columns, name = column_names(extractors), "+".join(extractor.name for extractor in extractors)
    if corpus.table is not None:
        if corpus.table.columns == columns and not all(map(os.path.exists, corpus.clips.get("path", [""]))):
            return replace(_from_table(corpus), features=name, extractors=extractors)
        if "path" not in corpus.clips:
            raise InputError(
                f"{corpus.name}: the table's {len(corpus.table.columns)} columns are not {name}, and its audio is not "
                "there. Leave --features out"
            )
    corpus = corpus.without_table()
    clips = clips_of(corpus)
    keys, problems = _content_keys(clips)
    x, recordings = np.empty((len(clips), len(columns)), np.float32), np.zeros(len(clips), RECORDING)
    edges = np.cumsum([0, *(len(extractor.columns) for extractor in extractors)])
    for extractor, first, last in zip(extractors, edges, edges[1:]):
        store = (
            FeatureCache(f"{extractor.fingerprint} decoding {_DECODING_VERSION}")
            if cache and extractor.fingerprint
            else None
        )
        _fill(
            extractor, store, clips, keys, x[:, first:last], recordings, problems, f"{extractor.name} for {corpus.name}"
        )
    dataset = Dataset(corpus, x, columns, recordings, name, extractors=extractors)
    return _without_problems(dataset, problems, skip_unreadable) if problems else dataset


def column_names(extractors: Sequence[Extractor]) -> tuple[str, ...]:
    """The names of concatenated features. Where sets share a name, each name is prefixed with its set."""
    names = tuple(column for extractor in extractors for column in extractor.columns)
    if len(set(names)) == len(names):
        return names
    return tuple(f"{Path(extractor.name).stem}.{column}" for extractor in extractors for column in extractor.columns)


def check_same_features(datasets: Sequence[Dataset]) -> None:
    for other in datasets[1:]:
        first = datasets[0]
        if other.columns != first.columns:
            raise InputError(
                f"{first.corpus.name} and {other.corpus.name} do not have the same features in the same order "
                f"({len(first.columns)} and {len(other.columns)} columns)"
            )


def clips_of(corpus: Corpus) -> list[Clip]:
    columns = [name for name in ("path", "start", "end") if name in corpus.clips]
    return [Clip(*row) for row in zip(*(corpus.clips[name].tolist() for name in columns))]


def _from_table(corpus: Corpus) -> Dataset:
    assert corpus.table is not None
    values, columns = corpus.table.values, corpus.table.columns
    audio = np.zeros(len(values), RECORDING)
    audio["digest"] = [digest(row.tobytes()) for row in values]
    for row in np.flatnonzero(pd.Series(audio["digest"].tolist()).duplicated(keep=False)):
        if len(np.unique(values[row])) < min(_FEWEST_DISTINCT, max(4, len(columns))):
            audio["digest"][row] = digest(f"{corpus.name} {row}".encode())
    return Dataset(corpus, values, columns, audio, "table")


def _content_keys(clips: Sequence[Clip]) -> tuple[list[bytes], dict[int, str]]:
    contents: dict[str, bytes] = {}
    keys, problems = [], {}
    for row, clip in enumerate(clips):
        try:
            if clip.path not in contents:
                contents[clip.path] = file_digest(clip.path)
            keys.append(digest(contents[clip.path] + f"{clip.start:.7f} {clip.end:.7f}".encode()))
        except OSError as error:
            keys.append(b"")
            problems[row] = f"{str(error.strerror).lower()} ({clip.path})"
    return keys, problems


def _fill(
    extractor: Extractor,
    cache: FeatureCache | None,
    clips: Sequence[Clip],
    keys: Sequence[bytes],
    values: np.ndarray,
    recordings: np.ndarray,
    problems: dict[int, str],
    task: str,
) -> None:
    """Fills `values` and `recordings`, and adds to `problems`. Several hosts first do a share each."""
    host, hosts = host_share() if cache else (0, 1)
    for shares in sorted({hosts, 1}, reverse=True):
        found = cache.fill(keys, values, recordings) if cache else np.zeros(len(keys), bool)
        copies: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(~found).tolist():
            if row not in problems and int.from_bytes(keys[row]) % shares == host % shares:
                copies.setdefault(keys[row], []).append(row)
        groups = list(copies.values())
        if groups:
            with progress(task, len(groups)) as advance:
                for batch in extractor.stream([clips[rows[0]] for rows in groups]):
                    if cache:
                        cache.store([keys[groups[at][0]] for at in batch.positions], batch.values, batch.recordings)
                    for at, row, recording in zip(batch.positions, batch.values, batch.recordings):
                        values[groups[at]], recordings[groups[at]] = row, recording
                    problems |= {row: problem for at, problem in batch.problems.items() for row in groups[at]}
                    advance(len(batch.positions) + len(batch.problems))
        if shares > 1:
            wait_for_hosts(task)


def _without_problems(dataset: Dataset, problems: dict[int, str], skip: bool) -> Dataset:
    corpus, names = dataset.corpus, clip_names(dataset.corpus.clips)
    lines = [f"{names[row]}: {problems[row]}" for row in sorted(problems)]
    if not skip or len(problems) == len(dataset):
        hidden = len(lines) - _MOST_PROBLEMS_SHOWN
        shown = lines[:_MOST_PROBLEMS_SHOWN] + [f"and {hidden} more, which serjax inspect lists"] * (hidden > 0)
        remedy = "" if len(problems) == len(dataset) else " (--skip-unreadable leaves them out; the others are cached)"
        if sum(PAST_THE_END in problem for problem in problems.values()) > len(dataset) / 2:
            remedy = f". If the times belong to a longer recording than each file, give {IGNORE_TIMES}"
        raise InputError(
            f"{corpus.name}: {len(lines)} of {len(dataset)} clips cannot be used{remedy}:\n  " + "\n  ".join(shown)
        )
    kept = dataset.take(~np.isin(np.arange(len(dataset)), list(problems)))
    note = (
        f"{corpus.name}: {len(lines)} unreadable clips are left out: {'; '.join(lines[:5])}{'; ...' * (len(lines) > 5)}"
    )
    return replace(kept.noting(note), skipped=tuple(lines))
