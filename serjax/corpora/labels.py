"""Names of emotions, and merging and dropping classes."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from serjax.corpora.cells import folded, is_missing
from serjax.corpora.corpus import VOTES, Corpus
from serjax.errors import InputError, listing

_SPELLINGS = {
    "anger": "angry ang",
    "boredom": "bored bor",
    "calm": "",
    "contempt": "",
    "disgust": "disgusted dis",
    "excitement": "excited exc",
    "fear": "fearful afraid scared fea",
    "frustration": "frustrated fru",
    "happiness": "happy hap joy joyful",
    "neutral": "neu",
    "sadness": "sad",
    "surprise": "surprised sur",
}
_CANONICAL = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others.split())}
# How corpora mark a clip on which the listeners did not agree.
_NO_LABEL = ("xxx", "no_agreement", "no agreement", "unlabelled", "unlabeled")


def canonical(label: str) -> str:
    """One name for all spellings of a label. Single letters keep their case, since codes may differ only in it.

    >>> canonical("Angry"), canonical("ANG"), canonical("Tired")
    ('anger', 'anger', 'tired')
    """
    return _CANONICAL.get(folded(label), folded(label)) if len(label) > 1 else label


def is_emotion(name: str) -> bool:
    return name.casefold() in _CANONICAL


def reads_as_missing(label: str) -> bool:
    return is_missing(label) or label.casefold() in _NO_LABEL


def without_missing_labels(corpus: Corpus, classes: Collection[str]) -> Corpus:
    """Empties the labels that spell "missing", unless they are among `classes`. Beside a plus, a minus is a class."""
    if "label" not in corpus.clips:
        return corpus
    spared = {canonical(label) for label in (*classes, *["-"] * ("+" in corpus.classes))}
    missing = [label for label in corpus.classes if reads_as_missing(label) and canonical(label) not in spared]
    if len(missing) == len(corpus.classes):
        return replace(corpus, clips=corpus.clips.drop(columns="label"))
    if not missing:
        return corpus
    clips = corpus.clips.assign(label=np.where(np.isin(corpus.labels, missing), "", corpus.labels))
    return replace(corpus, clips=clips).noting(
        f"{corpus.name}: {listing(map(repr, missing))} is read as no label. --keep or --merge makes a class of it."
    )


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


def in_one_vocabulary(corpus: Corpus) -> Corpus:
    """With each class under the name that it has in every corpus."""
    classes = corpus.classes if "label" in corpus.clips else ()
    return rename_classes(corpus, {label: canonical(label) for label in classes})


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

    choices = {"merge": dict(merge), "drop": list(drop), "keep": list(keep)}
    corpus = replace(corpus, origin=corpus.origin | {name: value for name, value in choices.items() if value})
    if merge:
        renamed = {spelled(old, "--merge"): new for old, new in merge.items()}
        # A new name joins the class that stays under another spelling of it.
        staying = [*reversed(renamed.values()), *(label for label in corpus.classes if label not in renamed)]
        existing = {canonical(label): label for label in staying}
        corpus = rename_classes(corpus, {old: existing[canonical(new)] for old, new in renamed.items()})
    unwanted = {spelled(label, "--drop") for label in drop if not reads_as_missing(label)}
    if keep:
        unwanted |= set(corpus.classes) - {spelled(label, "--keep") for label in keep}
    dropped = np.isin(corpus.labels, [*unwanted, *[""] * bool(keep)]) if unwanted or keep else np.empty(0, bool)
    if not dropped.any():
        return corpus
    if dropped.all():
        raise InputError(f"{corpus.name}: no class is left")
    return corpus.take(~dropped).noting(
        f"{corpus.name}: {dropped.sum()} clips dropped: {listing(sorted(unwanted), 30) or 'those without a label'}."
    )
