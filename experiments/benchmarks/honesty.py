"""Whether intervals, tests and confidences mean what they say, simulated through the public functions."""

import numpy as np
import pandas as pd

import serjax
from experiments.benchmarks.measure import CORPORA, Table
from serjax.corpora.corpus import FeatureMatrix

RUNS = 400
CLASSES, CLIPS_A_SPEAKER, FEATURES = 4, 12, 20


def _dataset(rng: np.random.Generator, speakers: np.ndarray, labels: np.ndarray, signal: float) -> serjax.Dataset:
    """Each speaker has an offset, and shows the classes more or less clearly."""
    centres, count = np.random.default_rng(0).normal(0, signal, (CLASSES, FEATURES)), speakers.max() + 1
    x = centres[labels] * rng.uniform(0.5, 1.5, (count, 1))[speakers] + rng.normal(0, 0.7, (count, FEATURES))[speakers]
    table = FeatureMatrix((x + rng.normal(size=x.shape)).astype("f"), tuple(f"f{at}" for at in range(FEATURES)))
    clips = pd.DataFrame({"file": np.arange(len(x)), "speaker": speakers, "label": labels}).astype(str)
    return serjax.extract(serjax.Corpus("simulated", clips, table))


def simulate(count: int, signal: float, carriers: int, runs: int) -> list[str]:
    """UA, coverage and false positives. The last class is in only `carriers` speakers, if that is not 0."""
    rng, speakers, found = np.random.default_rng(count), np.repeat(np.arange(count), CLIPS_A_SPEAKER), []
    for _ in range(runs):
        labels = rng.integers(CLASSES - bool(carriers), size=len(speakers))
        labels[np.isin(speakers, rng.choice(count, carriers, replace=False)) & (np.arange(len(labels)) % 3 == 0)] = 3
        pair = [
            serjax.evaluate(_dataset(rng, speakers, labels, signal), learner="recognizer-exact", modes=["per-clip"])
            for _ in range(2)
        ]
        p = serjax.compare(*pair)["p"][0]
        found += [(*run.table.loc[0, ["ua", "ua_low", "ua_high"]], p) for run in pair]
    ua, low, high, p = np.transpose(found)
    truth = ua.mean() if signal else 100 / CLASSES
    if np.isnan(low).all() and np.isnan(p).all():
        return [f"{ua.mean():.1f}", "no interval", "no p-value"]
    return [f"{ua.mean():.1f}", f"{np.mean((low < truth) & (truth < high)):.1%}", f"{np.mean(p < 0.05):.1%}"]


def coverage() -> Table:
    cases = [(count, signal, 0) for signal in (0, 0.3) for count in (10, 24, 40)] + [(40, 0, 5), (40, 0, 3)]
    return [
        ["speakers", "labels", "UA", "coverage", "false positives"],
        *(
            [
                count,
                ("learnable" if signal else "random") + f", one class in {carriers} speakers" * bool(carriers),
                *simulate(count, signal, carriers, 20 if carriers == 3 else RUNS),
            ]
            for count, signal, carriers in cases
        ),
    ]


def few_speakers() -> Table:
    """The recogniser against its uncalibrated self on samples of CREMA-D, and its confidence on noise."""
    rng, whole = np.random.default_rng(0), serjax.extract(serjax.load_corpus(CORPORA / "crema-d"))
    speakers, labels, names = whole.corpus.speakers, whole.corpus.labels, np.unique(whole.corpus.speakers)

    def one_emotion_each() -> serjax.Dataset:
        chosen = zip(rng.choice(names, 28, replace=False), np.tile(rng.choice(whole.corpus.classes, 4, False), 7))
        rows = [rng.permutation(np.flatnonzero((speakers == who) & (labels == what))) for who, what in chosen]
        return whole.take(np.concatenate([found[: 14 if at < 8 else 3] for at, found in enumerate(rows)]))

    def six() -> serjax.Dataset:
        return whole.take(np.isin(speakers, rng.choice(names, 6, replace=False)))

    def noise() -> serjax.Dataset:
        sample = whole.take(np.isin(speakers, rng.choice(names, 12, replace=False)))
        table = FeatureMatrix(rng.standard_normal((len(sample), 7168), "f"), tuple(map(str, range(7168))))
        return serjax.extract(serjax.Corpus("noise", sample.corpus.clips, table))

    rows: Table = [["sample", "UA", "without tuning and calibration", "mean confidence"]]
    for name, draw in (
        ("28 speakers with one of four emotions each", one_emotion_each),
        ("six speakers", six),
        ("twelve speakers, with 7,168 features of noise", noise),
    ):
        found = []
        for dataset in (draw() for _ in range(8)):
            learners = ("recognizer-exact", serjax.KernelRidge(calibrated=False))
            tuned, plain = (serjax.evaluate(dataset, modes=["per-clip"], learner=learner) for learner in learners)
            confidence = 100 * next(iter(tuned.cells.values())).scores.max(axis=-1).mean()
            found.append((tuned.table["ua"][0], plain.table["ua"][0], confidence))
        rows.append([name, *(f"{mean:.1f}" for mean in np.mean(found, axis=0))])
    return rows


GROUPS = {"coverage": coverage, "few-speakers": few_speakers}
