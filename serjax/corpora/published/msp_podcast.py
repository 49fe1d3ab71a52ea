"""MSP-Podcast, from its table of consensus labels."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from serjax.corpora.annotation import SPLITS
from serjax.corpora.columns import Wanted, squash
from serjax.corpora.corpus import VOTES, Corpus
from serjax.corpora.labels import canonical
from serjax.corpora.sheets import Sheet
from serjax.corpora.tables import corpus_of
from serjax.errors import InputError, listing

# Early releases spell it "concensus".
CONSENSUS = r"(.*/)?labels_con[sc]ensus\.csv"

_ROLES = {"file": "FileName", "label": "EmoClass", "speaker": "SpkrID", "arousal": "EmoAct", "valence": "EmoVal"}
_OTHERS = {"EmoDom": "dominance", "Gender": "sex"}
_NAMES = ("anger", "sadness", "happiness", "surprise", "fear", "disgust", "contempt", "neutral", "other", "")
_CLASSES = dict(zip("ASHUFDCNOX", _NAMES))
_TEST_SETS = ("test1", "test2", "test3", "all")
_SCALES = dict.fromkeys(("arousal", "valence", "dominance", "emoact", "emoval", "emodom"), (1.0, 7.0))


def msp_podcast(sheet: Sheet, wanted: Wanted, labels: str | None) -> Corpus | None:
    if sheet.columns or not all(map(sheet.has, (*_ROLES.values(), "Split_Set"))):
        return None
    parts, tested = sheet.column("Split_Set"), labels if labels in _TEST_SETS else "test1"
    splits = {part: SPLITS.get(squash(part), "") for part in set(parts)}
    tests = sorted(part for part in splits if squash(part).startswith("test"))
    chosen = [part for part in tests if tested in ("all", squash(part)) or (not labels and len(tests) == 1)]
    if not chosen and labels in _TEST_SETS:
        raise InputError(f"{sheet.source}: no clip is in {labels}. Its test sets are {listing(tests) or 'none'}")
    splits |= {part: "test" * (part in chosen) for part in tests}
    sheet = sheet.with_columns(
        EmoClass=[_CLASSES.get(code.upper(), code) for code in sheet.column("EmoClass")],
        Split_Set=[splits[part] for part in parts],
        published_set=parts,
    )
    beside = sheet.source.absolute().parent
    root = beside.parent if beside.name.casefold().startswith("label") else beside
    corpus = corpus_of(sheet, wanted.with_defaults(_ROLES | {"split": "Split_Set"}), folder=root)
    renamed = {own: new for own in corpus.clips for old, new in _OTHERS.items() if squash(own) == squash(old)}
    clips = corpus.clips.rename(columns={old: new for old, new in renamed.items() if not wanted.is_rating(old)})
    clips = clips.assign(**_votes(beside / "labels_detailed.csv", clips["file"]))
    corpus = replace(corpus, name="msp-podcast", clips=clips, scales=dict(_SCALES), label_sets=_TEST_SETS)
    return corpus.noting(f"msp-podcast: the test clips are those of {listing(chosen)}.") if chosen else corpus


def _votes(path: Path, files: pd.Series) -> dict[str, pd.Series]:
    """Each listener's primary emotion, which follows their id."""
    if not path.is_file():
        return {}
    try:
        table = pd.read_csv(path, usecols=["FileName", "EmoDetail"], dtype=str, encoding_errors="replace")
    except ValueError as error:
        raise InputError(f"{path}: this is not MSP-Podcast's table of votes: {error}") from error
    heard = table["EmoDetail"].str.replace(r"(?s)^[^;]*;\s*([A-Za-z]*).*", r"\1", regex=True)
    heard = heard.map({word: name for word in heard.dropna().unique() if (name := canonical(word)) in _NAMES[:-1]})
    counts = table.groupby([table["FileName"], heard]).size().unstack(fill_value=0)
    counts = counts.reindex(files, fill_value=0).reset_index(drop=True).astype(float)
    return {VOTES + str(label): counts[label] for label in counts}
