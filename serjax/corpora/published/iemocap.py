"""IEMOCAP, from the files in its `EmoEvaluation` folders."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from serjax.corpora.corpus import VOTES, Corpus
from serjax.corpora.folders import Folder, preference, stem_of
from serjax.corpora.labels import canonical, choose_classes
from serjax.corpora.published.naming import published_namings
from serjax.errors import InputError, listing

EVALUATION = r"(.*/)?EmoEvaluation/Ses0\d[FM]_\w+\.txt"

_FOUR = ("anger", "happiness", "neutral", "sadness")
_RATINGS, _SCALE = ["valence", "arousal", "dominance"], (1, 5)
_TURN = re.compile(r"\[[\d.]+ - [\d.]+\]\s+(\w+)\s+([a-z]+)\s+\[(\d\.?\d*), *(\d\.?\d*), *(\d\.?\d*)\]")
# The actors' verdicts on themselves, C-F1 and C-M1, are not listeners' votes.
_VOTE = re.compile(r"C-E\d+:\s*([^(]*)")


def iemocap(folder: Folder, labels: str | None) -> Corpus | None:
    turns = {name: turn for file in folder.matching(EVALUATION) for name, turn in _turns(folder.root / file).items()}
    if not turns:
        return None
    audio = {stem_of(file): file for file in sorted(reversed(folder.media), key=preference, reverse=True)}
    if missing := [name for name in turns if name not in audio]:
        raise InputError(f"{folder.root}: no audio for {len(missing)} of IEMOCAP's turns: {listing(missing, 3)}")
    names = sorted(turns)
    table = pd.DataFrame([turns[name] for name in names])
    corpus = published_namings()["iemocap"].apply(folder.corpus("iemocap", [audio[name] for name in names]))
    if outside := int((table[_RATINGS] != table[_RATINGS].clip(*_SCALE)).sum(axis=None)):
        corpus = corpus.noting(
            f"iemocap: {outside} ratings lie outside the scale of 1 to 5, and are taken as its ends."
        )
    table[_RATINGS] = table[_RATINGS].clip(*_SCALE)
    clips = corpus.clips.assign(**table.fillna(0), fold=corpus.clips["session"])
    corpus = replace(corpus, clips=clips, scales=dict.fromkeys(_RATINGS, _SCALE), label_sets=("all", "4"))
    if labels != "4":
        return corpus
    merge = {"excitement": "happiness"} if "excitement" in corpus.classes else {}
    return choose_classes(corpus, merge, (), [name for name in _FOUR if name in (*corpus.classes, *merge.values())])


def _turns(path: Path) -> dict[str, dict[str, object]]:
    """A listener who named several emotions shares one vote among them."""
    turns: dict[str, dict[str, object]] = {}
    votes: dict[str, Counter[str]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if turn := _TURN.fullmatch(line.strip()):
            name, label, *ratings = turn.groups()
            turns[name] = {"label": {"xxx": "", "oth": "other"}.get(label, canonical(label))}
            turns[name] |= dict(zip(_RATINGS, map(float, ratings)))
            votes[name] = Counter()
        elif line.lstrip().startswith("["):
            raise InputError(f"{path}, line {number}: expected [START - END] TURN EMOTION [V, A, D]")
        elif turns and (vote := _VOTE.match(line.strip())):
            heard = re.findall(r"(?:^|;)\s*(\w+)", vote[1])
            votes[name].update({VOTES + canonical(label): 1 / len(heard) for label in heard})  # type: ignore[misc]
    return {name: turn | votes[name] for name, turn in turns.items()}
