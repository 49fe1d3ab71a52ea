"""The tables of accuracy in the docs."""

import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
import soundfile

import serjax
from experiments.benchmarks.measure import CORPORA, DOCS, FOUR, SCRATCH, Table, command
from serjax.reports.drawing import render
from serjax.reports.tables import result_tables

LICENCES = {
    **dict.fromkeys(("is09", "emo_large"), "not settled"),
    **dict.fromkeys(("egemaps", "emobase", "is10", "compare"), "non-commercial"),
    **dict.fromkeys(("whisper-tiny", "whisper-base", "whisper-small"), "Apache-2.0"),
    **dict.fromkeys(("whisper-base:speech", "wav2vec2-base-960h"), "Apache-2.0"),
    "whisper-large-v3-turbo:layers=0-16": "MIT",
}
# On two cores, these would take most of an hour for all four corpora.
FEWER_CORPORA = {"whisper-small": 1, "wav2vec2-base-960h": 3, "whisper-large-v3-turbo:layers=0-16": 1}


def _dataset(name: str, features: str, labels: str | None = None) -> serjax.Dataset:
    return serjax.extract(serjax.load_corpus(CORPORA / name, labels=labels), features)


def _five_label_sets(features: str) -> list[serjax.Dataset]:
    return [*(_dataset(folder.name, features) for folder in FOUR), _dataset("crema-d", features, "voice")]


def ensemble_accuracy() -> Table:
    voice = serjax.ensemble_study(_dataset("crema-d", "is09", "voice"), test_speakers="1051-1091")
    soft = serjax.ensemble_study(_dataset("crema-d", "is09", "voice"), test_speakers="1051-1091", soft_labels=True)
    tables = [
        found.table.set_index(list(found.key_names))
        for found in (voice, soft, serjax.ensemble_study(_dataset("emodb", "is09")))
    ]
    rows: Table = [["system", "grouping", "CREMA-D voice", "the same, soft labels", "EmoDB"]]
    for system in dict.fromkeys(keys[:2] for keys in voice.cells):
        cells = [[table.loc[*system, view] for view in ("basic", "cshe")] for table in tables]
        rows.append([*system, *(" / ".join(f"{cell.ua:.1f} ±{cell.ua_sd:.1f}" for cell in pair) for pair in cells)])
    return rows


def recognizer_accuracy() -> Table:
    rows: Table = [
        [
            "features",
            "EmoDB",
            "RAVDESS",
            "nEMO",
            "CREMA-D acted",
            "CREMA-D voice",
            "mean",
            "calibration error on CREMA-D acted; voice",
        ]
    ]
    for features in ("is09", "whisper-base:speech"):
        runs = [serjax.evaluate(dataset) for dataset in _five_label_sets(features)]
        uas = np.array([run.table["ua"] for run in runs])
        errors = "; ".join(
            " / ".join(f"{error:.3f}" for error in run.run["calibration_error"].values()) for run in runs[3:]
        )
        rows.append([features, *(f"{clip:.1f} / {speaker:.1f}" for clip, speaker in (*uas, uas.mean(axis=0))), errors])
    return rows


def augment_accuracy() -> Table:
    datasets = _five_label_sets("whisper-base:speech")
    uas = [serjax.evaluate(dataset, modes=["per-clip"], augment=True).table["ua"][0] for dataset in datasets]
    header: list[object] = ["EmoDB", "RAVDESS", "nEMO", "CREMA-D acted", "CREMA-D voice", "mean"]
    return [header, [f"{ua:.1f}" for ua in (*uas, np.mean(uas))]]


def bfloat16() -> Table:
    exact, rounded = (_dataset("emodb", f"whisper-base:speech{option}") for option in ("", ":bfloat16"))
    split = serjax.speaker_splits(exact).folds[0]
    model = serjax.train(exact.take(split.train))
    answers = [model.probabilities(dataset.x[split.test]).argmax(axis=1) for dataset in (exact, rounded)]
    uas = (f"{serjax.evaluate(dataset, modes=['per-clip']).table['ua'][0]:.1f}" for dataset in (exact, rounded))
    return [
        ["EmoDB's UA in float32", "in bfloat16", "a float32 model's answers that bfloat16 features change"],
        [*uas, f"{np.sum(answers[0] != answers[1])} of {len(answers[0])}"],
    ]


def _feature_set(name: str) -> list[object]:
    options = ["--features", name, "--out", SCRATCH / "features.parquet", "--overwrite"]
    took = command("extract", CORPORA / "emodb", *options, SERJAX_CACHE=tempfile.mkdtemp(dir=SCRATCH))
    datasets = [serjax.extract(serjax.load_corpus(SCRATCH / "features.parquet"))]
    datasets += [_dataset(folder.name, name) for folder in FOUR[1 : FEWER_CORPORA.get(name)]]
    runs = (serjax.evaluate(dataset, learner="recognizer-exact", modes=["per-clip"]) for dataset in datasets)
    uas = [f"{run.table['ua'][0]:.1f}" for run in runs]
    return [f"`{name}`", f"{datasets[0].x.shape[1]:,}", took, LICENCES[name], *uas, *["-"] * (4 - len(uas))]


