"""One function a command, each a thin layer over the Python API, whose names load when first used."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import serjax
from serjax.errors import printable
from serjax.files import atomic_path, cache_folder
from serjax.hosts import host_share
from serjax.progress import log

if TYPE_CHECKING:
    from serjax import Corpus, Dataset, Results


def _given(arguments: Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names.split() if getattr(arguments, name) is not None}


def _reading_options(arguments: Namespace) -> dict[str, Any]:
    pairs: dict[str, Any] = {"columns": dict(arguments.column), "merge": dict(arguments.merge)}
    pairs["labels"] = ",".join(arguments.labels) or None
    pairs["scale"] = {name: ends for name, _, ends in (text.rpartition("=") for text in arguments.scale)}
    pairs["ratings"] = getattr(arguments, "ratings", ())
    pairs["allow_shared_speakers"] = getattr(arguments, "allow_shared_speakers", False)
    return (
        _given(arguments, "pattern drop keep assume_speakers metadata where")
        | pairs
        | _feature_columns(arguments, joined=False)
    )


def _feature_columns(arguments: Namespace, joined: bool) -> dict[str, Any]:
    """They are of the table that --features names if there is one, and otherwise of the corpus."""
    from serjax.features.sets import names_a_table

    has_table = any(map(names_a_table, _listed([getattr(arguments, "features", None) or ""])))
    return {"feature_columns": arguments.feature_columns} if has_table == joined else {}


def _listed(texts: list[str]) -> list[str]:
    """Names between commas. A path that exists may hold commas itself."""
    names = (name.strip() for text in texts for name in ([text] if os.path.exists(text) else text.split(",")))
    return list(dict.fromkeys(filter(None, names)))


def _corpus(arguments: Namespace, source: str) -> "Corpus":
    return serjax.load_corpus(source, **_reading_options(arguments))


def _dataset(arguments: Namespace, corpus: "Corpus", features: str | None = None) -> "Dataset":
    skip, default = arguments.skip_unreadable, arguments.default_features
    named = _feature_columns(arguments, joined=True)
    return serjax.extract(corpus, features or arguments.features, skip_unreadable=skip, default=default, **named)


def _claimed(arguments: Namespace, out: Path | str | None) -> AbstractContextManager[None]:
    from serjax.reports.run_folder import claimed

    return claimed(out, arguments.overwrite) if out else nullcontext()


def _study(arguments: Namespace, study: Callable[[], "Results"], out: Path | str | None = None) -> None:
    out = out or arguments.out
    with _claimed(arguments, out):
        results = study()
        # Saved first, so that a closed pipe cannot lose the run. Printed even if saving fails.
        try:
            if out:
                serjax.save_results(results, out, overwrite=arguments.overwrite, report=not arguments.no_report)
        finally:
            if host_share()[0] == 0:
                with suppress(BrokenPipeError):  # It must not hide a failure to save.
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


def _corpora(arguments: Namespace, sources: list[str] | None = None) -> list["Corpus"]:
    from serjax.corpora.several import load_corpora

    return load_corpora(sources or arguments.corpora, **_reading_options(arguments))


def _label_map(arguments: Namespace) -> dict[str, str] | None:
    from serjax.corpora.dimensions import parse_label_map

    return {label: signs for text in arguments.map for label, signs in parse_label_map(text).items()} or None


def cross_corpus(arguments: Namespace) -> None:
    from serjax.studies.cross_corpus import check_early

    corpora = _corpora(arguments)
    options = _given(arguments, "learners normalizations targets additions ratings")
    options["label_map"] = _label_map(arguments)
    check_early(corpora, **options)

    def study() -> "Results":
        datasets = [_dataset(arguments, corpus) for corpus in corpora]
        return serjax.cross_corpus_study(datasets, seeds=arguments.seeds, resume=arguments.out, **options)

    _study(arguments, study)


def demo(arguments: Namespace) -> None:
    outs = [arguments.out and Path(arguments.out, study) for study in ("ensemble", "cross-corpus")]
    with _claimed(arguments, outs[1]), tempfile.TemporaryDirectory() as folder:

        def synthetic(name: str, **shape: Any) -> "Dataset":
            return serjax.extract(serjax.load_corpus(serjax.synthesise_corpus(Path(folder, name), **shape)))

        _study(arguments, lambda: serjax.ensemble_study(synthetic("synthetic"), folds=2, seeds=3), outs[0])
        print()
        clips = dict.fromkeys(("anger", "happiness", "neutral", "sadness"), 4)
        corpora = [
            synthetic(f"synth-{name}", speakers=6, clips=clips, seed=seed) for seed, name in enumerate("abcd", 1)
        ]
        _study(arguments, lambda: serjax.cross_corpus_study(corpora), outs[1])


def inspect(arguments: Namespace) -> None:
    from serjax.reports.inspection import format_inspection

    print(format_inspection(serjax.inspect_corpus(_corpus(arguments, arguments.corpus))))


def _refuse_to_replace(arguments: Namespace) -> None:
    if Path(arguments.out).exists() and not arguments.overwrite:
        raise serjax.InputError(f"{arguments.out} exists already. Choose another name, or give --overwrite")


def extract(arguments: Namespace) -> None:
    from serjax.features.export import check_format

    check_format(arguments.out)
    _refuse_to_replace(arguments)
    dataset = _dataset(arguments, _corpus(arguments, arguments.corpus))
    for note in dataset.corpus.notes:
        log.warning("%s", printable(note))
    if host_share()[0] == 0:
        serjax.save_features(dataset, arguments.out)
        print(f"{arguments.out}: {len(dataset):,} clips, {dataset.x.shape[1]:,} features")


def _recipe_options(arguments: Namespace) -> dict[str, Any]:
    from serjax.features.conditions import listed_copies

    options = {"target": arguments.target, "label_map": _label_map(arguments), "soft_labels": not arguments.hard_labels}
    return options | {
        "ratings": arguments.ratings,
        "augment": listed_copies(arguments.augment_with) or arguments.augment,
    }


def evaluate(arguments: Namespace) -> None:
    from serjax.features.sets import find_extractors, names_a_table

    roles = arguments.corpora, _listed(arguments.train_on), _listed(arguments.also_train_on)
    sources = {os.path.realpath(source): source for role in roles for source in role}
    loaded = dict(zip(sources, _corpora(arguments, list(sources.values()))))
    tested, alone, also = ([loaded[os.path.realpath(source)] for source in role] for role in roles)
    options = _recipe_options(arguments)
    options |= _given(
        arguments, "test_speakers folds hold_out seeds learners learning_curve modes by conditions importance"
    )
    serjax.Evaluation(train_on=range(len(alone)), also_train_on=range(len(also)), **options).check(tested)
    sets = _listed([arguments.features or ""])
    _ = [find_extractors(name) for name in sets if not names_a_table(name)]

    def study() -> "Results":
        datasets = {id(c): [_dataset(arguments, c, name) for name in sets or [""]] for c in loaded.values()}
        first, train_on, also_train_on = (
            [one for c in role for one in datasets[id(c)]] for role in (tested, alone, also)
        )
        return serjax.evaluate(*first, train_on=train_on, also_train_on=also_train_on, resume=arguments.out, **options)

    _study(arguments, study)


def score(arguments: Namespace) -> None:
    from serjax.features.conditions import listed_conditions

    model = serjax.load_model(arguments.model)
    model = model.with_features(arguments.features) if arguments.features else model
    options = _given(arguments, "modes by importance ratings")
    corpora = _corpora(Namespace(**vars(arguments) | {"ratings": list(model.units)}))
    options |= {"conditions": listed_conditions(arguments.conditions), "label_map": _label_map(arguments)}

    def study() -> "Results":
        datasets = [model.dataset_of(corpus, arguments.skip_unreadable) for corpus in corpora]
        return serjax.score(arguments.model, *datasets, **options)

    _study(arguments, study)


def train(arguments: Namespace) -> None:
    from serjax.learners.rated import find_target
    from serjax.models.recipe import describe_recipe
    from serjax.reports.recognizer import format_model

    _refuse_to_replace(arguments)
    options = _recipe_options(arguments)
    target = find_target(arguments.target, options["label_map"], arguments.ratings)
    describe_recipe(arguments.learner, target)
    corpora = _corpora(arguments)
    for corpus in corpora:
        _ = target.outputs(target.labelled(corpus)), corpus.speakers
    model = serjax.train(*(_dataset(arguments, corpus) for corpus in corpora), learner=arguments.learner, **options)
    if host_share()[0] == 0:
        serjax.save_model(model, arguments.out)
        print(format_model(model, arguments.out))


def predict(arguments: Namespace) -> None:
    from serjax.corpora.columns import Wanted
    from serjax.models.recordings import as_corpus
    from serjax.reports.recognizer import format_predictions

    model = serjax.load_model(arguments.model)
    model = model.with_features(arguments.features) if arguments.features else model
    reading = Wanted(dict(arguments.column), known_features=model.columns), arguments.pattern, arguments.assume_speakers
    enrolment = as_corpus(arguments.enrol, *reading) if arguments.enrol else None
    options = _given(arguments, "mode prior window skip_unreadable")
    table = model.predict(as_corpus(arguments.audio, *reading), enrolment=enrolment, **options)
    if model.about["synthetic"]:
        log.warning("this model was trained on synthetic audio")
    for line in table.attrs["skipped"]:
        log.warning("left out %s", printable(line))
    sys.stdout.write(format_predictions(model, table, as_csv=not sys.stdout.isatty()))


def compare(arguments: Namespace) -> None:
    from serjax.reports.csv_files import write_csv
    from serjax.reports.latex import tabular
    from serjax.reports.tables import difference_table, marked
    from serjax.reports.terminal import format_comparison
    from serjax.studies.caveats import caveats_of, tags_of

    if arguments.out:
        _refuse_to_replace(arguments)
    runs, short = [serjax.load_results(run) for run in arguments.runs], [Path(run).name for run in arguments.runs]
    names = short if len(set(short)) == len(short) else [f"run{number}" for number in range(1, len(runs) + 1)]
    table = serjax.compare(*runs, names=names, select=dict(arguments.select), baseline=dict(arguments.baseline))
    if arguments.out and arguments.out.lower().endswith(".tex"):
        differences = marked(difference_table(table), caveats_of(*(run.run for run in runs)))
        with atomic_path(arguments.out) as partial:
            partial.write_text(tabular(differences), encoding="utf-8")
    elif arguments.out:
        write_csv(table.assign(**tags_of(*(run.run for run in runs))), arguments.out)
    print(format_comparison(table, runs))


def repeat(arguments: Namespace) -> None:
    from serjax.reports.run_folder import read_run

    run = read_run(arguments.run)
    _study(arguments, lambda: serjax.repeat(run, arguments.corpora, resume=arguments.out))


def cache(arguments: Namespace) -> None:
    from serjax.features.cache import cache_sizes, clear_cache

    if arguments.clear:
        clear_cache()
    print(cache_folder(), *(f"{part}: {size / 2**20:,.1f} MiB" for part, size in cache_sizes().items()), sep="\n")
