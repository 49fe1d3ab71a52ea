"""A fitted pipeline as JSON and named arrays. Reading it builds only known classes, and runs nothing from the file."""

import collections
import dataclasses
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from flax import struct

from serjax.core.models.kernel import Space
from serjax.core.models.mlp import Training
from serjax.core.models.naive_bayes import NaiveBayesState
from serjax.core.models.quadratic import Quadratic
from serjax.core.models.ratings import Spread
from serjax.core.models.ridge import CompactState, RidgeState
from serjax.core.models.ridge_folds import RidgeLayout
from serjax.core.models.ridge_regression import RegressionState
from serjax.core.models.svm import SVMState
from serjax.core.normalization.equalisation import CSHEReference
from serjax.core.normalization.scaling import Scaling
from serjax.core.resampling.subsets import Grouping
from serjax.core.scoring.fusion import FUSIONS
from serjax.errors import InputError
from serjax.learners.bayes import NaiveBayes
from serjax.learners.forest import RandomForest
from serjax.learners.levels import LevelRegressor, LevelState
from serjax.learners.linear import LinearSVM
from serjax.learners.networks import MLP, Ensemble, SmoteMLP, Stacked, StackedState
from serjax.learners.normalizers import CSHE, CorpusZScore, SpeakerZScore, ZScore
from serjax.learners.pipeline import Pipeline, PipelineState, Standardized
from serjax.learners.ransac import Ransac
from serjax.learners.ridge import KernelRidge, RidgeRegressor
from serjax.learners.trees import Level
from serjax.models.head import Head

# These names, and the names of their fields, are part of the file format.
_PARTS: list[Any] = [
    *(Head, Pipeline, PipelineState, Standardized, Ransac, ZScore, SpeakerZScore, CorpusZScore, Scaling),
    *(CSHE, CSHEReference, KernelRidge, RidgeLayout, RidgeState, Space, LinearSVM, SVMState),
    *(CompactState, Quadratic, RidgeRegressor, RegressionState, LevelRegressor, LevelState, Spread),
    *(NaiveBayes, NaiveBayesState, RandomForest, Level),
    *(MLP, SmoteMLP, Ensemble, Stacked, StackedState, Training, Grouping, *FUSIONS.values()),
]
_BUILT_IN = {part.__name__: part for part in _PARTS}
_OWN = "own "


def encode(part: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """The part as JSON. Its arrays go into `arrays`, each under its path."""

    def each(children: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        return {name: encode(child, f"{path}/{name}", arrays) for name, child in children}

    if isinstance(part, np.ndarray | np.generic | jax.Array):
        arrays[path] = np.array(part, order="C")
        return {"array": path}
    if part is None or isinstance(part, bool | int | float | str):
        return part
    if isinstance(part, tuple) and hasattr(part, "_fields"):
        return {"record": _name(type(part)), "fields": each(zip(part._fields, part))}
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        fields = ((field.name, getattr(part, field.name)) for field in dataclasses.fields(part))
        return {"class": _name(type(part)), "fields": each(fields)}
    if isinstance(part, tuple | list):
        return {"tuple" if isinstance(part, tuple) else "list": list(each(enumerate(part)).values())}
    if isinstance(part, Mapping) and all(isinstance(name, str) for name in part):
        return {"dict": each(part.items())}
    if callable(part) and getattr(part, "__name__", "").isidentifier():
        return {"function": _name(part)}
    raise InputError(f"the model cannot be saved without pickle: {path} holds a {type(part).__name__}")


def _name(part: Any) -> str:
    name: str = part.__name__
    return name if _BUILT_IN.get(name) is part else _OWN + name


def decode(node: Any, arrays: Mapping[str, np.ndarray], given: Mapping[str, Any]) -> Any:
    """The inverse of `encode`. `given` holds the user's own classes and functions by name."""

    def each(children: Mapping[str, Any]) -> dict[str, Any]:
        return {name: decode(child, arrays, given) for name, child in children.items()}

    match node:
        case {"array": path}:
            return arrays[path]
        case {"record": name, "fields": fields}:
            kind = _find(name, given) or collections.namedtuple("State", fields)
            return kind(**each(fields))
        case {"class": name} | {"function": name}:
            if not (found := _find(name, given)):
                own = name.removeprefix(_OWN)
                raise InputError(f"it holds your own {own}. Load it in Python, with load_model(path, classes=[{own}])")
            return found(**each(node["fields"])) if "class" in node else found
        case {"tuple": items} | {"list": items}:
            return (tuple if "tuple" in node else list)(decode(item, arrays, given) for item in items)
        case {"dict": children}:
            return each(children)
    return node


def _find(name: str, given: Mapping[str, Any]) -> Any:
    """A built-in part, a given one, or a plain record of state that is defined beside a given one."""
    if not name.startswith(_OWN):
        return _BUILT_IN[name]
    name = name.removeprefix(_OWN)
    beside = (getattr(sys.modules.get(part.__module__), name, None) for part in given.values())
    records = (kind for kind in beside if isinstance(kind, type) and issubclass(kind, tuple | struct.PyTreeNode))
    return given.get(name) or next(records, None)
