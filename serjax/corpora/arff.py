"""ARFF as Weka specifies it, and as openSMILE writes it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from serjax.errors import InputError

WEIGHT = "instance_weight"

# Commas separate values as white space does. A quote that is left over was never closed.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}'"]|[^\s,{}'"%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


class Attribute(NamedTuple):
    """`absent` is its value where a sparse row leaves it out."""

    name: str
    is_numeric: bool
    absent: str


def is_arff(top: Iterable[str]) -> bool:
    lines = (line.strip().lower() for line in top)
    return next((line.startswith(("@relation", "@attribute")) for line in lines if line[:1] not in "%"), False)


def read_arff(path: Path, text: Iterable[str]) -> tuple[list[Attribute], Iterator[tuple[int, list[str]]]]:
    """The attributes and the numbered rows. Each row's weight follows as a last attribute, empty where it has none."""
    lines = ((number, line.strip()) for number, line in enumerate(text, 1))
    attributes = _header(path, lines)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, line in lines:
            place = f"{path}, line {number}"
            if line.lower().startswith("@relation"):  # Files joined end to end.
                if _header(path, lines) != attributes:
                    raise InputError(f"{place}: a second table with other attributes begins")
            elif line[:1] not in "%":
                yield number, _row(line, attributes, place)

    return [*attributes, Attribute(WEIGHT, False, "")], rows()


def _header(path: Path, lines: Iterator[tuple[int, str]]) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@attribute"):
            _, *tokens = _tokens(line, f"{path}, line {number}")
            if len(tokens) < 2 or tokens[1].lower() == "relational":
                raise InputError(f"{path}, line {number}: expected a numeric, nominal, string or date attribute")
            is_numeric, first = tokens[1].lower() in _NUMERIC, tokens[2] if tokens[1] == "{" and tokens[2:] else ""
            attributes.append(Attribute(_value(tokens[0]), is_numeric, "0" if is_numeric else _value(first)))
    raise InputError(f"{path}: an ARFF file needs @attribute lines and then @data")


def _row(line: str, attributes: list[Attribute], place: str) -> list[str]:
    # Most rows need no tokenizer. This also reads the unquoted names with spaces that openSMILE writes.
    name, _, rest = line.partition(",")
    is_plain = not any(mark in rest for mark in "'\"%{") and not any(mark in name for mark in "%{")
    if is_plain and line.count(",") == len(attributes) - 1 and (name[:1] not in "'\"" or _TOKEN.fullmatch(name)):
        return [_value(name.strip()), *line.split(",")[1:], ""]
    tokens, weight = _tokens(line, place), ""
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], tokens[-2]
    if tokens[:1] != ["{"]:
        if len(tokens) != len(attributes):
            raise InputError(f"{place}: {len(tokens)} values, but there are {len(attributes)} attributes")
        return [*map(_value, tokens), weight]
    cells, positions = [attribute.absent for attribute in attributes], tokens[1:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(at.isdecimal() and int(at) < len(cells) for at in positions):
        raise InputError(f"{place}: a sparse row must be pairs of an attribute's number and its value")
    for at, token in zip(positions, tokens[2:-1:2]):
        cells[int(at)] = _value(token)
    return [*cells, weight]


def _tokens(line: str, place: str) -> list[str]:
    tokens = [token for token in _TOKEN.findall(line) if not token.startswith("%")]
    if "'" in tokens or '"' in tokens:
        raise InputError(f"{place}: a quote is opened and never closed")
    return tokens


def _value(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"""\\([nrt\\'"%])""", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
