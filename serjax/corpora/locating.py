"""Finding the recordings that a table lists."""

import functools
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from serjax.corpora.cells import folded
from serjax.corpora.folders import MEDIA_SUFFIXES, preference

_FOLDERS_UP = 4


class Locator:
    """Paths relative to a folder. One that does not exist may differ from a file in case, Unicode form or suffix.

    A name without folders is also looked for two levels down. Nothing is taken where several recordings fit.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._entries = functools.cache(self._list)

    def leading_to(self, files: Sequence[str]) -> "Locator | None":
        """This one if it finds any of them. Else that of a folder above, from which a recipe's paths often start."""
        some = files[:: max(1, len(files) // 20)]
        if any(os.path.isfile(self.path(file)) for file in some):
            return self
        nested = [file.replace("\\", "/") for file in some if "/" in file or "\\" in file]
        above = (
            folder
            for folder in Path(self.folder).parents[:_FOLDERS_UP]
            if any(os.path.isfile(folder / f) for f in nested)
        )
        return next((Locator(str(folder)) for folder in above), None)

    def path(self, file: str) -> str:
        """Where the recording is, or else where it should be."""
        literal = os.path.normpath(os.path.join(self.folder, os.path.expanduser(file.replace("\\", "/"))))
        if os.path.isfile(literal):
            return literal
        found = self._spelled_otherwise(literal) or self._below.get(folded(file), [])
        found = [path for path in found if path.lower().endswith(MEDIA_SUFFIXES)]
        if len({os.path.splitext(path)[0] for path in found}) != 1:
            return literal
        return min(found, key=preference)

    def _spelled_otherwise(self, path: str) -> list[str]:
        parent, name = os.path.split(path)
        parents = [parent] if self._entries(parent) or not name else self._spelled_otherwise(parent)
        return [found for folder in parents for found in self._entries(folder).get(folded(name), ())]

    @staticmethod
    def _list(folder: str) -> dict[str, list[str]]:
        """A folder's entries by their folded names and, for recordings, by their stems too."""
        entries = defaultdict(list)
        with suppress(OSError, ValueError):
            for name in os.listdir(folder):
                stem = os.path.splitext(name)[0] if name.lower().endswith(MEDIA_SUFFIXES) else name
                for key in {folded(name), folded(stem)}:
                    entries[key].append(os.path.join(folder, name))
        return entries

    @functools.cached_property
    def _below(self) -> dict[str, list[str]]:
        found, folders = defaultdict[str, list[str]](list), [self.folder]
        for _ in range(2):
            folders = [inner for folder in folders for inner in _folders_in(folder)]
            for name, paths in (entry for folder in folders for entry in self._entries(folder).items()):
                found[name] += paths
        return found


def _folders_in(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_dir() and not entry.name.startswith((".", "__"))]
    return []
