"""Features on disk, keyed by the audio's content and the extractor's settings.

Each batch of rows is a file of its own, written under a fresh name and never changed. So no lock is needed, also on
a network file system, and a killed run or a full disk can lose only the batch being written. Zip's checksums catch
damage, and a damaged batch is simply extracted again.
"""

import hashlib
import json
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from serjax.archives import DamagedArchive, read_npz
from serjax.errors import InputError
from serjax.files import atomic_path, cache_folder
from serjax.progress import log
from serjax.runtime import usable_cores

KEY_BYTES = 16
# What serjax, and JAX on its behalf, write in each part of the cache.
_OWN_FILES = {
    "features": re.compile(r"[0-9a-f]{32}/([0-9a-f]{32}\.npz|names\.json|\.[0-9a-f]{32}\.partial)"),
    "audio": re.compile(r"[0-9a-f]{32}/([0-9a-f]{32}|\.[0-9a-f]{32}\.partial)"),
    "programs": re.compile(r"[^/]+-[0-9a-f]{64}-(cache|atime)"),
}


def digest(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


def file_digest(path: str) -> bytes:
    """The whole content is hashed every time: an edit may leave the size and the date as they were."""
    content = hashlib.sha256()
    with open(path, "rb", buffering=0) as stream:
        while block := stream.read(2**18):
            content.update(block)
    return content.digest()[:KEY_BYTES]


class FeatureCache:
    """The rows of one extractor, each with a record of its audio."""

    def __init__(self, fingerprint: str) -> None:
        self.folder = cache_folder() / "features" / digest(fingerprint.encode()).hex()
        self._writable = True

    def names(self, find: Callable[[], list[str]]) -> tuple[str, ...]:
        """The features' names, from `find` the first time."""
        path = self.folder / "names.json"
        with suppress(OSError, ValueError, TypeError):
            names, checksum = json.loads(path.read_bytes())
            if checksum == digest(json.dumps(names).encode()).hex():
                return tuple(names)
        names = find()
        with suppress(InputError), atomic_path(path) as partial:
            partial.write_text(json.dumps([names, digest(json.dumps(names).encode()).hex()]))
        return tuple(names)

    def fill(self, keys: Sequence[bytes], values: np.ndarray, recordings: np.ndarray) -> np.ndarray:
        """Copies what is cached into `values` and `recordings`, and returns a mask of the rows found."""
        wanted = defaultdict(list)
        for row, key in enumerate(keys):
            wanted[key].append(row)
        found = np.zeros(len(keys), bool)

        def read(path: Path) -> None:
            with suppress(DamagedArchive):
                stored = read_npz(path, ["keys"])["keys"].tolist()
                if pairs := [(row, at) for at, key in enumerate(stored) for row in wanted.get(key, ())]:
                    batch, (rows, positions) = read_npz(path, ["values", "recordings"]), np.array(pairs).T
                    values[rows], recordings[rows] = batch["values"][positions], batch["recordings"][positions]
                    found[rows] = True

        # Threads pay where copying outweighs the interpreter's work.
        with ThreadPoolExecutor(min(usable_cores(), 1 + values.shape[1] // 2000)) as pool:
            list(pool.map(read, self.folder.glob("*.npz")))
        return found

    def store(self, keys: Sequence[bytes], values: np.ndarray, recordings: np.ndarray) -> None:
        """Adds a batch. If the disk refuses it, the run goes on without a cache."""
        if not self._writable or not len(keys):
            return
        try:
            with atomic_path(self.folder / f"{uuid.uuid4().hex}.npz") as partial, partial.open("wb") as stream:
                np.savez(stream, keys=np.array(keys, f"V{KEY_BYTES}"), values=values, recordings=recordings)
        except InputError as error:
            self._writable = False
            log.warning("features are not being cached: %s", error)


def _own_files(part: str) -> list[Path]:
    folder = cache_folder() / part
    found = (path for pattern in ("*", "*/*") for path in folder.glob(pattern))
    return [
        path for path in found if _OWN_FILES[part].fullmatch(path.relative_to(folder).as_posix()) and path.is_file()
    ]


def cache_sizes() -> dict[str, int]:
    """The bytes held by cached features, by audio from parquet files and by compiled programs."""
    return {part: sum(path.stat().st_size for path in _own_files(part)) for part in _OWN_FILES}


def clear_cache() -> None:
    """Removes what serjax wrote in the cache's folder, and nothing else that it may hold."""
    in_folders = [*_own_files("features"), *_own_files("audio")]
    for path in (*in_folders, *_own_files("programs")):
        path.unlink(missing_ok=True)
    for folder in {path.parent for path in in_folders}:
        with suppress(OSError):
            folder.rmdir()
