"""Where the cache lives, and writing files so that a crash leaves the old one whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from serjax.errors import InputError

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    """`SERJAX_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("SERJAX_CACHE") or platformdirs.user_cache_dir("serjax")).expanduser().absolute()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary name to write to, which replaces `path` only once the block has succeeded."""
    path = Path(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()
