"""JSON and JSON Lines as a header and rows, as EmoBox, SpeechBrain, NeMo, Hugging Face and pandas write them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from serjax.corpora.columns import could_be
from serjax.errors import InputError

_OPENING = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_SPACE = re.compile(r"\s*")
# SpeechBrain's recipes replace it by the folder of the data.
_PLACEHOLDER = re.compile(r"^(\{data_\w+\}|\$data_\w+)/")


def is_json(top: Iterable[str]) -> bool:
    return bool(_OPENING.match("".join(line[:200] for line in top)))


def read_json(path: Path, text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The names of all fields, and the numbered records."""
    try:
        documents = list(_documents(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except (KeyError, RecursionError) as error:
        raise InputError(f"{path}: a key is given twice, or the JSON is nested too deeply: {error}") from error
    records = _records(documents[0]) if len(documents) == 1 else documents
    if (odd := next((at for at, record in enumerate(records, 1) if not isinstance(record, dict)), None)) is not None:
        raise InputError(f"{path}, record {odd}: expected an object with a clip's fields")
    records = [_flat(record) for record in records]
    header = list(dict.fromkeys(name for record in records for name in record))
    # NeMo leaves out an offset of 0.
    absent = ["0" * (name == "offset" and "duration" in header) for name in header]
    rows = ([record.get(name) or empty for name, empty in zip(header, absent)] for record in records)
    return header, enumerate(rows, 1)


def _documents(text: str) -> Iterator[Any]:
    """Numbers stay as they are spelled, as in any other table."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_without_twins)
    at = 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        document, at = decoder.raw_decode(text, at)
        yield document


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs) and any(found[name] != value for name, value in pairs):
        raise KeyError(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return found


def _records(document: Any) -> list[Any]:
    """From a list, a list under one key, columns by name, records by id, or one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row)) for row in zip(*values)]
    if not all(isinstance(value, dict) for value in values):
        return [document]
    if values and any(could_be("file", name) for name in list(document)[:200]):
        return [{name: column.get(row) for name, column in document.items()} for row in values[0]]
    return [{"id": key, **record} for key, record in document.items()]


def _flat(record: dict[str, Any]) -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, str):
            flat[name] = _PLACEHOLDER.sub("", value) if "data_" in value else value
        elif isinstance(value, dict):
            flat |= _flat({_inner_name(name, key): inner for key, inner in value.items()})
        elif isinstance(value, list) and len(value) == 1:
            flat |= _flat({name: value[0]})
        elif isinstance(value, list):
            flat |= _flat({f"{name}_{at}": item for at, item in enumerate(value)})
        else:
            flat[name] = "" if value is None else str(value)
    return flat


def _inner_name(outer: str, inner: str) -> str:
    """SpeechBrain gives a segment as a file with a start and a stop in samples."""
    if could_be("file", outer) and inner in ("file", "path", "start", "stop"):
        return outer if inner in ("file", "path") else f"{inner}_samples"
    return f"{outer}_{inner}"
