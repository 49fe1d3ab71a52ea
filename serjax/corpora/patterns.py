"""Columns from where they stand in a clip's path."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from serjax.corpora.annotation import SPLITS, typed_roles
from serjax.corpora.cells import spell
from serjax.corpora.columns import Wanted, built_column, fields_of, find_roles, squash
from serjax.corpora.corpus import Corpus, is_role
from serjax.corpora.labels import is_emotion
from serjax.errors import InputError, listing

_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A field is `{name}`, `{name:WIDTH}` or `{name:EXPRESSION}`. Case matters only within an expression."""
    expression, seen = "", set[str]()
    for at, piece in enumerate(re.split(r"\{([^{}]*)\}", pattern)):
        name, _, form = piece.partition(":")
        form = f"[^/]{{{form}}}" if form.isdecimal() else f"(?-i:{form})" if form else "[^/]+?"
        if at % 2 == 0:
            parts = re.split(r"(\*\*/|\*|\?)", piece.replace("\\", "/"))
            expression += "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
        elif name in seen:
            expression += f"(?P={name})"
        else:
            expression += f"(?P<{name}>{form})" if name else form
            seen |= {name} - {""}
    for name in (name for name in seen if not Wanted().has_role(name)):
        if meant := difflib.get_close_matches(name, ("speaker", "label", "split"), 1, 0.8):
            raise InputError(f"--pattern: {{{name}}} is not a role. Did you mean {{{meant[0]}}}?")
    if not seen:
        raise InputError(f"--pattern {pattern!r} has neither {{speaker}} nor {{label}}")
    try:
        return re.compile(rf"(?:^|/){expression}(?:\.\w+)?$", re.IGNORECASE)
    except (re.error, OverflowError) as error:
        raise InputError(f"--pattern {pattern!r} cannot be read: {getattr(error, 'msg', error)}") from error


def fields_in(files: Sequence[str], pattern: str, source: str) -> dict[str, list[str]]:
    """Each field of a pattern such as `{label}/{speaker}_*`, matched against the end of each path."""
    expression = compile_pattern(pattern)
    matches = list(filter(None, map(expression.search, files)))
    if len(matches) < len(files):
        misfits = [file for file in files if not expression.search(file)]
        raise InputError(f"{source}: {len(misfits)} files do not fit --pattern {pattern!r}: {listing(misfits, 3)}")
    return {name: [(match[name] or "").strip() for match in matches] for name in expression.groupindex}


def with_fields(corpus: Corpus, fields: Mapping[str, list]) -> Corpus:
    """Fields get their roles as a table's columns do. The others are metadata, unless they start with `_`."""
    names = [name for name in fields if not name.startswith("_")]
    roles = {role: names[at] for role, at in find_roles(names, Wanted(), corpus.name).items()}
    typed = typed_roles({role: spell(fields[name]) for role, name in roles.items()}, corpus.clips["file"].get)
    others = {f"original_{n}" if is_role(n) else n: fields[n] for n in names if n not in roles.values()}
    return replace(corpus, clips=corpus.clips.assign(**typed, **others))


def with_named_roles(corpus: Corpus, wanted: Wanted) -> Corpus:
    """For a folder, whose columns are there already. The user's words may be meant for another corpus's table."""
    clips, header = corpus.clips, list(corpus.clips)
    roles = {role: name for role, name in wanted.roles.items() if role != "file" and is_role(role)}
    if not roles:
        return corpus
    cells, built = [spell(clips[name]) for name in header], {}
    for role in roles.keys() & wanted.named.keys() - {"start", "end"}:
        template = roles[role] if fields_of(roles[role]) else f"{{{roles[role]}}}"
        if absent := [name for name in fields_of(template) if squash(name) not in map(squash, header)]:
            corpus = corpus.noting(f"{corpus.name}: it has no column {absent[0]!r}, so --column {role} does not apply.")
        else:
            built[role] = built_column(template, header, cells, corpus.name)
    clips = clips.drop(columns=list(roles.keys() - wanted.named.keys()), errors="ignore")
    return replace(corpus, clips=clips.assign(**typed_roles(built, clips["file"].get)))


def label_by_folder(corpus: Corpus) -> Corpus:
    """Labels from the one level of folders that is mostly named after emotions, if there is such a level."""
    folders = [file.split("/")[:-1] for file in corpus.clips["file"]]
    depth = min(map(len, folders))
    for level in (*range(-1, -depth - 1, -1), *range(depth)):
        labels = [parts[level] for parts in folders]
        if are_emotions(labels):
            labelled = replace(corpus, clips=corpus.clips.assign(label=labels))
            return labelled.noting(f"{corpus.name}: the labels are the names of folders.")
    return corpus


def split_by_folder(corpus: Corpus) -> Corpus:
    """The split of a corpus whose top folders are `train` and `test`, as on the Hugging Face hub."""
    splits = [SPLITS.get(file.partition("/")[0].casefold(), "") for file in corpus.clips["file"]]
    if "" in splits or "train" not in splits or len(set(splits)) < 2:
        return corpus
    return replace(corpus, clips=corpus.clips.assign(split=splits))


def are_emotions(names: Sequence[str]) -> bool:
    return 2 * sum(map(is_emotion, set(names))) >= len(set(names))
