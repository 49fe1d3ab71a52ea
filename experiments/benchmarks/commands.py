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
    Run,
    Table,
    cold_and_warm,
    command,
    fau_aibo_like,
    median,
    process,
    ratio,
)
from serjax.corpora.corpus import FeatureMatrix

HEADER: list[object] = ["work", "cold", "warm", "peer", "ratio, cold", "ratio, warm", "UA, ours / peer's"]
_VOICE: list[object] = ["ensemble", CORPORA / "crema-d", "--labels", "voice", "--test-speakers", "1051-1091"]


def _saved_for_peers(
    name: str | Path, labels: str | None = None, test_speakers: str | None = None, features: str = "is09"
) -> Path:
    dataset = serjax.extract(serjax.load_corpus(CORPORA / name, labels=labels), features)
    folds = np.full(len(dataset), -1)
    for at, split in enumerate(serjax.speaker_splits(dataset, test_speakers).folds):
        folds[split.test] = at
    data, path = serjax.as_data(dataset), SCRATCH / f"{Path(name).stem}-{features}.npz"
    np.savez(path, x=data.x, labels=data.labels, speakers=data.speakers, folds=folds)
    return path


def _pooled_for_peers(folders: list[Path]) -> Path:
    corpora = [serjax.load_corpus(folder) for folder in folders]
    poles = [
        [serjax.with_dimension(c, target).labels == "positive" for c in corpora] for target in ("arousal", "valence")
    ]
    np.savez(
        SCRATCH / "peer.npz",
        x=np.concatenate([serjax.extract(corpus, "emo_large").x for corpus in corpora]),
        corpus=np.repeat(np.arange(len(corpora)), [len(corpus) for corpus in corpora]),
        labels=np.array([np.concatenate(parts) for parts in poles], int),
    )
    return SCRATCH / "peer.npz"


def against_peer(
    work: str, ours: list[object], peer: list[object], figures: tuple[str, str], times_ours: float = np.inf
) -> list[object]:
    """`figures` are patterns for the same UA in each side's output. A peer is stopped at `times_ours`."""
    cold, warm = cold_and_warm("-m", "serjax", *ours)
    theirs = median(*peer, deadline=times_ours * warm.seconds)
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


