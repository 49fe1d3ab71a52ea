"""Which column of a user's table plays which role."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from serjax.corpora.cells import is_missing
from serjax.corpora.corpus import DIMENSIONS, VOTES
from serjax.errors import InputError, listing

# A column with the role's own name wins. Otherwise exactly one of the other names may be present.
_OTHER_NAMES = {
    "speaker": "speakerid speakername spk spkid spkr spkrid actor actorid subject subjectid participant participantid",
    "label": "emotion emo class category target",
    "split": "partition set subset",
    "fold": "",
    "arousal": "activation",
    "valence": "",
}
# The file and the times are told by their cells too, in tables.py and times.py.
_FILE_NAMES = "file path filepath filename audio audiopath audiofile audiofilepath wav wavpath wavfile name clip"
ROLES = ("file", *_OTHER_NAMES, "start", "end", "duration")
_ALL_NAMES = {*ROLES, *_FILE_NAMES.split(), *" ".join(_OTHER_NAMES.values()).split(), "frametime", "frameindex"}
_VOTE_COLUMN = re.compile(r"votes?[_ .:-]+(.+)|(.+?)[_ .:-]+votes", re.IGNORECASE)
_FIELD = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Wanted:
    """What the user said of a table's columns.

    Attributes:
        roles: The column for a role, or text that builds it from several, such as `{session}{sex}`. An empty name or
            `none` says that no column has that role.
        features: Exactly the feature columns, as names with `*` for any text.
        known_features: Names that are features wherever they appear, such as a model's.
        ratings: Columns that are to be learnt, and so are neither features nor classes.
    """

    roles: Mapping[str, str] = field(default_factory=dict)
    features: Sequence[str] = ()
    known_features: Collection[str] = ()
    ratings: Collection[str] = ()

    def __post_init__(self) -> None:
        if unknown := [role for role in self.roles if role not in ROLES and not role.startswith(VOTES)]:
            raise InputError(
                f"--column: {unknown[0]!r} is not a role. The roles are {', '.join(ROLES)} and {VOTES}<class>"
            )

    @property
    def named(self) -> dict[str, str]:
        return {role: name for role, name in self.roles.items() if name and name.casefold() != "none"}

    @cached_property
    def _mentioned(self) -> set[str]:
        names = (part for name in self.named.values() for part in fields_of(name) or [name])
        return set(map(squash, (*names, *self.ratings)))

    def has_role(self, name: str) -> bool:
        """Whether a column of this name plays a role, or could."""
        return _singular(name) in _ALL_NAMES or squash(name) in self._mentioned

    def with_defaults(self, roles: Mapping[str, str]) -> "Wanted":
        """With the roles that a format gives its columns, where the user has not said otherwise."""
        free = {role: name for role, name in roles.items() if not self.is_rating(name)}
        return replace(self, roles={**free, **self.roles})

    def is_rating(self, name: str) -> bool:
        return squash(name) in map(squash, self.ratings)


def squash(name: str) -> str:
    """A column name without case, padding or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def fields_of(template: str) -> list[str]:
    return _FIELD.findall(template)


def built_column(template: str, header: Sequence[str], cells: Sequence[Sequence[str]], source: str) -> list[str]:
    """The template filled from each row, or nothing where a part is missing.

    >>> built_column("Ses{n}{sex}", ["n", "Sex"], [["1", "2"], ["F", "?"]], "a table")
    ['Ses1F', '']
    """
    first, *between = _FIELD.split(template)[::2]
    parts = [cells[only_one(_positions(name, header, source), "part", header, source)] for name in fields_of(template)]
    missing = {cell for part in parts for cell in set(part) if cell != "NA" and is_missing(cell)}
    return [first + "".join(map(str.__add__, row, between)) if missing.isdisjoint(row) else "" for row in zip(*parts)]


def _singular(name: str) -> str:
    plain = squash(name)
    return plain if plain in _ALL_NAMES else re.sub("(?<=ss)es$|s$", "", re.sub("ies$", "y", plain))


def could_be(role: str, name: str) -> bool:
    return _singular(name) in (role, *(_FILE_NAMES if role == "file" else _OTHER_NAMES[role]).split())


def named_roles(header: Sequence[str], wanted: Wanted, source: str) -> dict[str, int]:
    """The position of each column that the user named."""
    return {
        role: only_one(_positions(name, header, source), role, header, source) for role, name in wanted.named.items()
    }


def _positions(name: str, header: Sequence[str], source: str) -> list[int]:
    found = [at for at, own in enumerate(header) if own == name]
    if not (found := found or [at for at, own in enumerate(header) if squash(own) == squash(name)]):
        raise InputError(f"{source}: there is no column {name!r}. The columns are {listing(header)}")
    return found


def find_roles(header: Sequence[str], wanted: Wanted, source: str, unused: Collection[int] = ()) -> dict[str, int]:
    """The named roles, those that names alone tell, and one `votes_<class>` for each column of votes."""
    roles = named_roles(header, wanted, source)
    free = {at: name for at, name in enumerate(header) if at not in roles.values() and at not in unused}
    for role in _OTHER_NAMES:
        own = [at for at, name in free.items() if squash(name) == role]
        own = [at for at in own if role in DIMENSIONS or not wanted.is_rating(free[at])]
        found = own or [at for at, name in free.items() if could_be(role, name) and not wanted.is_rating(name)]
        if found and role not in wanted.roles:
            roles[role] = only_one(found, role, header, source)
    for at, name in free.items():
        vote = _VOTE_COLUMN.fullmatch(name)
        label = vote and (vote[1] or vote[2])
        if label and squash(label) not in ("total", "count", "n", "num") and VOTES + label not in wanted.roles:
            roles.setdefault(VOTES + label, at)
    return roles


def only_one(found: Sequence[int], role: str, header: Sequence[str], source: str) -> int:
    if len(found) > 1:
        rivals = " and ".join(repr(header[at]) for at in found[:4])
        raise InputError(f"{source}: columns {rivals} could each be the {role}. Choose with --column {role}=NAME")
    return found[0]
