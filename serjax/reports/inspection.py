"""An inspection as the command line prints it."""

import shlex

import numpy as np
import pandas as pd

from serjax.corpora.corpus import is_role
from serjax.errors import listing, printable, shortened
from serjax.features.inspection import Inspection
from serjax.reports.text import format_table, paragraph
from serjax.studies.layout import Table

_MOST_SHOWN, _PATHS_SHOWN = 20, 5


def _speakers(clips: pd.DataFrame) -> int:
    return len(set(clips["speaker"]) - {""})


def format_inspection(found: Inspection) -> str:
    corpus, clips = found.corpus, found.corpus.clips
    facts = [f"{len(corpus):,} clips"]
    facts += [f"{_speakers(clips):,} speakers"] if "speaker" in clips else []
    facts += [f"{len(corpus.classes)} classes"] if "label" in clips else []
    facts += [f"{len(corpus.table.columns):,} features"] if corpus.table else []
    parts = [f"{corpus.name}: {', '.join(facts)}{' (synthetic)' * corpus.synthetic}"]
    if metadata := [name for name in clips if not is_role(name)]:
        parts[0] += "\n" + paragraph(f"Metadata: {listing(metadata, 30)}")
    if len(seconds := found.seconds[found.rates > 0]):
        rates = zip(*np.unique(found.rates[found.rates > 0], return_counts=True))
        parts[0] += (
            f"\n{seconds.sum(dtype=float) / 3600:.2f} hours. Clips last {seconds.min():.2f} to {seconds.max():.2f} s, "
            f"with a median of {np.median(seconds):.2f}.\n"
        ) + paragraph("Sample rates: " + ", ".join(f"{rate} Hz ({count:,} clips)" for rate, count in rates))
    for column in ("label", "split", "fold"):
        if column in clips:
            rows = [
                [name, str(len(part)), str(_speakers(part)) if "speaker" in part else "-"]
                for name, part in clips.groupby(column)
                if name
            ]
            heading = column.replace("label", "class")
            parts.append(
                format_table(Table(column, f"Clips and speakers by {heading}", [heading, "clips", "speakers"], rows))
            )
    problems = [
        f"{kind.capitalize()} ({len(items)}):\n  "
        # A study's message sends the user here for the whole list of unreadable clips.
        + "\n  ".join(
            items if kind.startswith("unreadable") else items[:_MOST_SHOWN] + ["..."] * (len(items) > _MOST_SHOWN)
        )
        for kind, items in found.problems.items()
    ]
    notes = "\n".join(paragraph(note, "- ") for note in corpus.notes)
    return printable("\n\n".join([*parts, *(problems or ["No problems found."]), *_help(found), notes]).rstrip())


def _help(found: Inspection) -> list[str]:
    """For clips without speakers: some paths, and what a proposed pattern would give."""
    if "speaker" in found.corpus.clips:
        return []
    files = found.corpus.clips["file"].drop_duplicates()
    some = files.iloc[np.unique(np.linspace(0, len(files) - 1, _PATHS_SHOWN).astype(int))]
    paths = "Some of its paths:\n" + "\n".join(f"  {shortened(file, 200)}" for file in some)
    if found.proposal is None:
        return [
            paths,
            paragraph(
                "No part of the paths is clearly the speaker, or none the label. If you know where they "
                "stand, give a pattern with the fields {speaker} and {label}."
            ),
        ]
    pattern, corpus = found.proposal
    named = {column: sorted(set(corpus.clips[column])) for column in ("speaker", "label") if column in corpus.clips}
    gives = (
        f"{len(own):,} {'speakers' if column == 'speaker' else 'classes'}: {listing(own, 12)}"
        for column, own in named.items()
    )
    lines = [
        "This pattern is not applied. Check it, and add it to your commands:",
        f"  --pattern {shlex.quote(pattern)}",
    ]
    return [paths, "\n".join([*lines, *(paragraph(f"It gives {text}") for text in gives)])]
