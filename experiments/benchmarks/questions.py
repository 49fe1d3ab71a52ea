"""The docs' tables of what reviewers ask: other corpora, groups of speakers, unseen sentences and degraded audio."""

import serjax
from experiments.benchmarks.measure import CORPORA, FOUR, Table

PER_CLIP = {"modes": ["per-clip"], "learner": "recognizer-exact"}
CONDITIONS = ("noise:10", "pink:10", "babble:10", "telephone", "reverb:0.5", "speed:1.1", "gain:-20")


def _dataset(name: str, features: str = "whisper-tiny") -> serjax.Dataset:
    return serjax.extract(serjax.load_corpus(CORPORA / name), features)


def _figures(results: serjax.Results, **keys: str) -> list[str]:
    return [*map(serjax.Figures(results).full, results.select(**keys))]


def categories() -> Table:
    datasets = [_dataset(folder.name, "is09") for folder in FOUR]
    alone = [
        serjax.evaluate(tested, train_on=[other for other in datasets if other is not tested], **PER_CLIP)
        for tested in datasets
    ]
    study = serjax.cross_corpus_study(datasets, targets=["category"], learners=["ridge"], normalizations=["corpus"])
    return [
        ["tested on", *(dataset.corpus.name for dataset in datasets)],
        ["`--train-on` the other three", *(f"{_figures(run)[0]} of {len(run.classes)} classes" for run in alone)],
        *(
            [f"`cross-corpus`, {len(study.classes)} classes: ridge {name}", *_figures(study, strategy=name)[:4]]
            for name in ("vote", "pool")
        ),
    ]


def also_train_on() -> Table:
    datasets = [_dataset(folder.name) for folder in FOUR[:3]]
    runs = [serjax.evaluate(*datasets, also_train_on=others, **PER_CLIP) for others in ((), datasets)]
    gains = serjax.compare(*runs).itertuples()
    return [
        ["training", *runs[0].table["corpus"]],
        *([name, *(f"{ua:.1f}" for ua in run.table["ua"])] for name, run in zip(("alone", "with the other two"), runs)),
        ["gain", *(f"{gain.difference:+.1f} [{gain.low:+.1f}, {gain.high:+.1f}]" for gain in gains)],
    ]


def groups() -> Table:
    dataset = _dataset("crema-d", "is09")
    run = serjax.evaluate(dataset, by=["sex", "age"], **PER_CLIP)
    return [
        ["CREMA-D acted", "UA"],
        *([f"`{group}`", figure] for group, figure in zip(run.table["group"], _figures(run))),
        *(
            [f"`{gap.group}` less `{gap.against}`", f"{gap.difference:+.1f} [{gap.low:+.1f}, {gap.high:+.1f}]"]
            for gap in serjax.group_gaps(run).itertuples()
        ),
        ["`--hold-out sentence`", *_figures(serjax.evaluate(dataset, hold_out="sentence", **PER_CLIP))],
    ]


def conditions() -> Table:
    sets = ("is09", "whisper-tiny")
    datasets = [_dataset("emodb", name) for name in sets]
    runs = [serjax.evaluate(*datasets, conditions=CONDITIONS, augment=on, **PER_CLIP) for on in (False, True)]
    columns = [run.table.query(f"features == '{name}'")["ua"] for name in sets for run in runs]
    return [
        ["EmoDB", *(name + more for name in sets for more in ("", " with `--augment`"))],
        *([f"`{name}`", *(f"{ua:.1f}" for ua in uas)] for name, *uas in zip(("clean", *CONDITIONS), *columns)),
    ]


GROUPS = {work.__name__.replace("_", "-"): work for work in (categories, also_train_on, groups, conditions)}
