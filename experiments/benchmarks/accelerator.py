"""The default device from waveform to table, and its answers against the CPU's. It needs no corpus and no download."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import serjax
from experiments.benchmarks.measure import Table
from serjax.core.encoders.transformer import Layer
from serjax.core.encoders.whisper import WhisperShape
from serjax.core.signal import RATE
from serjax.corpora.corpus import FeatureMatrix
from serjax.corpora.synthetic import synthesise_clip
from serjax.features.acoustic import Acoustic
from serjax.features.encoder_batches import Loaded
from serjax.learners.targets import CATEGORY
from serjax.models.recipe import pipelines

# CREMA-D's size.
SPEAKERS, CLIPS_A_SPEAKER = 91, 82
EMOTIONS, SHARES = ("neutral", "anger", "fear", "sadness", "happiness"), (0.4, 0.2, 0.15, 0.15, 0.1)
LEARNERS = {
    "is09": ("recognizer", "ridge", "svm", "nb", "rf", "mlp", "ensemble", "stack-svm"),
    "emo_large": ("recognizer", "svm", "nb"),
}
CLIPS_ENCODED, CLIPS_ENCODED_ON_CPU, CLIPS_CHECKED = 2000, 100, 8
Row = list[object]


def _speaker(number: int) -> list[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(number)
    voice = [160, 1, 1] * np.exp(rng.normal(0, [0.2, 0.3, 0.15]))
    labels = rng.choice(EMOTIONS, CLIPS_A_SPEAKER, p=SHARES).tolist()
    return [(label, synthesise_clip(rng, label, voice, rng.uniform(2.25, 2.55))) for label in labels]


def _twice(work: Callable[[], Any]) -> tuple[Any, list[str]]:
    """The result, and the time with compiling and without."""
    seconds = []
    for _ in range(2):
        start, result = time.perf_counter(), work()
        seconds.append(f"{time.perf_counter() - start:.2f} s")
    return result, seconds


def _on_cpu(function: Callable[..., jax.Array], params: Any, signals: list[np.ndarray]) -> np.ndarray:
    padded = np.stack([np.pad(signal, (0, 3 * RATE - len(signal))) for signal in signals])
    arguments = jax.device_put((params, padded, np.array(list(map(len, signals)))), jax.devices("cpu")[0])
    return np.asarray(jax.jit(jax.vmap(function, (None, 0, 0)))(*arguments))


def _verdict(share: float, least: float, what: str) -> str:
    return f"{share:.2%} of {what}" + " (WRONG)" * (not share >= least)


def _values_agree(x: np.ndarray, expected: np.ndarray, tolerance: float) -> str:
    close = abs(x[: len(expected)] - expected) <= tolerance * (abs(expected) + x.std(axis=0))
    return _verdict(close.mean(), 0.99, f"values within {tolerance:g}")


def _hours(signals: list[np.ndarray]) -> str:
    return f"{len(signals):,} clips, {sum(map(len, signals)) / RATE / 3600:.1f} h"


def _random_whisper(shape: WhisperShape) -> Any:
    """The arithmetic is that of the published weights."""
    waveform, real = jnp.zeros(RATE), jnp.ones(shape.frames_in(RATE), bool)

    def layer(key: jax.Array) -> Any:
        return Layer(shape.stack).init(key, jnp.zeros((len(real), shape.width)), real)["params"]

    def draw(key: jax.Array) -> Any:
        layers = jax.vmap(layer)(jax.random.split(key, shape.layers))
        return {"front": shape.front.init(key, waveform, RATE, real)["params"], "stack": {"layers": layers}}

    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(draw, jax.random.key(0))
    return jax.tree.map(lambda leaf: (rng.normal(size=leaf.shape) / np.sqrt(shape.width)).astype("f"), shapes)


def _encoders(signals: list[np.ndarray]) -> Iterator[Row]:
    shape = WhisperShape(bands=80, width=512, heads=8, layers=6, hidden=2048)
    params, expected = _random_whisper(shape), None
    for kind, tolerance in (("float32", 1e-3), ("bfloat16", 0.05)):
        encoder = Loaded(shape._replace(bfloat16=kind == "bfloat16"), params, "speech", range(shape.layers + 1))
        x, seconds = _twice(partial(encoder.embed, signals))
        expected = _on_cpu(encoder.pooled.function, params, signals[:CLIPS_CHECKED]) if expected is None else expected
        yield [f"`whisper-base:speech`, {kind}: {_hours(signals)}", *seconds, _values_agree(x, expected, tolerance)]


def _learners(dataset: serjax.Dataset, names: tuple[str, ...]) -> Iterator[Row]:
    data = serjax.as_data(dataset)
    task = serjax.Task(data._replace(mask=data.speakers % 5 > 0), data.speakers % 5 == 0)
    for name in names:
        jobs = [serjax.Job(pipelines(name, dataset.columns, CATEGORY)["per-clip"], task)]
        (found,), seconds = _twice(partial(serjax.run, jobs, keep_states=False))
        (expected,) = serjax.run(jobs, devices=jax.devices("cpu"), keep_states=False)
        share = np.mean(found.scores.argmax(axis=1) == expected.scores.argmax(axis=1))
        yield [f"`{name}`, {dataset.x.shape[1]:,} features", *seconds, _verdict(share, 0.97, "answers")]


def _rows() -> Iterator[Row]:
    with ThreadPoolExecutor() as pool:
        labels, signals = map(list, zip(*(clip for own in pool.map(_speaker, range(SPEAKERS)) for clip in own)))
    speakers, datasets = np.arange(len(labels)) // CLIPS_A_SPEAKER, {}
    clips = pd.DataFrame({"file": map(str, range(len(labels))), "speaker": speakers.astype(str), "label": labels})
    for name in LEARNERS:
        x, seconds = _twice(partial(Acoustic(name).embed, signals))
        datasets[name] = serjax.extract(serjax.Corpus("all", clips, FeatureMatrix(x, Acoustic(name).columns)))
        expected = _on_cpu(*Acoustic(name).pure(), signals[:CLIPS_CHECKED])
        yield [f"`{name}`: {_hours(signals)}", *seconds, _values_agree(x, expected, 1e-3)]
    yield from _encoders(signals[: CLIPS_ENCODED_ON_CPU if jax.default_backend() == "cpu" else CLIPS_ENCODED])
    for name, learners in LEARNERS.items():
        yield from _learners(datasets[name], learners)
    whole = datasets["emo_large"]
    parts = [
        serjax.extract(
            serjax.Corpus(f"part {at}", clips[own].reset_index(drop=True), FeatureMatrix(whole.x[own], whole.columns))
        )
        for at, own in enumerate(speakers % 3 == np.arange(3)[:, None])
    ]
    for work, study in (
        ("the ensemble study, five seeds", partial(serjax.ensemble_study, datasets["is09"], test_speakers="50-90")),
        ("the cross-corpus study, three corpora", partial(serjax.cross_corpus_study, parts, normalizations=["none"])),
    ):
        yield [work, *_twice(lambda study=study: study().table)[1], ""]


def accelerator() -> Table:
    rows: Table = [[f"on {jax.devices()[0].device_kind}", "first call", "second call", "agreement with the CPU"]]
    for row in _rows():
        print(*row, sep=" | ", flush=True)
        rows.append(row)
    if wrong := [str(row[0]) for row in rows if "WRONG" in str(row[-1])]:
        raise SystemExit(f"this device disagrees with the CPU on {'; '.join(wrong)}")
    return rows


GROUPS = {"accelerator": accelerator}
