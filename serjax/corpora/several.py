"""Reading several corpora with one set of options."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import Corpus
from serjax.corpora.labels import canonical, choose_classes, reads_as_missing
from serjax.corpora.load import read_corpus
from serjax.corpora.metadata import filtered, with_metadata
from serjax.corpora.published.catalogue import is_published
from serjax.corpora.ratings import Scales, with_scales
from serjax.corpora.speakers import allowing_shared_speakers
from serjax.errors import InputError, listing
from serjax.files import PathLike


def load_corpora(
    sources: Sequence[PathLike],
    *,
    labels: str | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    feature_columns: Sequence[str] = (),
    merge: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    assume_speakers: str | None = None,
    metadata: PathLike | None = None,
    where: Sequence[str] = (),
    ratings: Sequence[str] = (),
    scale: Scales | None = None,
    allow_shared_speakers: bool = False,
) -> list[Corpus]:
    """Several corpora with `load_corpus`'s options. Each label set and class applies to the corpora that have it."""
    wanted, merge, several = Wanted(columns or {}, feature_columns, ratings=ratings), merge or {}, len(sources) > 1
    corpora = [read_corpus(s, labels, pattern, wanted, assume_speakers, [*merge, *keep], several) for s in sources]
    corpora = (
        _with_classes(corpora, labels, merge, drop, keep)
        if several
        else [choose_classes(corpora[0], merge, drop, keep)]
    )
    if metadata:
        corpora = [with_metadata(corpus, Path(metadata), several) for corpus in corpora]
        if not any("metadata" in corpus.origin for corpus in corpora):
            raise InputError(f"{metadata}: its column corpus names none of {listing(c.name for c in corpora)}")
    corpora = [filtered(corpus, where) for corpus in with_scales(corpora, scale)]
    return list(map(allowing_shared_speakers, corpora)) if allow_shared_speakers else corpora


def _with_classes(
    corpora: list[Corpus], labels: str | None, merge: Mapping[str, str], drop: Collection[str], keep: Collection[str]
) -> list[Corpus]:
    applied = {name for corpus in corpora for name in corpus.origin.get("labels", "").split(",")}
    if unused := [
        item for item in (labels or "").split(",") if item and item.rpartition("=")[2].strip() not in applied
    ]:
        raise InputError(f"--labels {unused[0]} applies to none of the corpora")
    drop = [label for label in drop if not reads_as_missing(label)]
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
        corpora[at] = choose_classes(corpora[at], own_merge, own_drop, own_keep)
    return _with_distinct_names(corpora)


def _with_distinct_names(corpora: list[Corpus]) -> list[Corpus]:
    """Tables of one name in different folders are named after those. Two parts of a known corpus are not told apart."""
    names = [corpus.name for corpus in corpora]
    return [
        replace(corpus, name=f"{Path(corpus.origin['source']).parent.name}/{corpus.name}")
        if names.count(corpus.name) > 1 and not is_published(corpus.name)
        else corpus
        for corpus in corpora
    ]
