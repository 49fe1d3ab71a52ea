"""Reading npz files that may be damaged, or may lie about their size."""

import io
import math
import zipfile
from collections.abc import Collection
from typing import BinaryIO

import numpy as np

from serjax.files import PathLike


class DamagedArchive(ValueError):
    """The file is not a whole npz archive of plain arrays."""


def read_npz(source: PathLike | BinaryIO, names: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """The named arrays, or all, read-only. Each is checked against its checksum before its header is believed."""
    try:
        with zipfile.ZipFile(source) as archive:
            wanted = [member.removesuffix(".npy") for member in archive.namelist()] if names is None else names
            return {name: _array(name, archive.read(f"{name}.npy")) for name in wanted}
    except Exception as error:  # One flipped bit in a zip's directory can raise nearly any type.
        raise DamagedArchive(str(error) or type(error).__name__) from error


def _array(name: str, content: bytes) -> np.ndarray:
    stream, npy = io.BytesIO(content), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(stream)
    if dtype.hasobject:
        raise ValueError(f"{name!r} holds pickled objects, which are never loaded. Save it with .astype(str)")
    if math.prod(shape) * max(dtype.itemsize, 1) > len(content) - stream.tell():
        raise ValueError(f"{name!r} declares {math.prod(shape):,} values, but holds {len(content):,} bytes")
    return np.ndarray(shape, dtype, content, stream.tell(), order="F" if by_column else "C")
