"""The model file: one safetensors file, whose header holds everything but the arrays as JSON. No pickle."""

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from serjax.core.models.kernel import Space
from serjax.core.models.ridge import RidgeState
from serjax.core.normalization.scaling import Scaling
from serjax.errors import InputError
from serjax.files import PathLike, atomic_path
from serjax.learners.normalizers import CSHE
from serjax.learners.pipeline import Pipeline, PipelineState
from serjax.learners.ridge import KernelRidge
from serjax.models.encoding import decode, encode
from serjax.models.head import Head
from serjax.models.model import Recognizer
from serjax.models.rater import kind_of_model

FORMAT = 2


def _checksum(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    crc = zlib.crc32(description.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(
            array.ravel().view(np.uint8).data, zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), crc)
        )
    return f"{crc:08x}"


def save_model(model: Recognizer, path: PathLike) -> None:
    """Writes the model whole or not at all. Exact kernel ridge and pooled CSHE hold their training clips' features."""
    arrays: dict[str, np.ndarray] = {}
    facts = {name: getattr(model, name) for name in ("classes", "features", "checksums", "columns", "about")}
    heads = {mode: encode(head, mode, arrays) for mode, head in model.heads.items()}
    description = json.dumps(facts | {"heads": heads, "provenance": encode(model.provenance, "provenance", arrays)})
    header = {"serjax_format": str(FORMAT), "model": description, "crc32": _checksum(description, arrays)}
    with atomic_path(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, header))


def load_model(path: PathLike, classes: Sequence[Any] = ()) -> Recognizer:
    """Reads a model that `save_model` or `serjax train` wrote.

    Args:
        path: The file.
        classes: Your own learners, normalisers and fusion rules that it holds. A file never imports anything.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such model file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if "serjax_format" not in header:
                raise InputError(f"{path}: this is not a serjax model")
            if header["serjax_format"] not in ("1", str(FORMAT)):
                raise InputError(
                    f"{path}: its format is {header['serjax_format']}, newer than the {FORMAT} that this serjax reads. "
                    "Upgrade serjax"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["crc32"] != _checksum(header["model"], arrays):
            raise InputError(f"{path}: the model is damaged (its checksum is wrong)")
        stored, given = json.loads(header["model"]), {part.__name__: part for part in classes}
        if header["serjax_format"] == "1":
            heads = _heads_of_format_1(arrays)
        else:
            heads = {mode: _decoded(head, arrays, given, path) for mode, head in stored["heads"].items()}
        provenance = decode(stored.get("provenance"), arrays, {})
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: the file is damaged or is not a serjax model ({error})") from error
    labels, checksums, columns = (tuple(stored[name]) for name in ("classes", "checksums", "columns"))
    about = stored["about"]
    return kind_of_model(about)(labels, stored["features"], checksums, columns, heads, about, (), provenance)


def _decoded(head: Any, arrays: Mapping[str, np.ndarray], given: Mapping[str, Any], path: PathLike) -> Head:
    try:
        return decode(head, arrays, given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _heads_of_format_1(arrays: Mapping[str, Any]) -> dict[str, Head]:
    """It held kernel ridge alone, as seven arrays for each mode."""
    names, heads = ("centre", "factor", "weights", "support", "coefficients", "gamma", "present"), {}
    for mode, steps in (("per-clip", ()), ("per-speaker", (CSHE("normal"),))):
        centre, factor, weights, *rest = (arrays[f"{mode}/{name}"] for name in names)
        ridge = RidgeState(Space(Scaling(centre, factor), weights), *rest)
        heads[mode] = Head(Pipeline(steps, KernelRidge()), PipelineState((None,) * len(steps), ridge))
    return heads
