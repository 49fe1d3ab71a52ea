"""What every output of a run must say, as its figures would otherwise be taken for more than they are."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Caveat(NamedTuple):
    """`tag` goes in a column of data, `phrase` on a table or a figure, and `warning` above a report.

    `belies` are words of a title that it makes untrue.
    """

    tag: str
    phrase: str
    warning: str
    belies: str = ""


# By the entry of `run.json` that says whether it applies.
_CAVEATS = {
    "synthetic": Caveat("synthetic", "synthetic data", "SYNTHETIC DATA: these figures say nothing about real speech."),
    "shared_speakers": Caveat(
        "not speaker-independent",
        "not speaker-independent",
        "NOT SPEAKER-INDEPENDENT: test speakers may be in the training clips too.",
        " on unseen speakers",
    ),
}


def caveats_of(*runs: Mapping[str, Any]) -> list[Caveat]:
    return [caveat for entry, caveat in _CAVEATS.items() if any(run.get(entry) for run in runs)]


def tags_of(*runs: Mapping[str, Any]) -> dict[str, str]:
    """The column `data`, if there is anything to say in it."""
    tags = "; ".join(caveat.tag for caveat in caveats_of(*runs))
    return {"data": tags} if tags else {}


def titled(title: str, caveats: list[Caveat]) -> str:
    for caveat in caveats:
        title = f"{title.replace(caveat.belies, '')} ({caveat.phrase})"
    return title
