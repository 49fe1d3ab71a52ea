"""MELD, from the table of one of its splits."""

import os
import re
from dataclasses import replace

import numpy as np

from serjax.corpora.columns import Wanted, built_column, could_be
from serjax.corpora.corpus import Corpus
from serjax.corpora.folders import Folder, split_named_in
from serjax.corpora.labels import in_one_vocabulary
from serjax.corpora.sheets import Sheet
from serjax.corpora.tables import corpus_of
from serjax.errors import InputError

SPLIT_TABLE = r"(.*/)?(train|dev|test)_sent_emo\.csv"

_NAME = "dia{Dialogue_ID}_utt{Utterance_ID}"
# Its times are those of the episode, and the clips are cut already.
_ROLES = {"speaker": "Speaker", "label": "Emotion", "start": "none", "end": "none"}
# The first is damaged in the download, and the second is not in it.
_LOST = {"train": "dia125_utt3", "dev": "dia110_utt7"}


def meld(sheet: Sheet, wanted: Wanted, labels: str | None) -> Corpus | None:
    has_files = "file" in wanted.roles or any(could_be("file", name) for name in sheet.header)
    if sheet.columns or has_files or not all(map(sheet.has, ("Dialogue_ID", "Utterance_ID", "Speaker", "Emotion"))):
        return None
    path = sheet.source.absolute()
    split, names = split_named_in(path.name), built_column(_NAME, sheet.header, sheet.cells, str(path))
    root = path.parent.parent if path.parent.name == split else path.parent
    # Every split numbers its dialogues from 0, so only the folder tells whose a clip is.
    clips = [file for file in Folder.scan(root).media if re.search(r"(^|/)dia\d+_utt\d+\.\w+$", file)]
    folders = {os.path.dirname(file) for file in clips}
    own = sorted(folder for folder in folders if split_named_in(folder) == split) or sorted(
        folder for folder in folders if not split_named_in(folder)
    )
    if len(own) != 1:
        raise InputError(
            f"{sheet.source}: MELD's {split} clips should lie in one folder beside it, but {len(own)} were found. "
            f"Say where they are with --column 'file=FOLDER/{_NAME}'"
        )
    sheet = sheet.with_columns(file=[os.path.join(own[0], name) for name in names])
    sheet = sheet.with_columns(split=[split] * len(names)) if split else sheet
    corpus = replace(corpus_of(sheet, wanted.with_defaults(_ROLES), folder=root), name="meld")
    if (is_lost := corpus.clips["file"].map(os.path.basename) == _LOST.get(split)).any():
        note = f"meld: {_LOST[split]} of {split} is damaged or absent as published, and is left out."
        corpus = corpus.take(np.flatnonzero(~is_lost)).noting(note)
    return in_one_vocabulary(corpus)
