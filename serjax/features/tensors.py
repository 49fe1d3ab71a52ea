"""The named tensors of a checkpoint, read one at a time, without PyTorch and without running anything in the file."""

import collections
import pickle
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import safetensors

from serjax.errors import InputError
from serjax.features.checkpoints import QUANTISED, weight_files

# By safetensors' name, and by that of PyTorch's storage.
_FLOATS = {"F64": "Double", "F32": "Float", "F16": "Half", "BF16": "BFloat16"}
_DTYPES: dict[str, Any] = dict(zip(_FLOATS.values(), (np.float64, np.float32, np.float16, jnp.bfloat16)))
DAMAGE = (safetensors.SafetensorError, zipfile.BadZipFile, pickle.UnpicklingError, EOFError, OSError)


def tensors_of(folder: Path) -> dict[str, Callable[[], np.ndarray]]:
    """Files are opened afresh for each tensor, so that their mapped pages do not add up."""
    found: dict[str, Callable[[], np.ndarray]] = {}
    for path in weight_files(folder):
        if path.suffix == ".bin":
            found |= {name: partial(_from_archive, path, name, view) for name, view in _views(path).items()}
        else:
            with safetensors.safe_open(path, "numpy") as file:
                found |= {name: partial(_from_safetensors, path, name) for name in file.keys()}  # noqa: SIM118
    return found


def _from_safetensors(path: Path, name: str) -> np.ndarray:
    with safetensors.safe_open(path, "numpy") as file:
        if (stored := file.get_slice(name).get_dtype()) not in _FLOATS:
            raise InputError(f"{path}: {name} is stored as {stored}. {QUANTISED}")
        return file.get_tensor(name)


class _View(NamedTuple):
    """A tensor as `torch.save` describes it. The offset and the strides count values."""

    storage: tuple[str, str]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Describer(pickle.Unpickler):
    """It builds dictionaries and descriptions of tensors, and refuses all else."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *parts: _View(*parts[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        if module == "torch" and name.endswith("Storage"):
            return name.removesuffix("Storage")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which a file of weights does not need")

    def persistent_load(self, storage: Any) -> tuple[str, str]:
        return storage[1], storage[2]


def _member(archive: zipfile.ZipFile, name: str) -> str:
    return f"{archive.namelist()[0].partition('/')[0]}/{name}"


def _views(path: Path) -> dict[str, _View]:
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: damaged, or saved by PyTorch before 1.6. Save it again, as safetensors")
    with zipfile.ZipFile(path) as archive, archive.open(_member(archive, "data.pkl")) as stream:
        return {name: view for name, view in dict(_Describer(stream).load()).items() if isinstance(view, _View)}


def _from_archive(path: Path, name: str, view: _View) -> np.ndarray:
    kind, key = view.storage
    if kind not in _DTYPES:
        raise InputError(f"{path}: {name} is stored as {kind}. {QUANTISED}")
    with zipfile.ZipFile(path) as archive:
        content, size = archive.read(_member(archive, f"data/{key}")), np.dtype(_DTYPES[kind]).itemsize
    # Unlike as_strided, this refuses a view that reaches outside its storage.
    return np.ndarray(view.shape, _DTYPES[kind], content, size * view.offset, [size * step for step in view.strides])
