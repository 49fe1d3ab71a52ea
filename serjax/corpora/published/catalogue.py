"""Recognising a published corpus by its folder, or by one of its tables."""

import re
from pathlib import Path

from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import Corpus
from serjax.corpora.folders import Folder
from serjax.corpora.published.crema_d import crema_d
from serjax.corpora.published.fau_aibo import fau_aibo
from serjax.corpora.published.iemocap import EVALUATION, iemocap
from serjax.corpora.published.meld import SPLIT_TABLE, meld
from serjax.corpora.published.msp_podcast import CONSENSUS, msp_podcast
from serjax.corpora.published.naming import published_namings
from serjax.corpora.sheets import Sheet


def is_published(name: str) -> bool:
    return name in ("fau-aibo", "msp-podcast", "meld", *published_namings())


def published_folder(folder: Folder, labels: str | None) -> Corpus | None:
    readers = (read(folder, labels) for read in (fau_aibo, iemocap, crema_d))
    namings = (naming.recognise(folder) for naming in published_namings().values())
    return next(filter(None, readers), None) or next(filter(None, namings), None)


def published_dialogue(path: Path, labels: str | None) -> Corpus | None:
    """One of IEMOCAP's files of labels, with the audio of its session."""
    if not re.fullmatch(EVALUATION, (path := path.absolute()).as_posix()):
        return None
    session = Folder.scan(path.parent.parent.parent)
    return iemocap(Folder(session.root, session.media, [path.relative_to(session.root).as_posix()]), labels)


def published_tables(folder: Folder) -> list[str]:
    """Those nearest the top, where a download holds them twice."""
    found = sorted(folder.matching(CONSENSUS) or folder.matching(SPLIT_TABLE), key=lambda file: -file.count("/"))
    return sorted({file.rpartition("/")[2]: file for file in found}.values())


def published_sheet(sheet: Sheet, wanted: Wanted, labels: str | None) -> Corpus | None:
    return msp_podcast(sheet, wanted, labels) or meld(sheet, wanted, labels)
