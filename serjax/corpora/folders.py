"""The files below a folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from serjax.corpora.annotation import SPLITS
from serjax.corpora.corpus import Corpus
from serjax.errors import InputError
from serjax.files import PathLike

# In order of preference, where a corpus holds the same clip in several forms.
MEDIA_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".aifc", ".au", ".sph", ".ogg", ".oga", ".opus", ".mp3"),
    *(".m4a", ".aac", ".wma", ".mp4", ".avi", ".mov", ".mkv", ".webm", ".flv", ".mpg", ".mpeg"),
)
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".arff", ".parquet", ".npz", ".gz"),
    *(".json", ".jsonl", ".scp", ".textgrid", ".eaf"),
)


@dataclass(frozen=True)
class Folder:
    """A folder, with every file below it as a sorted relative path."""

    root: Path
    media: list[str]
    others: list[str]

    @staticmethod
    def here() -> "Folder":
        """The working folder, unscanned, for files that are named one by one."""
        return Folder(Path(), [], [])

    @staticmethod
    def scan(root: PathLike) -> "Folder":
        files, seen = [], set()
        for parent, folders, names in os.walk(root, followlinks=True, onerror=_refuse_unreadable):
            real = os.path.realpath(parent)
            folders[:] = [] if real in seen else sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
            if real not in seen:
                prefix = "".join(f"{part}/" for part in Path(parent).relative_to(root).parts)
                files += [prefix + name for name in names if not name.startswith(".")]
            seen.add(real)
        files.sort()
        media = [file.lower().endswith(MEDIA_SUFFIXES) for file in files]
        return Folder(Path(root), [f for f, m in zip(files, media) if m], [f for f, m in zip(files, media) if not m])

    def find(self, name: str) -> Path | None:
        return next((self.root / file for file in self.others if file.rpartition("/")[2] == name), None)

    def matching(self, pattern: str) -> list[str]:
        """The files other than recordings whose whole path fits this regular expression, in any case."""
        return list(filter(re.compile(pattern, re.IGNORECASE).fullmatch, self.others))

    def corpus(self, name: str, files: list[str], **columns: object) -> Corpus:
        root = os.path.abspath(self.root)
        paths = [os.path.join(root, file) for file in files]
        return Corpus(name, pd.DataFrame({"file": files, "path": paths, **columns}))


def _refuse_unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def stem_of(file: str) -> str:
    return file.rpartition("/")[2].rpartition(".")[0]


def preference(file: str) -> int:
    """Lowest for the form of a recording that is best to read."""
    return MEDIA_SUFFIXES.index(os.path.splitext(file)[1].lower())


def split_named_in(path: str) -> str:
    """The split that the last such part of a path names, as `dev_splits` and `train-00001.parquet` do, or nothing."""
    for part in reversed(path.casefold().split("/")):
        if splits := {SPLITS[word] for word in re.split("[^a-z]+", part) if word in SPLITS}:
            return splits.pop() if len(splits) == 1 else ""
    return ""
