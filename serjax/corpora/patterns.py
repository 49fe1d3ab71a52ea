"""Speakers and labels from where they stand in a clip's path."""

import re
from dataclasses import replace

from serjax.corpora.annotation import typed_roles
from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import is_emotion
from serjax.errors import InputError, listing

_FIELDS = ("speaker", "label", "split", "fold")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}


def _compile(pattern: str) -> re.Pattern[str]:
    expression, seen = "", set()
    for piece in re.split(r"(\{[^{}]*\}|\*\*/|\*|\?)", pattern.replace("\\", "/")):
        if field := re.fullmatch(r"\{([^:]*)(?::(\d+))?\}", piece):
            if field[1] not in _FIELDS:
                raise InputError(f"--pattern: {piece} is not one of {', '.join(f'{{{name}}}' for name in _FIELDS)}")
            width = f"{{{field[2]}}}" if field[2] else "+?"
            expression += f"(?P={field[1]})" if field[1] in seen else f"(?P<{field[1]}>[^/]{width})"
            seen.add(field[1])
        else:
            expression += _WILDCARDS.get(piece) or re.escape(piece)
    if not seen:
        raise InputError(f"--pattern {pattern!r} has neither {{speaker}} nor {{label}}")
    return re.compile(rf"(?:^|/){expression}(?:\.\w+)?$", re.IGNORECASE)


def apply_pattern(corpus: Corpus, pattern: str) -> Corpus:
    """Fills columns from a pattern such as `{label}/{speaker}_*`, matched against the end of each path."""
    expression, files = _compile(pattern), list(corpus.clips["file"])
    matches = [match for file in files if (match := expression.search(file))]
    if len(matches) < len(files):
        misfits = [file for file in files if not expression.search(file)]
        raise InputError(f"{corpus.name}: {len(misfits)} files do not fit --pattern {pattern!r}: {listing(misfits, 3)}")
    fields = {field: [match[field].strip() for match in matches] for field in expression.groupindex}
    return replace(corpus, clips=corpus.clips.assign(**typed_roles(fields, files.__getitem__)))


def label_by_folder(corpus: Corpus) -> Corpus:
    """Labels from the one level of folders that is mostly named after emotions, if there is such a level."""
    folders = [file.split("/")[:-1] for file in corpus.clips["file"]]
    depth = min(map(len, folders))
    for level in (*range(-1, -depth - 1, -1), *range(depth)):
        labels = [parts[level] for parts in folders]
        if 2 * sum(map(is_emotion, set(labels))) >= len(set(labels)):
            labelled = replace(corpus, clips=corpus.clips.assign(label=labels))
            return labelled.noting(f"{corpus.name}: the labels are the names of folders.")
    return corpus
