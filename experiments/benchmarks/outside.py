"""The recogniser outside the lab: silence and noise, long recordings, and the size of its file."""

import numpy as np
import soundfile
from scipy import signal

import serjax
from experiments.benchmarks.measure import CORPORA, FOUR, SCRATCH, Table
from serjax.core.signal import RATE
from serjax.features.speech import LEAST_LIKENESS, SpeechCheck

DEFAULT = "whisper-base:speech"


def speech_detection() -> Table:
    rng, found = np.random.default_rng(1), {}
    for folder in FOUR:
        found[folder.name] = serjax.extract(serjax.load_corpus(folder), SpeechCheck()).x

    def hum(white: np.ndarray) -> np.ndarray:
        phase = 2 * np.pi * rng.choice([50, 60, 100, 120]) * np.arange(len(white)) / RATE
        return sum(np.sin(k * phase) / k for k in range(1, rng.integers(2, 20))) + white * rng.choice([0, 0.01, 0.1])

    for name, make in (("silence", np.zeros_like), ("white noise", np.asarray), ("hum", hum)):
        sounds = (make(rng.normal(size=rng.integers(RATE, 10 * RATE))) * 10 ** rng.uniform(-4, -1) for _ in range(500))
        found[name] = SpeechCheck().embed([(np.round(32768 * sound) / 32768).astype("f") for sound in sounds])
    counts = (f"{(own > LEAST_LIKENESS).sum():,} of {len(own):,}" for own in found.values())
    return [["clips of", *found], ["that count as speech", *counts]]


def _joined(clips: serjax.Corpus, rng: np.random.Generator) -> tuple[serjax.Corpus, np.ndarray]:
    """Writes five minutes of them, with pauses and noise 40 dB below the median clip, and gives their times."""
    clips, parts, times = clips.take(rng.permutation(len(clips))), [], []
    for path in clips.clips["path"]:
        parts += [np.zeros(int(RATE * rng.uniform(0.5, 1.5))), serjax.read_audio(path).signal]
        times.append((sum(map(len, parts)) - np.array([len(parts[-1]), 0])) / RATE)
        if times[-1][1] > 300:
            break
    noise = rng.normal(0, np.median([part.std() for part in parts[1::2]]) / 100, sum(map(len, parts)))
    soundfile.write(SCRATCH / "joined.wav", np.clip(np.concatenate(parts) + noise, -1, 1), RATE)
    return clips.take(np.arange(len(times))), np.array(times)


def turns() -> Table:
    rows: Table = [["corpus", "clips", "turns", "right, one by one", "right, as turns", "model"]]
    for name in ("emodb", "nemo", "crema-d"):
        dataset = serjax.extract(serjax.load_corpus(CORPORA / name), DEFAULT)
        split = serjax.speaker_splits(dataset).folds[0]
        serjax.save_model(model := serjax.train(dataset.take(split.train)), SCRATCH / "model")
        clips, times = _joined(dataset.corpus.take(split.test), np.random.default_rng(0))
        found = model.predict(SCRATCH / "joined.wav")
        shared = np.minimum(times[:, 1:], found["end"].to_numpy()) - np.maximum(times[:, :1], found["start"].to_numpy())
        as_turns = np.where(shared.max(axis=1) > 0, found["label"].to_numpy()[shared.argmax(axis=1)], "")
        shares = (f"{np.mean(labels == clips.labels):.1%}" for labels in (model.predict(clips)["label"], as_turns))
        rows.append([name, len(clips), len(found), *shares, f"{(SCRATCH / 'model').stat().st_size / 1e6:.1f} MB"])
    return rows


def robustness() -> Table:
    """The default copies have white and pink noise, but none of this kind."""
    low = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(0, 0.03, 60 * RATE))
    soundfile.write(SCRATCH / "low.wav", low, RATE)
    conditions = {"low-passed noise, 10 dB": f"noise:10:{SCRATCH / 'low.wav'}", "telephone": "telephone"}
    corpus, rows = serjax.load_corpus(CORPORA / "emodb"), [["EmoDB", "clean", *conditions]]
    for features, augment in (("whisper-base", False), (DEFAULT, False), (DEFAULT, True)):
        dataset, tested = serjax.extract(corpus, features), list(conditions.values())
        run = serjax.evaluate(dataset, modes=["per-clip"], conditions=tested, augment=augment)
        rows.append([f"`{features}`" + " with `--augment`" * augment, *(f"{ua:.1f}" for ua in run.table["ua"])])
    return rows


GROUPS = {work.__name__.replace("_", "-"): work for work in (speech_detection, turns, robustness)}
