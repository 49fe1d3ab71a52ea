"""Timing whole processes, and the inputs that benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

Table = list[list[object]]

CORPORA = Path(os.environ.get("SERJAX_CORPORA", "corpora"))
FOUR = [CORPORA / name for name in ("emodb", "ravdess", "nemo", "crema-d")]
PEERS = Path(__file__).with_name("peers")
DOCS = Path(__file__).parents[2] / "docs"
FAU_AIBO_CLIPS = 18216

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


class Run(NamedTuple):
    seconds: float
    gibibytes: float
    output: str
    finished: bool = True

    def __str__(self) -> str:
        return (
            f"{'' if self.finished else 'over '}{self.seconds:.{1 + (self.seconds < 3)}f} s, {self.gibibytes:.1f} GiB"
        )


def process(*arguments: object, deadline: float = np.inf, **environment: str) -> Run:
    """Runs Python with these arguments. Memory is the peak sum of resident sizes over the process and its children."""
    import psutil

    # Some machines hold OpenBLAS to an old kernel, which would slow the peers.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS_", "JAX_"))}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=output, stderr=errors, env=inherited | environment
        )
        family = [psutil.Process(child.pid)]
        while child.poll() is None and time.perf_counter() - start < deadline:
            with suppress(psutil.Error):
                family[1:] = family[0].children(recursive=True)
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.1)
        seconds, finished = time.perf_counter() - start, child.poll() is not None
        for member in [] if finished else family:
            with suppress(psutil.Error):
                member.kill()
        output.seek(0)
        errors.seek(0)
        if child.wait() and finished:
            raise RuntimeError(errors.read())
        return Run(seconds, peak / 2**30, output.read(), finished)


def command(*arguments: object, **environment: str) -> Run:
    return process("-m", "serjax", *arguments, **environment)


def median(*arguments: object, deadline: float = np.inf, **environment: str) -> Run:
    """Of three runs. A process that takes over a minute is timed once."""
    runs = [process(*arguments, deadline=deadline, **environment)]
    runs += [process(*arguments, deadline=deadline, **environment) for _ in range(2 * (runs[0].seconds <= 60))]
    return sorted(runs)[len(runs) // 2]


def cold_and_warm(*arguments: object) -> tuple[Run, Run]:
    """Python with an empty cache of compiled programs, and then again with what that left."""
    programs = {"JAX_COMPILATION_CACHE_DIR": tempfile.mkdtemp(dir=SCRATCH)}
    return process(*arguments, **programs), median(*arguments, deadline=np.inf, **programs)


def ratio(theirs: Run, ours: Run) -> str:
    return f"{'' if theirs.finished else 'over '}{theirs.seconds / ours.seconds:.1f}x"


def fau_aibo_like(clips: int, speakers: int, seed: int = 0, features: int = 384) -> dict[str, np.ndarray]:
    """Correlated features with FAU-Aibo's skew, speaker offsets, ties, and about its difficulty."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    labels, who = rng.choice(5, clips, p=[0.082, 0.198, 0.602, 0.049, 0.069]), np.arange(clips) * speakers // clips
    hidden = (
        fixed.normal(0, 0.15, (5, 40))[labels] + rng.normal(0, 0.4, (speakers, 40))[who] + rng.normal(size=(clips, 40))
    )
    x = hidden.astype("f") @ fixed.normal(0, 0.2, (40, features)).astype("f") + 0.5 * rng.standard_normal(
        (clips, features), "f"
    )
    x[:, ::12] = np.round(4 * x[:, ::12])
    return {"x": x, "labels": labels, "speakers": who}
