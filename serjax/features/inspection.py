"""What a corpus holds, and what is wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from serjax.corpora.corpus import Corpus, clip_names
from serjax.corpora.proposal import Proposal, propose_pattern
from serjax.corpora.times import IGNORE_TIMES
from serjax.errors import InputError
from serjax.features.extract import Dataset, clips_of, extract
from serjax.features.extractor import PAST_THE_END, RECORDING, Batch, Clip, Decoded, as_batch, concatenate, decode
from serjax.features.outliers import tame_outliers
from serjax.features.workers import in_processes
from serjax.progress import progress

# -60 dB of full scale.
_SILENCE = 1e-3
# In samples at 16 kHz. Periods are of 500 to 60 Hz.
_FRAME, _SHORTEST_PERIOD, _LONGEST_PERIOD = 800, 32, 267
_LOUDEST_FRAMES = 20


@dataclass(frozen=True, eq=False)
class Inspection:
    """A corpus with each clip's `seconds` and stored `rate` (0 where unknown), and its problems by kind.

    Where the speakers are unknown, `proposal` may hold a pattern that gives them.
    """

    corpus: Corpus
    seconds: np.ndarray
    rates: np.ndarray
    problems: dict[str, list[str]]
    proposal: Proposal | None = None


def _peaks_and_pitches(with_pitch: bool, clips: Sequence[Clip], first: int) -> Batch:
    def measured(one: Decoded) -> Batch:
        values = [(np.ptp(signal) / 2, with_pitch and _pitch(signal)) for signal in one.signals]
        return as_batch(one, np.reshape(values, (-1, 2)))

    return concatenate([measured(decode([clip], position)) for position, clip in enumerate(clips, first)])


def _pitch(signal: np.ndarray) -> float:
    """The median F0 of the loudest frames by autocorrelation, or 0. It is rough, but needs no JAX in the workers."""
    frames = signal[: len(signal) // _FRAME * _FRAME].reshape(-1, _FRAME)
    frames = frames[np.argsort(frames.var(axis=1))[-_LOUDEST_FRAMES:]].astype(float)
    frames -= frames.mean(axis=1, keepdims=True)
    correlations = np.fft.irfft(abs(np.fft.rfft(frames, 2 * _FRAME)) ** 1.3)
    lags = _SHORTEST_PERIOD + correlations[:, _SHORTEST_PERIOD:_LONGEST_PERIOD].argmax(axis=1)
    voiced = lags[correlations[np.arange(len(lags)), lags] > 0.25 * correlations[:, 0]]
    return 16000 / float(np.median(voiced)) if len(voiced) else 0.0


def inspect_corpus(corpus: Corpus) -> Inspection:
    """Decodes every clip, and finds unreadable, silent, copied and outlying ones, and speakers with one class."""
    names = np.array(clip_names(corpus.clips), object)
    readable, problems, pitches = np.ones(len(corpus), bool), {}, np.zeros(len(corpus))
    needs_speakers = "speaker" not in corpus.clips
    if corpus.table is not None:
        dataset = extract(corpus)
        audio, problems["outlying rows"] = dataset.audio, names[tame_outliers(dataset.x)[1]].tolist()
    elif "path" not in corpus.clips:
        raise InputError(corpus.doubt)
    else:
        audio, peaks = np.zeros(len(corpus), RECORDING), np.ones(len(corpus))
        unreadable: dict[int, str] = {}
        with progress(f"reading {corpus.name}", len(corpus)) as advance:
            work = partial(_peaks_and_pitches, needs_speakers)
            for batch in in_processes(work, clips_of(corpus), batch_size=128, fewest_clips=1000):
                audio[batch.positions] = batch.recordings
                peaks[batch.positions], pitches[batch.positions] = batch.values.T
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
    proposal = propose_pattern(corpus, np.log(np.where(pitches > 0, pitches, np.nan))) if needs_speakers else None
    problems = {kind: found for kind, found in problems.items() if found}
    return Inspection(corpus, audio["seconds"], audio["rate"], problems, proposal)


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
