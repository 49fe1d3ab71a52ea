"""Compiled programs on disk, found again without tracing them. JAX's own cache is asked only after tracing."""

import functools
import hashlib
import io
import os
import pickle
import types
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src.config import enable_compilation_cache
from jax.experimental import serialize_executable

from serjax.errors import InputError
from serjax.files import atomic_path
from serjax.hosts import host_share

# Code from anywhere else may have changed since, without its name changing.
_KNOWN_CODE = ("serjax", "jax", "jaxlib", "numpy", "builtins", "functools", "copyreg")
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "chex", "numpy")


def compiled(jitted: Any, arguments: Sequence[Any], devices: Sequence[Any], **static: Any) -> jax.stages.Compiled:
    """A jitted function for arguments like these. It is kept where JAX keeps its programs, if it keeps any."""
    identity = jitted.__module__, jitted.__name__, static
    return kept(identity, arguments, devices, lambda: jitted.lower(*arguments, **static).compile())


def kept(
    identity: Any, arguments: Any, devices: Sequence[Any], build: Callable[[], jax.stages.Compiled]
) -> jax.stages.Compiled:
    """What `build` gives, which must follow from `identity` and the shapes of the arguments."""
    if (path := _path(identity, arguments, devices)) is None:
        return build()
    with suppress(OSError, ValueError, jax.errors.JaxRuntimeError):
        return _loaded(path, tuple(devices))
    # One that JAX's own cache has loaded would be stored without its machine code.
    with enable_compilation_cache(False):
        program = build()
    # One that calls back into Python cannot be stored.
    with suppress(InputError, ValueError, TypeError, AttributeError, NotImplementedError, pickle.PicklingError):
        content = pickle.dumps(serialize_executable.serialize(program))
        with atomic_path(path) as partial:
            partial.write_bytes(hashlib.sha256(content).digest() + content)
    return program


# A program takes up to a thousand of the 65,530 memory mappings that Linux allows.
@functools.lru_cache(maxsize=16)
def _loaded(path: Path, devices: tuple[Any, ...]) -> jax.stages.Compiled:
    content = path.read_bytes()
    if hashlib.sha256(content[32:]).digest() != content[:32]:
        raise ValueError(f"{path} is damaged")
    if b"lapack_" in content:  # Lowering any factorisation is what loads LAPACK.
        jax.jit(jax.lax.linalg.cholesky).lower(np.ones((1, 1), np.float32))
    code, inputs, outputs = pickle.loads(content[32:])
    return serialize_executable.deserialize_and_load(code, inputs, outputs, devices[0].client, devices)


class _Describer(pickle.Pickler):
    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, type | types.FunctionType) and part.__module__.partition(".")[0] not in _KNOWN_CODE:
            raise pickle.PicklingError(f"{part} is not serjax's")
        return NotImplemented


def _path(identity: Any, arguments: Any, devices: Sequence[Any]) -> Path | None:
    settings = dict(jax.config.values)
    folder = settings["jax_compilation_cache_dir"]
    if not folder or "://" in folder or not settings["jax_enable_compilation_cache"] or host_share()[1] > 1:
        return None
    leaves, structure = jax.tree.flatten(arguments)
    shapes = [str(jax.ShapeDtypeStruct(np.shape(leaf), jax.numpy.result_type(leaf))) for leaf in leaves]
    describer = _Describer(described := io.BytesIO())
    describer.fast = True  # Equal values then give equal bytes, whether or not they are one object.
    try:
        describer.dump((identity, structure))
    except (pickle.PicklingError, AttributeError, TypeError, ValueError):
        return None
    hardware = [(device.id, device.device_kind, device.client.platform_version) for device in devices]
    surroundings = _code(), shapes, hardware, sorted(settings.items()), os.environ.get("XLA_FLAGS")
    return Path(
        folder, f"serjax-{hashlib.sha256(described.getvalue() + repr(surroundings).encode()).hexdigest()}-cache"
    )


@functools.cache
def _code() -> tuple[object, ...]:
    """This package's source, its libraries' releases, and the instructions that this processor has."""
    import importlib.metadata

    source = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
    instructions = np.show_config(mode="dicts").get("SIMD Extensions")
    return source.hexdigest(), *map(importlib.metadata.version, _LIBRARIES), instructions
