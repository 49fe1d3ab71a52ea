"""Conditions by name, such as `noise:10` or `speed:0.9+reverb`. Reading one needs no JAX."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from serjax.errors import InputError, listed

CLEAN = "clean"
# Three copies: slower in noise, faster in a room, and down a line.
DEFAULT_MIX = ("speed:0.87+noise:5..25", "speed:1.15+reverb:0.2..0.8", "pink:10..40+telephone")

_NUMBER = r"[+-]?\d*\.?\d+"
_STEP = re.compile(rf"([a-z]+)(?::({_NUMBER})(?:\.\.({_NUMBER}))?(?::(.+))?)?")


class _Kind(NamedTuple):
    least: float
    most: float
    unit: str
    default: float | None = None


_KINDS = {
    **dict.fromkeys(("noise", "white", "pink", "babble"), _Kind(-20, 80, "a signal-to-noise ratio in dB")),
    "telephone": _Kind(0, 0, "", 0),
    "reverb": _Kind(0.05, 2, "a reverberation time in seconds", 0.5),
    "speed": _Kind(0.5, 2, "a factor"),
    "gain": _Kind(-80, 60, "a change in dB"),
}


_JOINT = re.compile(rf"\+(?=(?:{'|'.join(_KINDS)})\b)")


class Step(NamedTuple):
    """One degradation. Each clip draws its own amount from `low` to `high`. `folder` holds recordings of noise."""

    kind: str
    low: float
    high: float
    folder: str = ""


def parse_condition(condition: str) -> tuple[Step, ...]:
    """The steps that `+` joins, in order.

    >>> parse_condition("gain:+6+noise:5..20")[1]
    Step(kind='noise', low=5.0, high=20.0, folder='')
    """
    steps = tuple(map(_step, _JOINT.split(condition)))
    if sum(step.kind == "speed" for step in steps) > 1:
        raise InputError(f"the condition {condition!r} changes the speed twice")
    return steps


def _step(text: str) -> Step:
    match = _STEP.fullmatch(text.strip())
    if not match or match[1] not in _KINDS:
        raise InputError(
            f"there is no condition {text!r}. Choose from noise:SNR, pink:SNR, babble:SNR, noise:SNR:FOLDER, "
            "telephone, reverb:SECONDS, speed:FACTOR and gain:DB"
        )
    name, kind, folder = match[1].replace("white", "noise"), _KINDS[match[1]], match[4] or ""
    low = kind.default if match[2] is None else float(match[2])
    high = low if match[3] is None else float(match[3])
    if low is None or high is None or not kind.least <= low <= high <= kind.most or (name == "speed" and low < high):
        wanted = f"{kind.unit}, from {kind.least:g} to {kind.most:g}, after a colon" if kind.unit else "no number"
        raise InputError(f"the condition {text!r} takes {wanted}")
    if folder and (name != "noise" or not os.path.exists(folder)):
        raise InputError(f"the condition {text!r}: only noise takes a folder, and that must exist")
    return Step(name, low, high, folder)


def listed_conditions(conditions: str | Sequence[str]) -> list[str]:
    """Checked, each once, and without `clean`, which is always tested."""
    found = [name for name in listed(conditions) if name != CLEAN]
    for name in found:
        parse_condition(name)
    return found


def listed_copies(augment: bool | str | Sequence[str]) -> list[str]:
    """The condition of each training copy."""
    return list(DEFAULT_MIX) * augment if isinstance(augment, bool) else listed_conditions(augment)


def needs_voices(condition: str) -> bool:
    return any(step.kind == "babble" for step in parse_condition(condition))


def without_paths(condition: str) -> str:
    """For a model's record, which gets passed on.

    >>> without_paths("white:5:/home/anna/cafe+telephone")
    'white:5:recorded+telephone'
    """
    return "+".join(re.sub(r"^([^:]*:[^:]*):.*", r"\1:recorded", step) for step in _JOINT.split(condition))
