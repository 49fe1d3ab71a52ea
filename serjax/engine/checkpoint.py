"""The finished jobs of a study on disk, so that an interrupted study resumes."""

import io
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from serjax.archives import DamagedArchive, read_npz
from serjax.engine.jobs import Outcome
from serjax.files import atomic_path
from serjax.hosts import from_first_host, host_share


@dataclass(frozen=True)
class Checkpoint:
    """`fingerprint` stands for the data, the settings and the code. Parts saved under another are ignored."""

    folder: Path
    fingerprint: str

    def stage(self, name: str) -> "Checkpoint":
        """A checkpoint for one of a study's several calls to the runner."""
        return Checkpoint(self.folder, f"{self.fingerprint}-{name}")

    def _files(self) -> Iterator[bytes]:
        """The first host's, on every host: they may not share the folder, but must agree on what is left to do."""
        paths = [] if host_share()[0] else sorted(self.folder.glob(f"{self.fingerprint}.*.npz"))
        for at in range(int(from_first_host(str(len(paths)).encode()))):
            yield from_first_host(paths[at].read_bytes() if paths else b"")

    def load(self) -> dict[int, Outcome]:
        outcomes = {}
        for content in self._files():
            parts: dict[int, dict[str, dict[str, np.ndarray]]] = defaultdict(lambda: defaultdict(dict))
            with suppress(DamagedArchive):
                for entry, array in read_npz(io.BytesIO(content)).items():
                    job, kind, name = entry.split(":", 2)
                    parts[int(job)][kind][name] = array
            for number, part in parts.items():
                outcomes[number] = Outcome(part["scores"].get("", part["scores"]), part["info"])
        return outcomes

    def save(self, outcomes: Mapping[int, Outcome]) -> None:
        if host_share()[0]:
            return
        arrays: dict[str, Any] = {}
        for number, (scores, info, *_) in outcomes.items():
            for kind, named in (("scores", scores if isinstance(scores, dict) else {"": scores}), ("info", info)):
                arrays |= {f"{number}:{kind}:{name}": array for name, array in named.items()}
        with atomic_path(self.folder / f"{self.fingerprint}.{uuid.uuid4().hex}.npz") as path, path.open("wb") as stream:
            np.savez(stream, **arrays)
