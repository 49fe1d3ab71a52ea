"""Reading several corpora with one set of options."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import canonical, choose_classes
from serjax.corpora.layouts import LABEL_SETS, LAYOUTS
from serjax.corpora.load import load_corpus
from serjax.errors import InputError, listing
from serjax.files import PathLike


def load_corpora(sources: Sequence[PathLike], *, labels: str | None = None, **options: Any) -> list[Corpus]:
    """Several corpora with the same options. Each label set and class name applies to the corpora that have it."""
    merge, drop, keep = (options.pop(name, None) or {} for name in ("merge", "drop", "keep"))
    pattern = options.pop("pattern", None)
    if len(sources) == 1:
        return [load_corpus(sources[0], labels=labels, pattern=pattern, merge=merge, drop=drop, keep=keep, **options)]
    corpora = [_with_what_applies(source, labels, pattern, options) for source in sources]
    if labels and not any("labels" in corpus.origin for corpus in corpora):
        raise InputError(f"--labels {labels} applies to none of the corpora")
    known = [{canonical(label) for label in corpus.clips.get("label", ())} for corpus in corpora]
    everywhere = set().union(*known, map(canonical, merge.values()))
    if unknown := [label for label in (*merge, *drop, *keep) if canonical(label) not in everywhere]:
        raise InputError(f"no corpus has the class {listing(map(repr, unknown))}")
    for at, present in enumerate(known):
        own_merge = {old: new for old, new in merge.items() if canonical(old) in present}
        present = present - set(map(canonical, own_merge)) | set(map(canonical, own_merge.values()))
        own_drop, own_keep = ([label for label in wanted if canonical(label) in present] for wanted in (drop, keep))
        if keep and not own_keep:
            raise InputError(f"{corpora[at].name}: it has none of the classes {listing(keep)}")
        origin = corpora[at].origin | {"merge": own_merge, "drop": own_drop, "keep": own_keep}
        corpora[at] = replace(choose_classes(corpora[at], own_merge, own_drop, own_keep), origin=origin)
    return _with_distinct_names(corpora)


def _with_what_applies(source: PathLike, labels: str | None, pattern: str | None, options: dict[str, Any]) -> Corpus:
    """The label set goes to a corpus that offers it, and the pattern to one that lacks speakers or labels."""
    if os.fspath(source).startswith("audb:") or Path(source, "db.yaml").is_file():
        return load_corpus(source, labels=labels, **options)
    plain = load_corpus(source, columns=options.get("columns"))
    offers = os.path.isdir(source) and labels in LABEL_SETS.get(plain.name, ())
    if {"speaker", "label"} <= set(plain.clips):
        return load_corpus(source, labels=labels, **options) if offers else plain
    return load_corpus(source, pattern=pattern, **options)


def _with_distinct_names(corpora: list[Corpus]) -> list[Corpus]:
    """Tables of one name in different folders are named after those. Two parts of a known corpus are not told apart."""
    names = [corpus.name for corpus in corpora]
    return [
        replace(corpus, name=f"{Path(corpus.origin['source']).parent.name}/{corpus.name}")
        if names.count(corpus.name) > 1 and corpus.name not in {layout.__name__.replace("_", "-") for layout in LAYOUTS}
        else corpus
        for corpus in corpora
    ]
