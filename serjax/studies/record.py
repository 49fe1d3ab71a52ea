"""The record of a run: what is needed to trust it, repeat it and resume it."""

import dataclasses
import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np

from serjax.core.mlp import Training
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.checkpoint import Checkpoint
from serjax.learners.training_data import describe_data

FORMAT = 1
PARTS = ".parts"
CUSTOM = "python object"

_PACKAGES = ("serjax", "jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn", "opensmile", "soundfile", "soxr")


def seed_list(seeds: int | Sequence[int]) -> list[int]:
    """`n` stands for the seeds 0 to n - 1."""
    found = list(range(seeds)) if isinstance(seeds, int | np.integer) else [int(seed) for seed in seeds]
    if not found or len(set(found)) < len(found) or not 0 <= min(found) <= max(found) < 2**32:
        raise InputError("seeds must be a positive count, or distinct whole numbers from 0")
    return found


def _as_json(value: Any) -> Any:
    if isinstance(value, Training):
        return dataclasses.asdict(value)
    if isinstance(value, range):
        return list(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return {CUSTOM: getattr(value, "__qualname__", None) or repr(value)}


def describe_run(study: str, datasets: Sequence[Dataset], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The part of `run.json` that is known before anything is fitted. `settings` are the study's arguments."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    corpora = [describe_data(dataset) for dataset in datasets]
    return {
        "format": FORMAT,
        "study": study,
        "synthetic": any(dataset.corpus.synthetic for dataset in datasets),
        "settings": json.loads(json.dumps(settings, default=_as_json)),
        "seeds": seed_list(settings["seeds"]),
        "corpora": corpora,
        "fingerprint": hashlib.sha256("".join(corpus["fingerprint"] for corpus in corpora).encode()).hexdigest()[:32],
        "versions": versions,
        "devices": [f"{device.platform}: {device.device_kind}" for device in jax.devices()],
    }


def uses_own_code(run: Mapping[str, Any]) -> bool:
    return f'{{"{CUSTOM}":' in json.dumps(run["settings"])


def checkpoint_for(run: Mapping[str, Any], folder: PathLike | None) -> Checkpoint | None:
    """Where a run keeps its finished parts. A run with the user's own code keeps none: that code may have changed."""
    identity = json.dumps([run[name] for name in ("study", "settings", "fingerprint", "versions")])
    if folder is None or uses_own_code(run):
        return None
    return Checkpoint(Path(folder) / PARTS, hashlib.sha256(identity.encode()).hexdigest()[:32])
