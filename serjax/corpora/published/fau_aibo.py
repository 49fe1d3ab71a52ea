"""FAU-Aibo, as in the INTERSPEECH 2009 challenge."""

import re
from dataclasses import replace

from serjax.corpora.corpus import Corpus
from serjax.corpora.folders import Folder, stem_of
from serjax.errors import InputError, listing

_LABEL_SETS = ("5", "2", "5cl", "2cl")


def fau_aibo(folder: Folder, labels: str | None) -> Corpus | None:
    tables = {count: folder.find(f"chunk_labels_{count}cl_corpus.txt") for count in "52"}
    if not any(tables.values()):
        return None
    count = labels[0] if labels and labels in _LABEL_SETS else "5" if tables["5"] else "2"
    path = tables[count]
    if path is None:
        raise InputError(f"{folder.root}: there is no chunk_labels_{count}cl_corpus.txt below this folder")
    known = "AENPR" if count == "5" else ("IDL", "NEG")
    line_pattern = re.compile(rf"((Ohm|Mont)_(\d+)_\S+?)(?:\.wav)?\s+({'|'.join(known)})(?:\s+\S+)?")
    chunks: dict[str, re.Match[str]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if match := line_pattern.fullmatch(line.strip()):
            if chunks.setdefault(match[1], match)[4] != match[4]:
                raise InputError(f"{path}, line {number}: {match[1]} already has another label")
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected a line like 'Ohm_01_015_00 {known[0]} 1'")
    audio = {stem_of(file): file for file in folder.media}
    if missing := [chunk for chunk in chunks if chunk not in audio]:
        raise InputError(f"{folder.root}: no audio for {len(missing)} labelled chunks: {listing(missing)}")
    rows = [chunks[chunk] for chunk in sorted(chunks)]
    corpus = folder.corpus(
        "fau-aibo",
        [audio[row[1]] for row in rows],
        speaker=[f"{row[2]}_{row[3]}" for row in rows],
        label=[row[4] for row in rows],
        split=["train" if row[2] == "Ohm" else "test" for row in rows],
    )
    return replace(corpus, label_sets=_LABEL_SETS)
