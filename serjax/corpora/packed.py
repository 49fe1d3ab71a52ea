"""Audio inside a parquet file, as Hugging Face stores it. It is streamed into the cache, and read from there."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from serjax.corpora.annotation import SPLITS
from serjax.corpora.columns import could_be
from serjax.files import atomic_path, cache_folder

_CLIPS_AT_ONCE, _BUFFER_BYTES = 8, 2**20


def audio_columns(schema: pa.Schema) -> list[str]:
    """Those with the bytes of a file, by themselves or beside its path."""

    def holds_audio(name: str, kind: pa.DataType) -> bool:
        is_pair = pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}
        is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
        return (is_pair and _feature(schema, name).get("_type") != "Image") or (is_bytes and name in ("audio", "wav"))

    found = [field.name for field in schema if holds_audio(field.name, field.type)]
    return [name for name in found if could_be("file", name)] or found


def class_names(schema: pa.Schema, column: str) -> dict[str, str]:
    """What the codes of a `ClassLabel` stand for. Its -1 is no label."""
    names = _feature(schema, column).get("names")
    return {"-1": "", **{str(code): str(name) for code, name in enumerate(names)}} if isinstance(names, list) else {}


def _feature(schema: pa.Schema, column: str) -> dict:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return found if isinstance(found := described.get(column), dict) else {}


def unpack(path: Path, column: str) -> tuple[list[str], list[str]]:
    """Each row's name, and where its audio now lies, or nothing if the row holds only a path."""
    # One folder for all shards and splits, as a speaker's id means one person within a folder.
    family = [word for word in re.split(r"[-_.]|\d{5}", path.stem.casefold()) if word not in ("", "of", *SPLITS)]
    folder = cache_folder() / "audio" / _digest(os.fsencode(path.resolve().parent / "-".join(family)))
    names, places = [], []
    for number, (name, content) in enumerate(_clips(path, column), 1):
        place = folder / _digest(os.fsencode(f"{path.name} {number}"), content or b"")
        if content is not None and not (place.is_file() and place.read_bytes() == content):
            with atomic_path(place) as partial:
                partial.write_bytes(content)
        names.append(name or f"{path.stem}/{number}")
        places.append("" if content is None else str(place))
    if all(places) and len(set(names)) < len(names):
        names = [f"{number}/{name}" for number, name in enumerate(names, 1)]
    return names, places


def _clips(path: Path, column: str) -> Iterator[tuple[str | None, bytes | None]]:
    with pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(_CLIPS_AT_ONCE, [group], [column], use_threads=False):
                for cell in batch[0].to_pylist():
                    yield (cell["path"], cell["bytes"]) if isinstance(cell, dict) else (None, cell)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]
