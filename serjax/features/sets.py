"""Feature sets by name."""

import functools
from pathlib import Path

from serjax.core.signal.names import SET_NAMES
from serjax.errors import InputError
from serjax.features.acoustic import Acoustic
from serjax.features.checkpoints import SHORT_NAME, EncoderName, weight_files
from serjax.features.encoders import Encoder
from serjax.features.extractor import Extractor
from serjax.features.smile import PREFIX, SMILE_SETS, Smile

_PLAIN = tuple(dict.fromkeys((*SET_NAMES, *SMILE_SETS)))
_NAMES = (*_PLAIN, *(PREFIX + name for name in SMILE_SETS))


def find_extractors(features: str) -> list[Extractor]:
    """The extractors for a name, a path, or several of them joined by `+`."""
    names = [features] if Path(features).exists() else features.split("+")
    if len(set(names)) < len(names):
        raise InputError(f"--features {features}: a set is named twice")
    return [_find(name) for name in names]


def names_a_table(features: str) -> bool:
    """Any file but an openSMILE configuration. A set's name wins over a file that happens to share it."""
    return features.lower() not in _NAMES and not features.endswith(".conf") and Path(features).is_file()


def is_known_name(features: str) -> bool:
    """Whether it names only built-in sets and encoders that go without their owner."""
    return all(name in _NAMES or SHORT_NAME.fullmatch(EncoderName.of(name).source) for name in features.split("+"))


def identify_columns(columns: tuple[str, ...]) -> str | None:
    """The built-in set with exactly these feature names, if there is one."""
    return next((name for name in _PLAIN if _built_in(name).columns == columns), None)


def _find(name: str) -> Extractor:
    path = Path(name).expanduser()
    if name.lower() in _NAMES:
        return _built_in(name.lower())
    if path.suffix == ".conf" and path.is_file():
        return Smile(str(path.absolute()), path.absolute())
    encoder = EncoderName.of(name)
    if encoder.is_local:
        folder = Path(encoder.source).expanduser().absolute()
        edition = tuple(file.stat().st_ctime_ns for file in (*folder.glob("*config.json"), *weight_files(folder)))
        return _encoder(str(folder) + name.removeprefix(encoder.source), edition)
    if encoder.repository:
        return _encoder(name, ())
    raise InputError(
        f"--features {name}: not one of {', '.join(_PLAIN)} or opensmile:<one of those>, not an encoder such as "
        "whisper-base:speech or owner/model, and not an existing openSMILE .conf file, encoder folder or feature table"
    )


@functools.cache
def _built_in(name: str) -> Extractor:
    return Acoustic(name) if name in SET_NAMES else Smile.named(name)


@functools.lru_cache(maxsize=2)
def _encoder(name: str, edition: tuple[int, ...]) -> Encoder:
    """Kept, so that the weights load once. A new `edition` of a folder's files loads afresh."""
    return Encoder(name)
