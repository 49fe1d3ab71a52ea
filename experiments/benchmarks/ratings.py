"""The docs' tables of continuous ratings, on the intensity that listeners heard in CREMA-D."""

import numpy as np
import pandas as pd

import serjax
from experiments.benchmarks.commands import against_peer
from experiments.benchmarks.honesty import CLIPS_A_SPEAKER, FEATURES
from experiments.benchmarks.measure import CORPORA, PEERS, SCRATCH, Table
from serjax.corpora.corpus import FeatureMatrix

RUNS = 100
INTENSITY = {"ratings": ["intensity"], "modes": ["per-clip"]}


def _crema_d(features: str) -> serjax.Dataset:
    return serjax.extract(serjax.load_corpus(CORPORA / "crema-d", ratings=["intensity"]), features)


def ratings_accuracy() -> Table:
    others = {"ridge": "ridge", "plain MLP": serjax.MLP(), "mlp": "mlp", "ensemble": "ensemble"}
    rows: Table = [["features", "learner", "CCC", "r", "RMSE", "RMSE of the outer tenths"]]
    for features, learners in (("is09", others), ("whisper-base", {}), ("whisper-base:speech", {})):
        run = serjax.evaluate(_crema_d(features), learners={"recognizer": "recognizer", **learners}, **INTENSITY)
        for (keys, cell), row in zip(run.cells.items(), run.table.itertuples()):
            low, high = np.quantile(cell.truth, [0.1, 0.9])
            outer = serjax.rmse(cell.truth, cell.scores[0, :, 0], (cell.truth < low) | (cell.truth > high))
            figures = serjax.Figures(run).full(keys), f"{row.pearson:.3f}", f"{row.rmse:.2f}", f"{outer:.2f}"
            rows.append([features, row.learner, *figures])
    return rows


def ratings_speed() -> Table:
    dataset = _crema_d("is09")
    data = serjax.as_data(dataset, target=serjax.Ratings(["intensity"]))
    np.savez(
        SCRATCH / "peer.npz", x=data.x, ratings=data.targets[:, 0], speakers=data.speakers, folds=data.speakers % 5
    )
    ours = ["evaluate", CORPORA / "crema-d", "--features", "is09", "--ratings", "intensity", "--modes", "per-clip"]
    return [
        ["work", "cold", "warm", "peer", "ratio, cold", "ratio, warm", "CCC, ours / peer's"],
        against_peer("CREMA-D's intensity", ours, [PEERS / "ratings.py", SCRATCH / "peer.npz"], ("per-clip",) * 2),
    ]


def _simulated(rng: np.random.Generator, speakers: np.ndarray, ratings: np.ndarray, signal: float) -> serjax.Results:
    """Each speaker has an offset, and shows the rating more or less clearly."""
    direction, count = np.random.default_rng(0).normal(0, signal, FEATURES), speakers.max() + 1
    x = np.outer(ratings * rng.uniform(0.5, 1.5, count)[speakers], direction)
    x += rng.normal(0, 0.7, (count, FEATURES))[speakers] + rng.normal(size=x.shape)
    table = FeatureMatrix(x.astype("f"), tuple(f"f{at}" for at in range(FEATURES)))
    clips = pd.DataFrame({"file": np.arange(len(x)), "speaker": speakers}).astype(str).assign(intensity=ratings)
    return serjax.evaluate(serjax.extract(serjax.Corpus("simulated", clips, table)), **INTENSITY)


def ratings_coverage() -> Table:
    rows: Table = [["speakers", "ratings", "CCC", "coverage", "false positives"]]
    for signal, count in ((signal, count) for signal in (0, 0.3) for count in (10, 40)):
        rng, speakers, found = np.random.default_rng(count), np.repeat(np.arange(count), CLIPS_A_SPEAKER), []
        for _ in range(RUNS):
            ratings = rng.normal(size=len(speakers))
            pair = [_simulated(rng, speakers, ratings, signal) for _ in range(2)]
            p = serjax.compare(*pair)["p"][0]
            found += [(*run.table.loc[0, ["ccc", "ccc_low", "ccc_high"]], p) for run in pair]
        ccc, low, high, p = np.transpose(found)
        truth = ccc.mean() if signal else 0
        shares = np.mean((low < truth) & (truth < high)), np.mean(p < 0.05)
        rows.append([count, "learnable" if signal else "random", f"{ccc.mean():z.3f}", *(f"{s:.1%}" for s in shares)])
    return rows


GROUPS = {work.__name__.replace("_", "-"): work for work in (ratings_accuracy, ratings_speed, ratings_coverage)}
