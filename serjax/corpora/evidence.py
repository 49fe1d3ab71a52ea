"""Which columns are features. It takes evidence: a known set, a matrix, a numbered family, or the user's word."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from serjax.corpora.columns import Wanted
from serjax.errors import InputError, listing

# How openSMILE's configurations and serjax name their features.
_KNOWN_SET = re.compile(
    r"_sma(3|3nz)?(?![a-z])|(^|\.)(pcm_|F0final_|F0_Turn|(whisper|wav2vec2_|hubert|wavlm)\d+_layer\d)|(^|\.)(loudnessPeaksPerSec"
    r"|VoicedSegmentsPerSec|(Mean|Stddev)(Voiced|Unvoiced)SegmentLength(Sec)?|equivalentSoundLevel_dBp)$"
)
_ACOUSTIC = re.compile(
    r"mfcc|lfcc|chroma|tonnetz|contrast|formant|(^|[\W_])(mel|lpcc?|plp|lsp|feat(ure)?s?|emb\w*)[\W_#]"
)
_ANONYMOUS = re.compile(r"(f|x|v|z|pc|dim|col)?[\W_]*#")
_OPINIONS = r"vote|rated|rating|rater|annotator|annotation|annot|judge|listener|evaluator|labell?er|coder"
_ANNOTATION = (
    rf"{_OPINIONS}|speaker|spk|actor|subject|label|class|emotion|emo|target|fold|split|session|agreement|confidence"
    r"|arousal|valence|activation|dominance|val|act|dom|age|gender|sex|id|time|timestamp"
)
_BOOKKEEPING = ("duration", "length", "frame length", "frame index", "index", "instance weight")

# The fewest columns of a family: of unknown name, named like annotation (`emotion_0`), and of an embedding.
_FAMILY, _ANNOTATION_FAMILY, _EMBEDDING = 12, 16, 100
_MOST_GRADES = 11


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold().strip()


def _mentions(words: str, name: str) -> bool:
    return bool(re.search(rf"\b({words})s?\d*\b", _words(name)))


def names_opinions(name: str) -> bool:
    """Whether columns or lists of this name hold what listeners said, however many they are."""
    return _mentions(_OPINIONS, name)


def _families(names: Sequence[str], positions: Iterable[int]) -> dict[str, list[int]]:
    families = defaultdict(list)
    for at in positions:
        families[re.sub(r"\d+", "#", names[at].casefold())].append(at)
    return {family: members for family, members in families.items() if "#" in family and len(members) > 1}


def features_by_name(header: Sequence[str], numeric: Iterable[int], wanted: Wanted, source: str) -> list[int]:
    """The positions, among the `numeric` ones, whose names are evidence."""
    free = [at for at in numeric if header[at] in wanted.features or not wanted.has_role(header[at])]
    if wanted.features:
        return _named(header, free, wanted.features, source)
    known_names = set(wanted.known_features)
    found = {at for at in free if header[at] in known_names or _KNOWN_SET.search(header[at])}
    anonymous = []
    for family, members in _families(header, (at for at in free if at not in found)).items():
        name = header[members[0]]
        fewest = _ANNOTATION_FAMILY if _mentions(_ANNOTATION, name) else 2 if _ACOUSTIC.search(family) else _FAMILY
        if len(members) >= fewest and not names_opinions(name):
            found.update(members)
        elif _ANONYMOUS.fullmatch(family):
            anonymous.append(members)
    # V1 to V3 alone are the features. Beside others they may as well be three raters' valence.
    return sorted(found) or (anonymous[0] if len(anonymous) == 1 else [])


def _named(header: Sequence[str], free: list[int], patterns: Sequence[str], source: str) -> list[int]:
    positions, found = {header[at]: at for at in free}, set[int]()
    for pattern in patterns:
        expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        matches = [positions[pattern]] if pattern in positions else [a for a in free if expression.fullmatch(header[a])]
        if not matches:
            raise InputError(f"{source}: --feature-columns names {pattern!r}, but no column of numbers has that name")
        found.update(at for at in matches if header[at])
    return sorted(found)


def annotation_in_disguise(names: Sequence[str], values: np.ndarray, clips: pd.DataFrame) -> list[int]:
    """Columns named like features whose values are grades, row numbers, or codes for the label or the speaker."""
    head = np.flatnonzero((values[:100] == np.round(values[:100])).all(axis=0)).tolist()
    whole = [at for at in head if not _KNOWN_SET.search(names[at]) and (values[:, at] % 1 == 0).all()]
    found = {at for at in whole if len(values) >= 10 and (np.diff(values[:, at]) == 1).all()}
    for family, members in _families(names, range(len(names))).items():
        if len(members) < _EMBEDDING and set(members) <= set(whole) and not _ACOUSTIC.search(family):
            found.update(members if len(np.unique(values[:, members])) <= _MOST_GRADES else ())
    for role in {"label", "speaker"} & set(clips):
        _, first, codes = np.unique(clips[role].to_numpy(str), return_index=True, return_inverse=True)
        if len(codes) >= 5 * len(first):
            books = ((at, values[first, at]) for at in whole)
            found.update(at for at, book in books if np.ptp(book) and (book[codes] == values[:, at]).all())
    return sorted(found)


def doubt_about(metadata: pd.DataFrame, features: Sequence[str], has_audio: bool) -> str:
    """Why the features cannot be told, if columns of numbers could as well be features as annotation."""
    numeric = [name for name in metadata if pd.api.types.is_numeric_dtype(metadata[name])]
    unknown = [name for name in numeric if not _mentions(_ANNOTATION, name) and _words(name) not in _BOOKKEEPING]
    if not features:
        if len(unknown) < (_FAMILY if has_audio else 1):
            return ""
        return (
            f"{'it lists audio' if has_audio else 'the audio that it lists is not there'}, and these columns could be "
            f"features or annotation: {listing(unknown, 12)}. Name the features with --feature-columns NAME,NAME*"
            f"{', or give --features SET to use the audio' * has_audio}"
        )
    families = _families(features, range(len(features)))
    is_complete = any(map(_KNOWN_SET.search, features)) or max(map(len, families.values()), default=0) >= _EMBEDDING
    measured = [name for name in unknown if (metadata[name].dropna() % 1 != 0).any()]
    if is_complete or not measured:
        return ""
    patterns = ",".join(list(dict.fromkeys(re.sub(r"\d+", "*", name) for name in features))[:8])
    return (
        f"these columns could be features or annotation: {listing(measured, 12)}. Give --feature-columns "
        f"{shlex.quote(patterns)} to leave them out, and add the names of any that are features"
    )
