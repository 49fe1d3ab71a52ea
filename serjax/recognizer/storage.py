"""The model file: one safetensors file, whose header holds everything but the arrays as JSON. No pickle."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from serjax.core.kernel import Space
from serjax.core.ridge import RidgeState
from serjax.core.scaling import Scaling
from serjax.errors import InputError
from serjax.files import PathLike, atomic_path
from serjax.recognizer.model import Recognizer
from serjax.recognizer.recipe import MODES

FORMAT = 1

_ARRAYS = ("centre", "factor", "weights", "support", "coefficients", "gamma", "present")


def _checksum(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    crc = zlib.crc32(description.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(
            array.ravel().view(np.uint8).data, zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), crc)
        )
    return f"{crc:08x}"


def save_model(model: Recognizer, path: PathLike) -> None:
    """Writes the model whole or not at all. It contains the features of its training clips."""
    arrays: dict[str, np.ndarray] = {}
    for mode, (((centre, factor), weights), *rest) in model.heads.items():
        arrays |= {
            f"{mode}/{name}": np.array(a, order="C") for name, a in zip(_ARRAYS, (centre, factor, weights, *rest))
        }
    description = json.dumps(
        {name: getattr(model, name) for name in ("classes", "features", "checksums", "columns", "about")}
    )
    header = {"serjax_format": str(FORMAT), "model": description, "crc32": _checksum(description, arrays)}
    with atomic_path(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, header))


def load_model(path: PathLike) -> Recognizer:
    """Reads a model that `save_model` or `serjax train` wrote."""
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such model file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if "serjax_format" not in header:
                raise InputError(f"{path}: this is not a serjax model")
            if header["serjax_format"] != str(FORMAT):
                raise InputError(
                    f"{path}: its format is {header['serjax_format']}, newer than the {FORMAT} that this serjax reads. "
                    "Upgrade serjax"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["crc32"] != _checksum(header["model"], arrays):
            raise InputError(f"{path}: the model is damaged (its checksum is wrong)")
        stored, heads = json.loads(header["model"]), {}
        for mode in (mode for mode in MODES if mode == "per-clip" or f"{mode}/gamma" in arrays):
            centre, factor, weights, *rest = (arrays[f"{mode}/{name}"] for name in _ARRAYS)
            heads[mode] = RidgeState(Space(Scaling(centre, factor), weights), *rest)
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: the file is damaged or is not a serjax model ({error})") from error
    classes, checksums, columns = (tuple(stored[name]) for name in ("classes", "checksums", "columns"))
    return Recognizer(classes, stored["features"], checksums, columns, heads, stored["about"])
