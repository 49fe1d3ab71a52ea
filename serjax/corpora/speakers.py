"""Who speaks: ids that are one person, and clips whose speaker nobody knows."""

from collections import Counter
from dataclasses import replace

from serjax.corpora.cells import folded, is_missing
from serjax.corpora.corpus import Corpus
from serjax.errors import InputError, listing

# These read as "missing", but are initials and names too.
_ALSO_NAMES = ("NA", "Na", "Nan", "Nat", "Nil")


def resolve_speakers(corpus: Corpus, assumed: str | None) -> Corpus:
    """Gives each speaker one spelling, and an unknown one the empty id or else what the user said to assume."""
    if assumed not in (None, "each-clip", "one"):
        raise InputError(f"--assume-speakers is {assumed!r}, but it must be each-clip or one")
    ids = corpus.clips["speaker"].tolist() if "speaker" in corpus.clips else [""] * len(corpus)
    counts, commonest = Counter(ids), dict[str, str]()
    for name, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        if name in _ALSO_NAMES or not (is_missing(name) or name == "-1"):
            commonest.setdefault(folded(name), name)
    known = {name: commonest[folded(name)] for name in counts if folded(name) in commonest}
    speakers, notes = [known.get(name, "") for name in ids], []
    if merged := [f"{name!a} = {usual!a}" for name, usual in known.items() if name != usual]:
        notes.append(f"ids that differ only in case or Unicode form are one speaker: {listing(merged, 4)}.")
    if "NA" in known:
        notes.append("NA is taken as a speaker's id. Leave the cell empty where the speaker is unknown.")
    if assumed and "" in speakers:
        notes.append(f"the speakers of {speakers.count('')} clips are unknown and assumed to be {assumed}.")
        files = corpus.clips["file"] if assumed == "each-clip" else ["speaker"] * len(corpus)
        speakers = [speaker or file for speaker, file in zip(speakers, files)]
    clips = corpus.clips.assign(speaker=speakers)
    clips = clips if any(speakers) else clips.drop(columns="speaker")
    return replace(corpus, clips=clips).noting(*(f"{corpus.name}: {note}" for note in notes))


def split_column(corpus: Corpus) -> str | None:
    """The column that holds the corpus's own split, or else its folds."""
    return next((column for column in ("split", "fold") if column in corpus.clips), None)


def shared_speakers(corpus: Corpus, column: str) -> list[str]:
    """Those who have more than one value in this column."""
    clips = corpus.clips
    sides = clips[(clips[column] != "") & (clips["speaker"] != "")].groupby("speaker")[column].nunique()
    return sides.index[sides > 1].tolist()


def allowing_shared_speakers(corpus: Corpus) -> Corpus:
    """With every clip of its own split in use. Where that keeps the speakers apart, nothing changes."""
    if not (column := split_column(corpus)):
        return corpus
    is_unknown = (corpus.clips.get("speaker", "") == "") & (corpus.clips[column] != "")
    shared = shared_speakers(corpus, column) if "speaker" in corpus.clips else []
    if not shared and not is_unknown.any():
        return corpus
    cause = f"{len(shared)} speakers are in more than one {column}" if shared else "some speakers are unknown"
    corpus = replace(corpus, shares_speakers=True, origin=corpus.origin | {"allow_shared_speakers": True})
    return resolve_speakers(corpus, "each-clip").noting(
        f"{corpus.name}: its figures are not speaker-independent, as {cause}."
    )
