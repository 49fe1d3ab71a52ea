"""Running a study again from its record."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from serjax.core.mlp import Training
from serjax.corpora.load import load_corpus
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset, extract
from serjax.files import PathLike
from serjax.learners.training_data import describe_data
from serjax.studies.cross_corpus import cross_corpus_study
from serjax.studies.ensemble import ensemble_study
from serjax.studies.evaluate import evaluate
from serjax.studies.record import uses_own_code
from serjax.studies.results import Results
from serjax.studies.sweep import sweep

_STUDIES: dict[str, Callable[..., Results]] = {
    "ensemble": ensemble_study,
    "cross-corpus": cross_corpus_study,
    "evaluate": evaluate,
    "sweep": sweep,
}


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
    if run["study"] not in _STUDIES:
        raise InputError(f"there is no study {run['study']!r}, so only the script of this run can repeat it")
    study, settings = _STUDIES[run["study"]], dict(run["settings"])
    _, *parameters = inspect.signature(study).parameters
    if odd := set(settings) ^ set(parameters) - {"resume"}:
        raise InputError(f"the run's record is damaged: its settings lack or do not take {listing(sorted(odd))}")
    try:
        settings |= {"training": Training(**settings["training"])} if "training" in settings else {}
        for corpus in run["corpora"]:
            inspect.signature(load_corpus).bind(**corpus["origin"])
    except (TypeError, ValueError) as error:
        raise InputError(f"the run's record is damaged: {error}") from error
    datasets = [_dataset(corpus, sources[at] if sources else None) for at, corpus in enumerate(run["corpora"])]
    settings |= {"resume": resume} if "resume" in parameters else {}
    return study(datasets if study is cross_corpus_study else datasets[0], **settings)


def _dataset(recorded: Mapping[str, Any], source: PathLike | None) -> Dataset:
    corpus = replace(load_corpus(**recorded["origin"] | ({"source": source} if source else {})), name=recorded["name"])
    features = None if recorded["features"] == "table" else recorded["features"]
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
