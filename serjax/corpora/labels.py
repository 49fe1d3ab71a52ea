"""Names of emotions, and merging and dropping classes."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from serjax.corpora.corpus import VOTES, Corpus
from serjax.errors import InputError, listing

_SPELLINGS = {
    "anger": "angry ang",
    "boredom": "bored bor",
    "calm": "",
    "contempt": "",
    "disgust": "disgusted dis",
    "excitement": "excited exc",
    "fear": "fearful afraid fea",
    "frustration": "frustrated fru",
    "happiness": "happy hap",
    "neutral": "neu",
    "sadness": "sad",
    "surprise": "surprised sur",
}
_CANONICAL = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others.split())}


def canonical(label: str) -> str:
    """One name for all spellings of a label. Single letters keep their case, since codes may differ only in it.

    >>> canonical("Angry"), canonical("ANG"), canonical("Tired")
    ('anger', 'anger', 'tired')
    """
    return _CANONICAL.get(label.casefold(), label.casefold()) if len(label) > 1 else label


def is_emotion(name: str) -> bool:
    return name.casefold() in _CANONICAL


def rename_classes(corpus: Corpus, names: Mapping[str, str]) -> Corpus:
    """Renames labels, adds up the votes of classes that become one, and notes the mapping."""
    names = {old: new for old, new in names.items() if old != new}
    if not names:
        return corpus
    clips = corpus.clips.assign(label=[names.get(label, label) for label in corpus.labels.tolist()])
    votes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(clips)))
    for column in [column for column in clips if column.startswith(VOTES)]:
        label = column.removeprefix(VOTES)
        votes[VOTES + names.get(label, label)] += clips.pop(column).to_numpy()
    mapping = ", ".join(f"{old} -> {new}" for old, new in sorted(names.items()))
    return replace(corpus, clips=clips.assign(**votes)).noting(f"{corpus.name}: labels mapped: {mapping}.")


def unify_spellings(corpus: Corpus) -> Corpus:
    """Makes one class of labels that are spelled several ways. A class with one spelling keeps it."""
    voted = [column.removeprefix(VOTES) for column in corpus.clips if column.startswith(VOTES)]
    if voted and "label" not in corpus.clips:
        votes = corpus.clips[[VOTES + label for label in voted]].to_numpy()
        corpus = replace(corpus, clips=corpus.clips.assign(label=sole_winners(votes, voted)))
    if "label" not in corpus.clips:
        return corpus
    spellings = defaultdict(list)
    for label in corpus.classes:
        spellings[canonical(label)].append(label)
    chosen = {name: found[0] if len(found) == 1 else name for name, found in spellings.items()}
    return rename_classes(corpus, {old: chosen.get(canonical(old), old) for old in (*corpus.classes, *voted)})


def sole_winners(votes: np.ndarray, classes: list[str]) -> np.ndarray:
    """The class with the most votes in each row, or no label where there is a tie."""
    sole = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) == 1
    return np.where(sole, np.array(classes)[votes.argmax(axis=1)], "")


def choose_classes(corpus: Corpus, merge: Mapping[str, str], drop: Collection[str], keep: Collection[str]) -> Corpus:
    """Merges classes, then leaves out those in `drop` and, if `keep` is given, those not in it."""

    def spelled(wanted: str, option: str) -> str:
        found = [label for label in corpus.classes if canonical(label) == canonical(wanted)]
        if not found:
            raise InputError(
                f"{corpus.name}: {option} names {wanted!r}, but the classes are {listing(corpus.classes, 30)}"
            )
        return found[0]

    if merge:
        existing = {canonical(label): label for label in corpus.classes}
        corpus = rename_classes(
            corpus, {spelled(old, "--merge"): existing.get(canonical(new), new) for old, new in merge.items()}
        )
    unwanted = {spelled(label, "--drop") for label in drop}
    if keep:
        unwanted |= set(corpus.classes) - {spelled(label, "--keep") for label in keep}
    if not unwanted:
        return corpus
    dropped = np.isin(corpus.labels, list(unwanted))
    if dropped.all():
        raise InputError(f"{corpus.name}: no class is left")
    return corpus.take(~dropped).noting(
        f"{corpus.name}: {dropped.sum()} clips dropped: {listing(sorted(unwanted), 30)}."
    )