def _forty_classes() -> Path:
    """400 clips of ten speakers, with IS09's width."""
    rng, clips = np.random.default_rng(0), np.arange(400)
    x = rng.normal(0, 0.25, (40, 384))[clips % 40] + rng.normal(size=(400, 384))
    np.savez(path := SCRATCH / "forty.npz", x=x, labels=[f"class {n}" for n in clips % 40], speakers=clips // 40)
    return path


def ensemble() -> Table:
    figures, script = ("^ensemble-avg", "ensemble-avg random basic"), PEERS / "ensemble.py"
    peer = [script, _saved_for_peers("crema-d", "voice", "1051-1091"), 5]
    rows = [HEADER, against_peer("CREMA-D voice", _VOICE, peer, figures)]
    forty = _forty_classes()
    for work, source in (("EmoDB", FOUR[0]), ("nEMO", FOUR[2]), ("400 clips in 40 classes, one seed", forty)):
        seeds, features = (1, "") if source == forty else (5, "is09")
        peer = [script, _saved_for_peers(source.absolute(), features=features), seeds]
        rows.append(against_peer(work, ["ensemble", source, "--seeds", seeds], peer, figures))
    return rows


def _pooling(work: str, folders: list[Path], library: str, times_ours: float = np.inf) -> list[object]:
    ours = ["cross-corpus", *folders, "--normalizations", "none"]
    peer = [PEERS / "cross_corpus.py", _pooled_for_peers(folders), library]
    return against_peer(work, ours, peer, ("^svm pool", "arousal svm pool"), times_ours)


def cross_corpus() -> Table:
    return [HEADER, _pooling("four corpora", FOUR, "sklearn"), _pooling("EmoDB and nEMO", FOUR[::2], "sklearn")]


def cross_corpus_weka() -> Table:
    return [HEADER, _pooling("four corpora", FOUR, "weka", 20.5)]


def evaluate() -> Table:
    rows = []
    for name in ("crema-d", "emodb", "nemo"):
        ours, peer = (
            ["evaluate", CORPORA / name, "--features", "is09"],
            [PEERS / "recognizer.py", _saved_for_peers(name)],
        )
        rows.append(against_peer(name, ours, peer, ("^per-clip", "per-clip")))
    return [HEADER, *rows]


def grid() -> Table:
    sets = ("is09", "egemaps", "whisper-tiny")
    ours = ["evaluate", *FOUR[:3], "--features", ",".join(sets), "--learners", "recognizer-exact,svm,ensemble"]
    peer = [PEERS / "grid.py", *(_saved_for_peers(folder.name, features=name) for folder in FOUR[:3] for name in sets)]
    return [
        HEADER,
        against_peer("27 cells in both modes", ours, peer, ("^recognizer-exact", "emodb-is09 recognizer per-clip")),
    ]


def _extract_afresh(folder: Path, features: str, programs: str) -> Run:
    options = ["--features", features, "--out", SCRATCH / "features.parquet", "--overwrite"]
    return command(
        "extract", folder, *options, SERJAX_CACHE=tempfile.mkdtemp(dir=SCRATCH), JAX_COMPILATION_CACHE_DIR=programs
    )


def _by_opensmile(features: str, folders: list[Path], way: str = "pool") -> Run:
    return process(PEERS / "extraction.py", way, features, SCRATCH / "peer.npy", *folders)


def _from_audio(*arguments: object) -> Run:
    return command(*arguments, SERJAX_CACHE=tempfile.mkdtemp(dir=SCRATCH))


def _decoded_row(features: str) -> list[object]:
    ours, theirs = (float(process(PEERS / "decoded.py", side, features, FOUR[-1]).output) for side in ("ours", "peer"))
    return [f"{features} of 1,000 decoded clips, warm", f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}x"]


def extract_acoustic() -> Table:
    """A peer's study is its extraction and then its script, as two processes."""
    crema_d, rows, extracted = FOUR[-1:], [], {}
    for features, ways in (("is09", ["pool", "files"]), ("emo_large", ["pool"])):
        ours = _extract_afresh(crema_d[0], features, "")
        extracted[features] = min(_by_opensmile(features, crema_d, way) for way in ways)
        rows += [[f"{features} of CREMA-D", ours, extracted[features], ratio(extracted[features], ours)]]
        rows += [_decoded_row(features)]
    for work, arguments, peers in (
        (
            "from CREMA-D's audio to the ensemble study's tables",
            _VOICE,
            [extracted["is09"], process(PEERS / "ensemble.py", _saved_for_peers("crema-d", "voice", "1051-1091"), 5)],
        ),
        (
            "from four corpora's audio to the cross-corpus study's tables",
            ["cross-corpus", *FOUR, "--normalizations", "none"],
            [
                extracted["emo_large"],
                _by_opensmile("emo_large", FOUR[:-1]),
                process(PEERS / "cross_corpus.py", _pooled_for_peers(FOUR), "sklearn"),
            ],
        ),
    ):
        ours, theirs = _from_audio(*arguments), Run(sum(p.seconds for p in peers), max(p.gibibytes for p in peers), "")
        rows.append([work, ours, theirs, ratio(theirs, ours)])
    programs = tempfile.mkdtemp(dir=SCRATCH)
    ours = [_extract_afresh(FOUR[0], "is09", programs) for _ in range(2)][1]
    theirs = _extract_afresh(FOUR[0], "opensmile:is09", programs)
    rows.append(["is09 of EmoDB, programs cached, against `opensmile:is09`", ours, theirs, ratio(theirs, ours)])
    return [["work", "serjax", "peer", "ratio"], *rows]


def extract_whisper() -> Table:
    corpus, programs = serjax.load_corpus(CORPORA / "emodb"), tempfile.mkdtemp(dir=SCRATCH)

    def ua(x: np.ndarray) -> str:
        table = FeatureMatrix(x, tuple(map(str, range(x.shape[1]))))
        run = serjax.evaluate(serjax.extract(replace(corpus, table=table)), learner="recognizer-exact")
        return f"{run.table['ua'][0]:.1f}"

    cold, *runs = (_extract_afresh(FOUR[0], "whisper-base", programs) for _ in range(4))
    warm, exact = sorted(runs)[1], ua(serjax.load_corpus(SCRATCH / "features.parquet").table.values)
    theirs = median(PEERS / "extraction.py", "unpadded", "whisper-base", SCRATCH / "peer.npy", FOUR[0])
    uas = f"{exact} / {ua(np.load(SCRATCH / 'peer.npy'))}"
    return [HEADER, ["whisper-base of EmoDB", cold, warm, theirs, ratio(theirs, cold), ratio(theirs, warm), uas]]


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
    for features in ("is09", "whisper-base:speech"):
        options = ["--features", features, "--out", SCRATCH / "model", "--overwrite"]
        command("train", CORPORA / "crema-d", *options)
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


def evaluate_scale() -> Table:
    runs = []
    for times in (1, 10):
        np.savez(SCRATCH / "all.npz", **fau_aibo_like(times * FAU_AIBO_CLIPS, times * 51))
        arguments = "evaluate", SCRATCH / "all.npz", "--test-speakers", f"{28 * times}-{51 * times}"
        runs.append(command(*arguments, JAX_COMPILATION_CACHE_DIR=tempfile.mkdtemp(dir=SCRATCH)))
    return [["work", "18,216 clips, cold", "182,160 clips, cold", "time"], ["`evaluate`", *runs, ratio(*runs[::-1])]]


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
    for work in (
        ensemble,
        cross_corpus,
        cross_corpus_weka,
        evaluate,
        grid,
        extract_acoustic,
        extract_whisper,
        latency,
        scale,
        evaluate_scale,
        extract_scale,
    )
}
