"""Whole processes, against their peers."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import serjax
from experiments.benchmarks.measure import (
    CORPORA,
    FAU_AIBO_CLIPS,
    FOUR,
    PEERS,
    SCRATCH,
    Table,
    cold_and_warm,
    command,
    fau_aibo_like,
    process,
    ratio,
)
from serjax.corpora.corpus import FeatureMatrix

HEADER: list[object] = ["work", "cold", "warm", "peer", "ratio, cold", "ratio, warm", "UA, ours / peer's"]


def _saved_for_peers(name: str, labels: str | None = None, test_speakers: str | None = None) -> Path:
    dataset = serjax.extract(serjax.load_corpus(CORPORA / name, labels=labels))
    folds = np.full(len(dataset), -1)
    for at, split in enumerate(serjax.speaker_splits(dataset, test_speakers).folds):
        folds[split.test] = at
    data = serjax.as_data(dataset)
    np.savez(SCRATCH / "peer.npz", x=data.x, labels=data.labels, speakers=data.speakers, folds=folds)
    return SCRATCH / "peer.npz"


def _row(
    work: str, ours: list[object], peer: list[object], figures: tuple[str, str], times_ours: float = np.inf
) -> list[object]:
    """`figures` are patterns for the same UA in each side's output. A peer is stopped at `times_ours`."""
    cold, warm = cold_and_warm("-m", "serjax", *ours)
    theirs = process(*peer, deadline=times_ours * warm.seconds)
    uas = [re.search(rf"(?ms){pattern} +([\d.]+)", run.output) for pattern, run in zip(figures, (warm, theirs))]
    return [
        work,
        cold,
        warm,
        theirs,
        ratio(theirs, cold),
        ratio(theirs, warm),
        " / ".join(ua[1] if ua else "-" for ua in uas),
    ]


def ensemble() -> Table:
    voice = ["ensemble", CORPORA / "crema-d", "--labels", "voice", "--test-speakers", "1051-1091"]
    figures, script = ("^ensemble-avg", "ensemble-avg random basic"), PEERS / "ensemble.py"
    rows = [_row("CREMA-D voice", voice, [script, _saved_for_peers("crema-d", "voice", "1051-1091"), 5], figures)]
    for work, options in (("the same, with `--out --no-report`", ["--no-report"]), ("the same, with `--out`", [])):
        runs = cold_and_warm("-m", "serjax", *voice, "--out", SCRATCH / "run", "--overwrite", *options)
        rows.append([work, *runs, "", *(ratio(rows[0][3], run) for run in runs), ""])
    return [
        HEADER,
        *rows,
        _row("EmoDB", ["ensemble", CORPORA / "emodb"], [script, _saved_for_peers("emodb"), 5], figures),
    ]


def cross_corpus() -> Table:
    rows = []
    for work, folders, library, limit in (
        ("four corpora, scikit-learn", FOUR, "sklearn", np.inf),
        ("four corpora, Weka", FOUR, "weka", 20.5),
        ("EmoDB and nEMO, scikit-learn", FOUR[::2], "sklearn", np.inf),
    ):
        corpora = [serjax.load_corpus(folder) for folder in folders]
        poles = [
            [serjax.with_dimension(c, target).labels == "positive" for c in corpora]
            for target in ("arousal", "valence")
        ]
        np.savez(
            SCRATCH / "peer.npz",
            x=np.concatenate([serjax.extract(corpus, "emo_large").x for corpus in corpora]),
            corpus=np.repeat(np.arange(len(corpora)), [len(corpus) for corpus in corpora]),
            labels=np.array([np.concatenate(parts) for parts in poles], int),
        )
        ours, peer = (
            ["cross-corpus", *folders, "--normalizations", "none"],
            [PEERS / "cross_corpus.py", SCRATCH / "peer.npz", library],
        )
        rows.append(_row(work, ours, peer, ("^svm pool", "arousal svm pool"), limit))
    return [HEADER, *rows]


def evaluate() -> Table:
    rows = []
    for name in ("crema-d", "emodb"):
        ours, peer = (
            ["evaluate", CORPORA / name, "--features", "is09"],
            [PEERS / "recognizer.py", _saved_for_peers(name)],
        )
        rows.append(_row(name, ours, peer, ("^per-clip", "per-clip")))
    return [HEADER, *rows]


def _extract_afresh(folder: Path, features: str, programs: str) -> object:
    options = ["--features", features, "--out", SCRATCH / "features.parquet", "--overwrite"]
    return command(
        "extract", folder, *options, SERJAX_CACHE=tempfile.mkdtemp(dir=SCRATCH), JAX_COMPILATION_CACHE_DIR=programs
    )


def extract_is09() -> Table:
    ours = _extract_afresh(CORPORA / "crema-d", "is09", "")
    rows: Table = [["CREMA-D, IS09", "time", "over ours"], ["`serjax extract`, empty cache", ours, ""]]
    for way, name in (("loop", "a loop over `process_file`"), ("files", "`process_files` on both cores")):
        theirs = process(PEERS / "extraction.py", way, CORPORA / "crema-d", SCRATCH / "peer.npy")
        rows.append([name, theirs, ratio(theirs, ours)])
    again = [
        command("extract", CORPORA / "crema-d", "--out", SCRATCH / "features.parquet", "--overwrite") for _ in range(2)
    ]
    return [*rows, ["`serjax extract`, cached", again[1], ""]]


