"""Running a study again from its record."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from serjax.core.signal.names import SET_NAMES
from serjax.corpora.load import load_corpus
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset, extract
from serjax.features.smile import PREFIX
from serjax.files import PathLike
from serjax.learners.training_data import describe_data
from serjax.studies.catalogue import study_named
from serjax.studies.record import uses_own_code
from serjax.studies.results import Results
from serjax.studies.study import Study


def repeat(run: Mapping[str, Any], sources: Sequence[PathLike] = (), *, resume: PathLike | None = None) -> Results:
    """Runs the study that `run` records: the contents of a `run.json`, or `Results.run`.

    Args:
        run: The record.
        sources: Where the corpora are now, if they have moved.
        resume: A folder in which finished parts are kept.
    """
    if uses_own_code(run) or not all(corpus["origin"] for corpus in run["corpora"]):
        raise InputError("this run used its script's own learners or data, so only that script can repeat it")
    if sources and len(sources) != len(run["corpora"]):
        raise InputError(f"this run has {len(run['corpora'])} corpora, but {len(sources)} were given")
    if (kind := study_named(run["study"])) is Study:
        raise InputError(f"the study {run['study']!r} is a script's own, so only that script can repeat it")
    if odd := {*run["settings"], *kind.later_settings} ^ {part.name for part in fields(kind)}:
        raise InputError(f"the run's record is damaged: its settings lack or do not take {listing(sorted(odd))}")
    try:
        study = kind.from_record(run["settings"])
        for corpus in run["corpora"]:
            inspect.signature(load_corpus).bind(**corpus["origin"])
    except (TypeError, ValueError) as error:
        raise InputError(f"the run's record is damaged: {error}") from error
    datasets = [_dataset(corpus, sources[at] if sources else None) for at, corpus in enumerate(run["corpora"])]
    return study.run(*datasets, resume=resume)


def _dataset(recorded: Mapping[str, Any], source: PathLike | None) -> Dataset:
    corpus = replace(load_corpus(**recorded["origin"] | ({"source": source} if source else {})), name=recorded["name"])
    features = None if recorded["features"] == "table" else recorded["features"]
    if features and "extractors" not in recorded:  # Then these two names still meant openSMILE's.
        features = "+".join(PREFIX * (name in SET_NAMES) + name for name in features.split("+"))
    named = recorded.get("feature_columns", ())
    dataset = extract(corpus, features, skip_unreadable=bool(recorded["skipped"]), feature_columns=named)
    found = describe_data(dataset)
    if any(found[fact] != recorded[fact] for fact in ("clips", "speakers", "class_counts", "feature_count")):
        raise InputError(f"{corpus.origin['source']}: its clips or labels are not those that the run recorded")
    if found["fingerprint"] != recorded["fingerprint"]:
        note = (
            "its fingerprint differs from the recorded one, so audio, annotation or the features' last digits changed"
        )
        dataset = dataset.noting(f"{corpus.name}: {note}.")
    return dataset
