"""One function a command, each a thin layer over the Python API, whose names load when first used."""

import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import serjax
from serjax.hosts import host_share

if TYPE_CHECKING:
    from serjax import Corpus, Dataset, Results


def _given(arguments: Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names.split() if getattr(arguments, name) is not None}


def _corpus(arguments: Namespace, source: str) -> "Corpus":
    options = _given(arguments, "labels pattern drop keep assume_speakers")
    return serjax.load_corpus(source, columns=dict(arguments.column), merge=dict(arguments.merge), **options)


def _dataset(arguments: Namespace, corpus: "Corpus") -> "Dataset":
    skip, default = arguments.skip_unreadable, arguments.default_features
    return serjax.extract(corpus, arguments.features, skip_unreadable=skip, default=default)


def _study(arguments: Namespace, study: Callable[[], "Results"], out: Path | str | None = None) -> None:
    from serjax.reports.run_folder import claim_folder

    out = out or arguments.out
    if out:
        claim_folder(out, arguments.overwrite)
    results = study()
    # Saved first, so that a closed pipe cannot lose the run. Printed even if saving fails.
    try:
        if out:
            serjax.save_results(results, out, overwrite=arguments.overwrite, report=not arguments.no_report)
    finally:
        if host_share()[0] == 0:
            print(serjax.format_results(results))


def ensemble(arguments: Namespace) -> None:
    from serjax.studies.within_corpus import check_early

    corpus = _corpus(arguments, arguments.corpus)
    check_early(corpus, arguments.test_speakers, arguments.folds)
    training = serjax.Training(**_given(arguments, "hidden epochs min_steps learning_rate"))
    options = _given(arguments, "test_speakers folds seeds members out_of_fold cshe_target soft_labels")
    _study(
        arguments,
        lambda: serjax.ensemble_study(_dataset(arguments, corpus), training=training, resume=arguments.out, **options),
    )


def demo(arguments: Namespace) -> None:
    out = arguments.out and Path(arguments.out)
    with tempfile.TemporaryDirectory() as folder:
        skewed = serjax.extract(serjax.load_corpus(serjax.synthesise_corpus(Path(folder, "synthetic"))))
        _study(arguments, lambda: serjax.ensemble_study(skewed, folds=2, seeds=3), out and out / "ensemble")