def extract_whisper() -> Table:
    corpus, programs = serjax.load_corpus(CORPORA / "emodb"), tempfile.mkdtemp(dir=SCRATCH)

    def ua(x: np.ndarray) -> str:
        table = FeatureMatrix(x, tuple(map(str, range(x.shape[1]))))
        return f"{serjax.evaluate(serjax.extract(replace(corpus, table=table)), modes=['per-clip']).table['ua'][0]:.1f}"

    cold, warm = (_extract_afresh(CORPORA / "emodb", "whisper-base", programs) for _ in range(2))
    rows: Table = [
        ["EmoDB, whisper-base", "time", "over ours, cold", "over ours, warm", "UA"],
        ["`serjax extract`, cold", cold, "", "", ""],
        ["`serjax extract`, warm", warm, "", "", ua(serjax.load_corpus(SCRATCH / "features.parquet").table.values)],
    ]
    for way, name in (
        ("padded", "transformers, padded, last layer's mean"),
        ("unpadded", "PyTorch, unpadded, all layers"),
    ):
        theirs = process(PEERS / "extraction.py", way, CORPORA / "emodb", SCRATCH / "peer.npy")
        rows.append([name, theirs, ratio(theirs, cold), ratio(theirs, warm), ua(np.load(SCRATCH / "peer.npy"))])
    return rows


def latency() -> Table:
    clip = SCRATCH / "clip.wav"
    soundfile.write(clip, np.resize(serjax.read_audio(str(CORPORA / "emodb/wav/03a01Fa.wav")).signal, 48000), 16000)
    in_python = (
        "import serjax, sys, timeit; model = serjax.load_model(sys.argv[1]); "
        "print(sorted(timeit.repeat(lambda: model.predict(sys.argv[2]), number=1, repeat=21))[10])"
    )
    rows: Table = [
        ["work", "cold", "warm", "from a loaded model"],
        ["`serjax --help`", *cold_and_warm("-m", "serjax", "--help"), ""],
    ]
    for features in ("is09", "whisper-base"):
        command("train", CORPORA / "crema-d", "--features", features, "--out", SCRATCH / "model", "--overwrite")
        loaded = float(process("-c", in_python, SCRATCH / "model", clip).output)
        runs = cold_and_warm("-m", "serjax", "predict", SCRATCH / "model", clip)
        rows.append(
            [f"`serjax predict`, one 3-second clip, {features} model of CREMA-D", *runs, f"{1000 * loaded:.0f} ms"]
        )
    return rows


def scale() -> Table:
    found: dict[str, list] = {}
    for times in (1, 10):
        data, tables = (
            fau_aibo_like(times * FAU_AIBO_CLIPS, times * 51),
            [SCRATCH / f"{name}.npz" for name in ("all", "a", "b", "c")],
        )
        data["labels"] = np.array(["anger", "fear", "neutral", "happiness", "sadness"])[data["labels"]]
        np.savez(tables[0], **data)
        for part, path in enumerate(tables[1:]):
            np.savez(path, **{name: array[data["speakers"] % 3 == part] for name, array in data.items()})
        split = ["--test-speakers", f"{28 * times}-{51 * times}"]
        for work, arguments in {
            "`ensemble`, two seeds": ["ensemble", tables[0], *split, "--seeds", 2],
            "`cross-corpus`, three corpora, the paper's protocol": [
                "cross-corpus",
                *tables[1:],
                "--normalizations",
                "none",
                "--learners",
                "svm,rf,nb",
            ],
            "`evaluate`": ["evaluate", tables[0], *split],
        }.items():
            found.setdefault(work, []).extend(
                cold_and_warm("-m", "serjax", *arguments)
                if times == 1
                else [command(*arguments, JAX_COMPILATION_CACHE_DIR=tempfile.mkdtemp(dir=SCRATCH))]
            )
    rows = [
        [work, *runs, ratio(runs[2], runs[0]), f"{runs[2].gibibytes / runs[0].gibibytes:.1f}x"]
        for work, runs in found.items()
    ]
    return [["work", "18,216 clips, cold", "warm", "182,160 clips, cold", "time, cold over cold", "memory"], *rows]


def extract_scale() -> Table:
    speech = np.concatenate([serjax.read_audio(str(path)).signal for path in sorted(CORPORA.glob("emodb/wav/*.wav"))])
    (folder := SCRATCH / "short").mkdir()
    rows: Table = [["work", "empty cache", "cached", "feature matrix"]]
    for count in (10_000, 100_000):
        for at in range(len(list(folder.iterdir())), count):
            soundfile.write(folder / f"{at}.wav", speech[200 * at : 200 * at + 1600], 16000)
        cache, arguments = tempfile.mkdtemp(dir=SCRATCH), [folder, "--out", SCRATCH / "features.parquet", "--overwrite"]
        runs = [command("extract", *arguments, SERJAX_CACHE=cache) for _ in range(2)]
        rows.append([f"IS09 of {count:,} clips", *runs, f"{count * 384 * 4 / 2**30:.2f} GiB"])
    soundfile.write(SCRATCH / "hour.wav", np.resize(speech, 3600 * 16000), 16000)
    return [*rows, ["whisper-small of one hour", _extract_afresh(SCRATCH / "hour.wav", "whisper-small", ""), "", ""]]


GROUPS = {
    work.__name__.replace("_", "-"): work
    for work in (ensemble, cross_corpus, evaluate, extract_is09, extract_whisper, latency, scale, extract_scale)
}
