"""Feature sets by name."""

import functools
from pathlib import Path

from serjax.errors import InputError
from serjax.features.extractor import Extractor
from serjax.features.smile import SET_NAMES, Smile


def find_extractors(features: str) -> list[Extractor]:
    """The extractors for a name, a path, or several of them joined by `+`."""
    names = [features] if Path(features).exists() else features.split("+")
    if len(set(names)) < len(names):
        raise InputError(f"--features {features}: a set is named twice")
    return [_find(name) for name in names]


def _find(name: str) -> Extractor:
    path = Path(name).expanduser()
    if name.lower() in SET_NAMES:
        return _built_in(name.lower())
    if path.suffix == ".conf" and path.is_file():
        return Smile(str(path.absolute()), path.absolute())
    raise InputError(
        f"--features {name}: not one of {', '.join(SET_NAMES)} or whisper-<size>, and not an existing openSMILE "
        ".conf file, Whisper folder or feature table"
    )


_built_in = functools.cache(Smile.named)
