"""Functions of the Python API, against their peers. Each side runs in a process of its own, which is this module."""

import importlib
import itertools
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from experiments.benchmarks.measure import FAU_AIBO_CLIPS, Table, fau_aibo_like, process

Work = Callable[[], Any]
SIZES = (535, FAU_AIBO_CLIPS, 10 * FAU_AIBO_CLIPS)


def _ours(name: str, x: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Work:
    import serjax

    serjax.configure(cpu_devices=None if name == "training" else 1)
    import jax

    if name == "cshe":
        return lambda: serjax.cshe(x, speakers, serjax.fit_cshe(x))
    if name == "cshe-normal":
        return lambda: serjax.cshe(x, speakers)
    key, data = jax.random.key(0), serjax.make_data(x, labels, 5, speakers=speakers)
    if name == "bootstrap":
        return lambda: serjax.bootstrap_ua(key, *_hits(speakers)).block_until_ready()
    if name == "training":
        fit, data = jax.jit(serjax.fit_ensemble, static_argnums=2), jax.device_get(data)

        def train() -> Any:
            with serjax.sharded():
                return jax.block_until_ready(fit(jax.random.key(0), data, 8))

        return train
    capacity = int(serjax.smote_count(data.counts))
    work = {
        "smote": lambda data: serjax.smote(key, data, capacity),
        "subsets": lambda data: serjax.balanced_subsets(key, data, 8, "k-means"),
    }
    compiled = jax.jit(work[name])
    return lambda: jax.block_until_ready(compiled(data))


def _hits(speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    totals = np.full((speakers.max() + 1, 5), 20, "f")
    return np.random.default_rng(0).integers(21, size=(30, *totals.shape)).astype("f"), totals


def _peer(name: str, x: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Work:
    peer = importlib.import_module("experiments.benchmarks.peers.ensemble")
    if name == "cshe":
        return lambda: peer.equalise(x, speakers, speakers >= 0)
    if name == "cshe-normal":
        from scipy.special import ndtri

        parts = np.split(x, np.flatnonzero(np.diff(speakers)) + 1)
        return lambda: np.concatenate(
            list(ThreadPoolExecutor(2).map(lambda p: ndtri((peer.rankdata(p, axis=0) - 0.5) / len(p)), parts))
        )
    if name == "smote":
        return lambda: peer.SMOTE(random_state=0).fit_resample(x, labels)
    if name == "subsets":
        return lambda: peer.subsets(x, labels, "k-means", 0)
    if name == "bootstrap":
        hits, totals = _hits(speakers)

        def bootstrap() -> np.ndarray:
            count = len(totals)
            picks = np.random.default_rng(0).integers(count, size=(2000, count)) + count * np.arange(2000)[:, None]
            times = np.bincount(picks.ravel(), minlength=2000 * count).reshape(2000, count).astype("f")
            return (np.tensordot(times, hits, (1, 1)) / (times @ totals)[:, None]).mean(axis=-1)

        return bootstrap
    subsets = peer.subsets(x, labels, "random", 0)[:8]
    return lambda: peer.Parallel(-1)(peer.delayed(peer.network)(x[rows], labels[rows], 0) for rows in subsets)


def _torch(name: str, x: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Work:
    """All eight members as batched products, with fused Adam."""
    import torch

    subsets = torch.tensor(
        np.array(importlib.import_module("experiments.benchmarks.peers.ensemble").subsets(x, labels, "random", 0)[:8])
    )
    features, targets, size = torch.tensor(x), torch.tensor(labels), subsets.shape[1]

    def train() -> None:
        weights = [(0.05 * torch.randn(8, *shape)).requires_grad_() for shape in ((384, 30), (1, 30), (30, 5), (1, 5))]
        optimiser = torch.optim.Adam(weights, weight_decay=1e-6, fused=True)
        for _ in range(max(30, -(-360 // -(-size // 100)))):
            for batch in subsets[:, torch.randperm(size)].split(100, dim=1):
                hidden = torch.baddbmm(
                    weights[1], features.index_select(0, batch.ravel()).view(8, -1, 384), weights[0]
                ).sigmoid()
                logits = torch.baddbmm(weights[3], hidden, weights[2])
                optimiser.zero_grad()
                (8 * torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets[batch].ravel())).backward()
                optimiser.step()

    return train


def matmul_share() -> Table:
    """Training's multiply-adds are two products with each layer's weights, and one more for the hidden gradient."""
    import jax

    import serjax

    def rate(operations: float, work: Work) -> float:
        return operations / min(timeit.repeat(work, number=1, repeat=5)) / 1e9

    data, square = fau_aibo_like(FAU_AIBO_CLIPS, 51), jax.numpy.ones((3000, 3000))
    train = _ours("training", **data)
    steps = 8 * -(-int(train()[1].steps) // 10) * 10
    peak = rate(2 * 3000**3, lambda: (square @ square).block_until_ready())
    batch = serjax.Training().batch_size
    reached = rate(steps * 2 * batch * 30 * (2 * 384 + 3 * 5), train)
    return [
        ["a large float32 product in JAX", "training 8 members on 18,216 clips", "share"],
        [f"{peak:.0f} GFLOP/s", f"{reached:.0f} GFLOP/s", f"{reached / peak:.0%}"],
    ]


def _against_peers(*cases: tuple[str, str, dict[str, str], int]) -> Table:
    def seconds(side: str, name: str, clips: int, speakers: int) -> tuple[float, float, float]:
        run = process("-m", __name__, side, name, clips, speakers, JAX_ENABLE_COMPILATION_CACHE="0")
        return *map(float, run.output.split()), run.gibibytes

    rows: Table = [["work", "clips", "peer", "first call", "later calls", "GiB", "peer's later calls", "ratio"]]
    for (work, name, peers, clips_a_speaker), clips in itertools.product(cases, SIZES):
        case = name, clips, max(1, clips // clips_a_speaker)
        cold, warm, memory = seconds("ours", *case)
        for side, peer in peers.items():
            theirs = seconds(side, *case)[1]
            figures = [f"{1000 * value:,.{int(value < 0.1)}f} ms" for value in (cold, warm, theirs)]
            rows.append([work, f"{clips:,}", peer, *figures[:2], f"{memory:.1f}", figures[2], f"{theirs / warm:.1f}x"])
    return rows


GROUPS = {
    "cshe": partial(
        _against_peers,
        ("CSHE, 5 clips a speaker", "cshe-normal", {"peer": "SciPy"}, 5),
        ("CSHE, 5,000 clips a speaker", "cshe-normal", {"peer": "SciPy"}, 5000),
        ("CSHE onto the pooled clips, 357 a speaker", "cshe", {"peer": "SciPy"}, 357),
    ),
    "resampling": partial(
        _against_peers,
        ("SMOTE", "smote", {"peer": "imbalanced-learn"}, 357),
        ("k-means subsets", "subsets", {"peer": "scikit-learn"}, 357),
        ("bootstrap of 30 systems", "bootstrap", {"peer": "NumPy"}, 53),
    ),
    "training": partial(
        _against_peers, ("training 8 members", "training", {"peer": "scikit-learn", "torch": "batched PyTorch"}, 357)
    ),
    "matmul": matmul_share,
}

if __name__ == "__main__":
    side, name, clips, speakers = sys.argv[1:]
    work, times = (
        {"ours": _ours, "peer": _peer, "torch": _torch}[side](name, **fau_aibo_like(int(clips), int(speakers))),
        [],
    )
    while len(times) < 2 - (side != "ours" and sum(times) > 3) or (
        len(times) < 6 and sum(times[1:]) < 0.5 and times[-1] < 0.5
    ):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(times[0], min(times[1:] or times))