def feature_sets() -> Table:
    header: list[object] = ["set", "size", "EmoDB's 25 minutes take", "licence"]
    return [[*header, "EmoDB", "RAVDESS", "nEMO", "CREMA-D acted"], *map(_feature_set, LICENCES)]


def _mean_rows(features: str, normalizations: list[str], **options: list[str]) -> Table:
    datasets = [_dataset(folder.name, features) for folder in FOUR]
    table = serjax.cross_corpus_study(datasets, normalizations=normalizations, **options).table.query("test == 'mean'")
    rows: Table = []
    for (learner, strategy), part in table.groupby(["learner", "strategy"], sort=False):
        by_name = {name: " / ".join(f"{ua:.1f}" for ua in found["ua"]) for name, found in part.groupby("normalization")}
        rows.append([features, learner, strategy, *(by_name[name] for name in normalizations)])
    return rows


def cross_corpus_accuracy() -> Table:
    ransac = [
        row for row in _mean_rows("emo_large", ["corpus"], learners=["svm"], additions=["ransac"]) if "ransac" in row
    ]
    return [
        ["features", "learner", "strategy", "none", "corpus", "speaker", "cshe"],
        *_mean_rows(
            "emo_large",
            ["none", "corpus", "speaker", "cshe"],
            learners=["svm", "rf", "nb", "nb-exact"],
            additions=["weighted-vote"],
        ),
        *([*row[:3], "", row[3], "", ""] for row in ransac),
    ]


def cross_corpus_ridge() -> Table:
    rows = [_mean_rows(name, ["corpus", "speaker"], learners=["ridge"]) for name in ("emo_large", "whisper-base")]
    return [["features", "learner", "strategy", "corpus", "speaker"], *rows[0], *rows[1]]


def table4() -> Table:
    """It also draws the docs' Figure 1."""
    datasets = [_dataset(folder.name, "emo_large") for folder in FOUR]
    results = serjax.cross_corpus_study(datasets, normalizations=["none"])
    (DOCS / "figures/figure1.png").write_bytes(render(serjax.CrossCorpusStudy.charts(results)[0])["png"])
    table = result_tables(results)[1]
    learners = [name for name, width in table.groups for _ in range(width)]
    header = [f"{learner} {column}".strip() for learner, column in zip(learners, table.columns)]
    return [header, *([f"**{row[0]}**", *[""] * (len(header) - 1)] if len(row) == 1 else row for row in table.rows)]


def additions() -> Table:
    """RANSAC with a fifth of the training labels flipped, and similarity weighting with a corpus of noise."""
    datasets, rng = [_dataset(folder.name, "emo_large") for folder in FOUR[:3]], np.random.default_rng(0)
    options = {"learners": ["svm"], "normalizations": ["corpus"]}
    flipped = []
    for dataset in datasets:
        poles = {
            target: serjax.with_dimension(dataset.corpus, target).labels == "positive"
            for target in ("arousal", "valence")
        }
        ratings = {target: (pole ^ (rng.random(len(pole)) < 0.2)) - 0.5 for target, pole in poles.items()}
        flipped.append(replace(dataset, corpus=replace(dataset.corpus, clips=dataset.corpus.clips.assign(**ratings))))
    with_flips = pd.concat(
        serjax.cross_corpus_study(
            [clean, *flipped[:at], *flipped[at + 1 :]], additions=["ransac"], **options
        ).table.query(f"test == '{clean.corpus.name}'")
        for at, clean in enumerate(datasets)
    )
    manifest = serjax.synthesise_corpus(
        SCRATCH / "noise", speakers=10, clips=dict.fromkeys(("anger", "happiness", "neutral", "sadness"), 10)
    )
    for path in manifest.parent.glob("*.wav"):
        soundfile.write(path, rng.normal(0, rng.uniform(0.01, 0.2), rng.integers(16000, 48000)), 16000)
    noise = serjax.extract(serjax.load_corpus(manifest), "emo_large")
    with_noise = serjax.cross_corpus_study([*datasets, noise], additions=["weighted-vote"], **options).table
    with_noise = with_noise.query("test not in ('noise', 'mean')")

    def mean(table: pd.DataFrame, strategy: str) -> str:
        return f"{strategy}: " + " / ".join(
            f"{ua:.1f}" for ua in table[table["strategy"] == strategy].groupby("target")["ua"].mean()
        )

    return [
        ["condition", "without the addition", "with it"],
        ["a fifth of the training labels flipped", mean(with_flips, "pool"), mean(with_flips, "ransac")],
        ["one training corpus is white noise with labels", mean(with_noise, "vote"), mean(with_noise, "weighted-vote")],
    ]


GROUPS = {
    work.__name__.replace("_", "-"): work
    for work in (
        ensemble_accuracy,
        recognizer_accuracy,
        augment_accuracy,
        bfloat16,
        feature_sets,
        table4,
        cross_corpus_accuracy,
        cross_corpus_ridge,
        additions,
    )
}
