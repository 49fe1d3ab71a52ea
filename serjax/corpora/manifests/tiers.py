"""Praat and ELAN files. Each interval of a tier of labels is a clip, and the other tiers are its columns."""

import bisect
import fnmatch
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from serjax.corpora.columns import Wanted, could_be, squash
from serjax.corpora.corpus import DIMENSIONS
from serjax.corpora.sheets import Sheet
from serjax.corpora.text_rows import open_text
from serjax.errors import InputError, listing

TIER_FILES = r".*\.(textgrid|eaf)"


class Tier(NamedTuple):
    """Its intervals are sorted, and each is a start, an end and a text."""

    name: str
    participant: str
    intervals: list[tuple[float, float, str]]

    @property
    def column(self) -> str:
        """ELAN's users end a tier's name with `@` and its participant."""
        return self.name.partition("@")[0].strip()

    def text_at(self, start: float, end: float) -> str:
        """That of the interval which covers most of this time."""
        at = bisect.bisect_right(self.intervals, (start + end) / 2, key=lambda interval: interval[0]) - 1
        first, last, text = self.intervals[at] if at >= 0 else (0, 0, "")
        return text if 2 * (min(end, last) - max(start, first)) > end - start else ""


def has_labels(path: Path, wanted: Wanted) -> bool:
    """Alignments of words and phones lie beside many recordings, and are no manifest."""
    try:
        return bool(_labelled(_read(path)[1], wanted))
    except InputError:
        return False


def tiers_sheet(source: Path, files: Sequence[Path], wanted: Wanted) -> Sheet:
    """Files are named relative to `source`, or to its folder."""
    folder, rows, places = source if source.is_dir() else source.parent, [], []
    for path in files:
        recording, tiers = _read(path)
        if not (labelled := _labelled(tiers, wanted)):
            names = listing(repr(tier.name) for tier in tiers) or "none"
            raise InputError(f"{path}: its tiers are {names}. Say which holds the labels with --column label=TIER")
        for own in labelled:
            others = [tier for tier in tiers if tier not in labelled and tier.participant in ("", own.participant)]
            role = "label" if "label" in wanted.named or could_be("label", own.column) else own.column
            for start, end, text in own.intervals:
                row = {"speaker": own.participant} if own.participant else {}
                row |= {tier.column: tier.text_at(start, end) for tier in others}
                row |= {"file": os.path.relpath(recording, folder), "start": str(start), "end": str(end)}
                rows.append(row | {role: text, "tier": own.name})
                places.append(f"{os.path.relpath(path, folder)} at {start:g} s")
    header = dict.fromkeys(name for row in rows for name in row)
    return Sheet.of(source, {name: [row.get(name, "") for row in rows] for name in header}, places)


def _labelled(tiers: Sequence[Tier], wanted: Wanted) -> list[Tier]:
    """The tiers that the user names, else those named like labels, else those of a rating."""
    if named := wanted.named.get("label"):
        return [t for t in tiers if squash(named) == squash(t.column) != "" or fnmatch.fnmatch(t.name, named)]
    found = [tier for tier in tiers if could_be("label", tier.column)]
    if len({tier.column for tier in found}) > 1:
        return []
    rated = [tier for tier in tiers if wanted.is_rating(tier.column) or squash(tier.column) in DIMENSIONS]
    return found or [tier for tier in rated if tier.column == rated[0].column]


def _read(path: Path) -> tuple[Path, list[Tier]]:
    try:
        return _elan(path) if path.suffix.lower() == ".eaf" else (path.with_suffix(""), _praat(path))
    except InputError:
        raise
    except Exception as error:  # Neither library has exceptions of its own for a damaged file.
        raise InputError(f"{path}: damaged, or not a Praat or ELAN file in text form ({error!r})") from error


def _praat(path: Path) -> list[Tier]:
    from praatio.utilities.textgrid_io import parseTextgridStr

    with open_text(path) as lines:
        text = "".join(f"{line.rstrip()}\n" for line in lines)
    tiers = [tier for tier in parseTextgridStr(text, True)["tiers"] if tier["class"] == "IntervalTier"]
    # Intervals fill their tier, so a file that was cut short shows.
    if any(not tier["entries"] or float(tier["entries"][-1][1]) < float(tier["xmax"]) - 1e-3 for tier in tiers[-1:]):
        raise InputError(f"{path}: truncated: its last tier stops before its stated end")
    return [_tier(tier["name"], "", tier["entries"]) for tier in tiers]


def _elan(path: Path) -> tuple[Path, list[Tier]]:
    import pympi

    document = pympi.Eaf(str(path), suppress_version_warning=True)
    media: dict[str, str]
    media = min(document.media_descriptors, key=lambda own: "audio" not in own.get("MIME_TYPE", ""), default={})
    urls = [unquote(media[key]).removeprefix("file://") for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") if key in media]
    places = [path.parent / name for url in urls for name in (url, os.path.basename(url))]
    origin, tiers = int(media.get("TIME_ORIGIN", 0)), []
    for name in document.get_tier_names():
        timed = (found[:3] for found in document.get_annotation_data_for_tier(name) if None not in found[:2])
        intervals = [((origin + start) / 1000, (origin + end) / 1000, text) for start, end, text in timed]
        tiers.append(_tier(name, document.get_parameters_for_tier(name).get("PARTICIPANT") or "", intervals))
    return next(filter(Path.is_file, places), path.with_suffix("")), tiers


def _tier(name: str, participant: str, intervals: Sequence[Sequence]) -> Tier:
    spoken = ((float(start), float(end), text.strip()) for start, end, text in intervals if (text or "").strip())
    return Tier(name, participant.strip() or name.partition("@")[2].strip(), sorted(spoken))
