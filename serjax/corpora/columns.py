"""Which column of a user's table plays which role, and which are never features."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from serjax.corpora.corpus import VOTES
from serjax.errors import InputError, listing

# A column with the role's own name wins. Otherwise exactly one of the other names may be present.
_OTHER_NAMES = {
    "file": "path filename filepath name audio audiopath audiofile wav wavpath clip",
    "speaker": "speakerid spk spkid actor actorid subject subjectid participant participantid",
    "label": "emotion class category target",
    "start": "starttime begin onset starts startsec startseconds",
    "end": "endtime stop offset ends endsec endseconds",
    "split": "partition set subset",
    "fold": "",
    "arousal": "activation",
    "valence": "",
    "frametime": "",
}
ROLES = tuple(_OTHER_NAMES)

_BOOKKEEPING_NAMES = "frameindex time timestamp duration index indexlevel0 unnamed0 id row age gender sex y"
_BOOKKEEPING = {"", *_BOOKKEEPING_NAMES.split(), *ROLES, *" ".join(_OTHER_NAMES.values()).split()}
_ANNOTATION_WORDS = re.compile(
    r"\b(speaker|spk|actor|subject|label|class|emotion|target|fold|split|session|vote|rating|rater|annotator"
    r"|agreement|arousal|valence|activation|dominance)s?\d*\b"
)
_VOTE_COLUMN = re.compile(r"votes?[_ .:-]+(.+)|(.+?)[_ .:-]+votes", re.IGNORECASE)

# Fewer numeric columns than this are more likely a manifest's extras than features.
FEWEST_FEATURES = 16


def squash(name: str) -> str:
    """A column name without case, padding or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def names_a_file_column(row: Sequence[str], named: Mapping[str, str]) -> bool:
    """Whether this row could be the header of a manifest."""
    wanted = {squash(named["file"])} if "file" in named else {"file", *_OTHER_NAMES["file"].split()}
    return any(squash(cell) in wanted for cell in row)


def find_roles(header: Sequence[str], named: Mapping[str, str], source: str) -> dict[str, int]:
    """The position of each role's column, including one `votes_<class>` for each column of votes."""
    unknown = [role for role in named if role not in ROLES and not role.startswith(VOTES)]
    if unknown:
        raise InputError(
            f"--column: {unknown[0]!r} is not a role. The roles are {', '.join(ROLES[:-1])} and {VOTES}<class>"
        )
    squashed = [squash(name) for name in header]
    taken = {squash(name) for name in named.values()}
    roles = {}
    for role in (*named, *(role for role in ROLES if role not in named)):
        if role in named:
            found = [at for at, name in enumerate(squashed) if name == squash(named[role])]
            if not found:
                raise InputError(f"{source}: there is no column {named[role]!r}. The columns are {listing(header)}")
        else:
            free = [(at, name) for at, name in enumerate(squashed) if name not in taken]
            others = _OTHER_NAMES[role].split()
            found = [at for at, name in free if name == role] or [at for at, name in free if name in others]
        if len(found) > 1:
            rivals = " and ".join(repr(header[at]) for at in found)
            raise InputError(f"{source}: columns {rivals} could each be the {role}. Choose with --column {role}=NAME")
        if found:
            roles[role] = found[0]
    for at, name in enumerate(header):
        vote = _VOTE_COLUMN.fullmatch(name)
        if vote and at not in roles.values() and squash(vote[1] or vote[2]) not in ("total", "count", "n", "num"):
            roles.setdefault(VOTES + (vote[1] or vote[2]), at)
    return roles


def possible_features(header: Sequence[str], roles: Mapping[str, int]) -> list[int]:
    """The positions of the columns whose names do not mark them as annotation or bookkeeping."""
    families = [re.sub(r"\d+", "#", name) for name in header]
    family_size = Counter(families)
    used = set(roles.values())

    def is_annotation(name: str, family: str) -> bool:
        words = re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z])", " ", name).casefold()
        # emotion_0 ... emotion_767 is an embedding, whatever it is called.
        return family_size[family] < FEWEST_FEATURES and bool(_ANNOTATION_WORDS.search(words))

    return [
        at
        for at, (name, family) in enumerate(zip(header, families))
        if at not in used and squash(name) not in _BOOKKEEPING and not is_annotation(name, family)
    ]
