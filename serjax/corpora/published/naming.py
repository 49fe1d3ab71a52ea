"""Corpora that are a rule for naming files: the published ones in `namings.toml`, and the user's own."""

import fnmatch
import functools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from serjax.corpora.columns import built_column, could_be
from serjax.corpora.corpus import Corpus
from serjax.corpora.folders import Folder, preference
from serjax.corpora.labels import canonical
from serjax.corpora.patterns import compile_pattern, fields_in, with_fields
from serjax.errors import InputError, listing

_FILES_SAMPLED = 200


@dataclass(frozen=True)
class Naming:
    """A pattern, and what its fields mean. A bare pattern has no `name`.

    Attributes:
        codes: For a column, the value of each code or wildcard. A column that is no field goes by the speaker.
        columns: Further fields, each built from others.
        leave_out: Kinds of file that are unused where there are others, each with the codes that mark it.
        people: The `table` of speakers, and its names for `speaker`, `sex` and `age`.
        copies: Whether files whose fields all agree are one clip, wherever they lie.
        fewest_classes: By which to know the corpus, where its names are so short that others may share them.
    """

    name: str
    pattern: str
    codes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    leave_out: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    people: Mapping[str, str] = field(default_factory=dict)
    copies: bool = False
    fewest_classes: int = 1

    @property
    def gives_labels(self) -> bool:
        return any(could_be("label", name) for name in (*compile_pattern(self.pattern).groupindex, *self.columns))

    def fits(self, files: Sequence[str]) -> np.ndarray:
        expression = compile_pattern(self.pattern)
        return np.array([bool(expression.search(file)) for file in files], bool)

    def recognise(self, folder: Folder) -> Corpus | None:
        """The corpus, if most of the folder's recordings are named like its clips."""
        if not self.gives_labels or not self.fits(folder.media[:: len(folder.media) // _FILES_SAMPLED + 1]).any():
            return None
        if 2 * (fits := self.fits(folder.media)).sum() <= len(fits):
            return None
        files, strays = (np.array(folder.media, object)[rows].tolist() for rows in (fits, ~fits))
        corpus = self.read(replace(folder, media=files))
        note = f"{self.name}: {len(strays)} files are not named like its clips and are unused: {listing(strays, 3)}."
        return corpus.noting(*[note] * bool(strays)) if len(corpus.classes) >= self.fewest_classes else None

    def read(self, folder: Folder) -> Corpus:
        """Every recording of the folder, each once."""
        found = fields_in(folder.media, self.pattern, self.name)
        fields, corpus = self._decoded(found), folder.corpus(self.name, folder.media)
        kept = np.ones(len(corpus), bool)
        for what, codes in self.leave_out.items():
            marked = kept & np.logical_and.reduce([np.array(found[name]) == code for name, code in codes.items()])
            if marked.sum() == kept.sum():
                corpus = corpus.noting(f"{self.name}: there are only {what}.")
            elif marked.any():
                kept, corpus = kept & ~marked, corpus.noting(f"{self.name}: {marked.sum()} {what} are left out.")
        clips = pd.DataFrame(fields if self.copies else {"stem": [file.rpartition(".")[0] for file in folder.media]})
        best_first = sorted(np.flatnonzero(kept), key=lambda row: preference(folder.media[row]))
        rows = np.sort(clips.iloc[best_first].drop_duplicates().index)
        if unused := kept.sum() - len(rows):
            corpus = corpus.noting(f"{self.name}: {unused} files are further copies of a clip and are unused.")
        return self._with_people(with_fields(corpus, fields).take(rows), folder)

    def apply(self, corpus: Corpus) -> Corpus:
        """With the columns that its files' names give. A named rule leaves those that it has already."""
        fields = self._decoded(fields_in(corpus.clips["file"].tolist(), self.pattern, corpus.name))
        return with_fields(corpus, {n: own for n, own in fields.items() if not self.name or n not in corpus.clips})

    def _decoded(self, found: Mapping[str, list[str]]) -> dict[str, list[Any]]:
        fields: dict[str, list[Any]] = dict(found)
        for name, template in self.columns.items():
            fields[name] = built_column(template, list(found), list(found.values()), self.name)
        for name, codes in self.codes.items():
            is_own, cells = name in fields, fields.get(name) or fields["speaker"]
            values = {cell: _value_of(cell, codes, cell if is_own else None) for cell in set(cells)}
            fields[name] = [values[cell] for cell in cells]
        if self.name and "label" in fields:
            fields["label"] = list(map(functools.cache(canonical), map(str, fields["label"])))
        return fields

    def _with_people(self, corpus: Corpus, folder: Folder) -> Corpus:
        if not self.people:
            return corpus
        path = folder.find(self.people["table"]) or folder.root.absolute().parent / self.people["table"]
        columns, delimiter = [self.people[n] for n in ("speaker", "sex", "age")], "\t" if path.suffix == ".tsv" else ","
        try:
            table = pd.read_csv(path, sep=delimiter, usecols=columns, dtype=str, encoding="utf-8-sig")
            speaker, sex, age = (table[name].str.strip() for name in columns)
            facts = {"sex": dict(zip(speaker, sex.str.lower())), "age": dict(zip(speaker, pd.to_numeric(age)))}
        except FileNotFoundError:
            return corpus
        except ValueError:
            return corpus.noting(f"{corpus.name}: {path.name} is not as published, so sex and age are not known.")
        clips = corpus.clips.assign(**{name: corpus.clips["speaker"].map(values) for name, values in facts.items()})
        return replace(corpus, clips=clips)


def _value_of(code: str, codes: Mapping[str, Any], default: str | None) -> Any:
    return codes.get(code, next((value for key, value in codes.items() if fnmatch.fnmatchcase(code, key)), default))


@functools.cache
def published_namings() -> dict[str, Naming]:
    return _read_namings(Path(__file__).with_name("namings.toml"))


def find_naming(pattern: str) -> Naming:
    """A published corpus's rule by its name, the one in a TOML file, or a bare pattern."""
    if not pattern.lower().endswith(".toml"):
        return published_namings().get(pattern.lower()) or Naming("", pattern)
    if len(namings := _read_namings(Path(pattern).expanduser())) != 1:
        raise InputError(f"{pattern}: it must hold one rule, under a line such as [my-corpus]")
    return next(iter(namings.values()))


def _read_namings(path: Path) -> dict[str, Naming]:
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as TOML: {getattr(error, 'strerror', error)}") from error
    for name, entry in entries.items():
        if flaw := _flaw(entry):
            raise InputError(f"{path}, [{name}]: {flaw}")
    return {name: Naming(name, **entry) for name, entry in entries.items()}


def _flaw(entry: Any) -> str:
    if not isinstance(entry, dict) or not isinstance(entry.get("pattern"), str):
        return "a rule starts with a line such as [my-corpus], and needs a pattern"
    defaults = {key: value for key, value in vars(Naming("", "")).items() if key != "name"}
    if odd := [key for key, value in entry.items() if type(value) is not type(defaults.get(key))]:
        return f"{odd[0]} is not one of {listing(defaults)}, or its value is of another kind"
    fields = set(compile_pattern(entry["pattern"]).groupindex)
    has_speakers = "speaker" in {*fields, *entry.get("columns", ())}
    checks = {
        "columns": lambda name, template: isinstance(template, str) and "{" in template,
        "codes": lambda name, codes: isinstance(codes, dict) and (name in fields or has_speakers),
        "leave_out": lambda what, codes: isinstance(codes, dict) and codes and codes.keys() <= fields,
        "people": lambda key, name: has_speakers and entry["people"].keys() == {"table", "speaker", "sex", "age"},
    }
    wrong = (
        f"{key}.{n}" for key, holds in checks.items() for n, own in entry.get(key, {}).items() if not holds(n, own)
    )
    return next((f"{name} is not of the documented form, or names no field" for name in wrong), "")
