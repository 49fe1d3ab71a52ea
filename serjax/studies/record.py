"""The record of a run: what is needed to trust it, repeat it and resume it."""

import dataclasses
import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np

from serjax.core.models.mlp import Training
from serjax.engine.checkpoint import Checkpoint
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.training_data import describe_data
from serjax.studies.measures.catalogue import MEASURES

FORMAT = 1
PARTS = ".parts"
CUSTOM = "python object"
MOST_SEEDS = 1000

_PACKAGES = ("serjax", "jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn", "opensmile", "soundfile", "soxr")
# The shape of a stored record: a list stands for any number of its one item.
_CORPUS = {"name": str, "origin": dict, "features": str, "class_counts": dict, "skipped": [str], "fingerprint": str}
_RECORD = {
    **dict.fromkeys(("study", "fingerprint", "protocol"), str),
    **dict.fromkeys(("notes", "keys", "classes", "files"), [str]),  # noqa: RUF024
    **dict.fromkeys(("settings", "versions"), dict),
    "corpora": [_CORPUS | dict.fromkeys(("clips", "speakers", "feature_count"), int)],
    "synthetic": bool,
    "seeds": [int],
    "claims": [[[str]]],
    "means": [list],
    "prediction_rows": int,
}


def check_record(run: Any, source: str, facts_of: Callable[[str], Mapping[str, Any]]) -> None:
    """Refuses the contents of a `run.json` that is newer, or lacks anything. `facts_of` gives a study's own part."""
    if isinstance(run, dict) and isinstance(run.get("format"), int) and run["format"] != FORMAT:
        raise InputError(f"{source}: its format is {run['format']}, and this serjax reads {FORMAT}. Upgrade serjax")
    flaw = _flaw(run, {"format": int, **_RECORD}, "the record") or _flaw(run, dict(facts_of(run["study"])), "")
    flaw = flaw or "'measure'" * (run.get("measure", "ua") not in list(MEASURES))
    if flaw:
        raise InputError(f"{source}: damaged, or not the record of a run: {flaw} is missing or of the wrong kind")


def _flaw(value: Any, shape: Any, name: str) -> str:
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if not isinstance(value, kind):
        return name
    if isinstance(shape, dict):
        return next(filter(None, (_flaw(value.get(key), part, repr(key)) for key, part in shape.items())), "")
    return next(filter(None, (_flaw(item, shape[0], name) for item in value)), "") if isinstance(shape, list) else ""


def seed_list(seeds: int | Sequence[int]) -> list[int]:
    """`n` stands for the seeds 0 to n - 1."""
    listed = range(seeds) if isinstance(seeds, int | np.integer) else seeds
    found = [int(seed) for seed in listed[: MOST_SEEDS + 1]]
    if not 0 < len(set(found)) == len(found) <= MOST_SEEDS or not 0 <= min(found) <= max(found) < 2**32:
        raise InputError(f"seeds must be a count from 1 to {MOST_SEEDS:,}, or as many distinct whole numbers from 0")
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
    seeds, corpora = seed_list(settings["seeds"]), [describe_data(dataset) for dataset in datasets]
    return {
        "format": FORMAT,
        "study": study,
        "synthetic": any(dataset.corpus.synthetic for dataset in datasets),
        **({"shared_speakers": True} if any(dataset.corpus.shares_speakers for dataset in datasets) else {}),
        "settings": json.loads(json.dumps(settings, default=_as_json)),
        "seeds": seeds,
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
