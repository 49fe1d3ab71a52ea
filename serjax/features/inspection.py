"""What a corpus holds, and what is wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from serjax.corpora.corpus import Corpus, clip_names
from serjax.corpora.times import IGNORE_TIMES
from serjax.errors import InputError
from serjax.features.extract import Dataset, clips_of, extract
from serjax.features.extractor import PAST_THE_END, RECORDING, Batch, Clip, as_batch, concatenate, decode
from serjax.features.outliers import tame_outliers
from serjax.features.workers import in_processes
from serjax.progress import progress

# -60 dB of full scale.
_SILENCE = 1e-3


@dataclass(frozen=True, eq=False)
class Inspection:
    """A corpus with each clip's `seconds` and stored `rate` (0 where unknown), and its problems by kind."""

    corpus: Corpus
    seconds: np.ndarray
    rates: np.ndarray
    problems: dict[str, list[str]]


def _peaks(clips: Sequence[Clip], first: int) -> Batch:
    one_by_one = (decode([clip], position) for position, clip in enumerate(clips, first))
    return concatenate([as_batch(one, np.reshape([np.ptp(s) / 2 for s in one.signals], (-1, 1))) for one in one_by_one])


def inspect_corpus(corpus: Corpus) -> Inspection:
    """Decodes every clip, and finds unreadable, silent, copied and outlying ones, and speakers with one class."""
    names = np.array(clip_names(corpus.clips), object)
    readable, problems = np.ones(len(corpus), bool), {}
    if corpus.table is not None:
        dataset = extract(corpus)
        audio, problems["outlying rows"] = dataset.audio, names[tame_outliers(dataset.x)[1]].tolist()
    elif "path" not in corpus.clips:
        raise InputError(corpus.doubt)
    else:
        audio, peaks = np.zeros(len(corpus), RECORDING), np.ones(len(corpus))
        unreadable: dict[int, str] = {}
        with progress(f"reading {corpus.name}", len(corpus)) as advance:
            for batch in in_processes(_peaks, clips_of(corpus), batch_size=128, fewest_clips=1000):
                audio[batch.positions], peaks[batch.positions] = batch.recordings, batch.values[:, 0]
                unreadable |= batch.problems
                advance(len(batch.positions) + len(batch.problems))
        readable[list(unreadable)] = False
        problems["unreadable clips"] = [f"{names[row]}: {unreadable[row]}" for row in sorted(unreadable)]
        problems["silent clips"] = names[peaks < _SILENCE].tolist()
        problems["unclear columns"] = [corpus.doubt] * bool(corpus.doubt)
        if sum(PAST_THE_END in problem for problem in unreadable.values()) > len(corpus) / 2:
            corpus = corpus.noting(f"If the times belong to a longer recording than each file, give {IGNORE_TIMES}.")
        dataset = Dataset(corpus, np.empty((len(corpus), 0), np.float32), (), audio, "").take(readable)
    copies: dict[bytes, list[str]] = {}
    for name, recording in zip(names[readable], dataset.recordings.tolist()):
        copies.setdefault(recording, []).append(name)
    problems["duplicate recordings"] = [" = ".join(group) for group in copies.values() if len(group) > 1]
    problems |= _annotation_problems(corpus.clips, names)
    return Inspection(
        corpus, audio["seconds"], audio["rate"], {kind: found for kind, found in problems.items() if found}
    )


def _annotation_problems(clips: pd.DataFrame, names: np.ndarray) -> dict[str, list[str]]:
    problems = {"missing columns": [name for name in ("speaker", "label") if name not in clips]}
    for column in ("label", "speaker"):
        if column in clips:
            problems[f"clips without a {column}"] = names[clips[column] == ""].tolist()
    for column, kind, is_problem in (
        ("label", "speakers with a single emotion", lambda count: count == 1),
        ("split", "speakers in more than one split", lambda count: count > 1),
        ("fold", "speakers in more than one fold", lambda count: count > 1),
    ):
        if {"speaker", column} <= set(clips):
            counts = clips[(clips[column] != "") & (clips["speaker"] != "")].groupby("speaker")[column].nunique()
            problems[kind] = counts.index[is_problem(counts)].tolist()
    return problems
