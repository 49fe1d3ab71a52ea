"""Weka 3.6, which Schuller et al. used, as an oracle and a peer. `WEKA_JAR` says where it is."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def available() -> bool:
    return JAR.is_file() and shutil.which("javac") is not None


def predict(learner: str, x: np.ndarray, y: np.ndarray, test: np.ndarray, seed: int = 1) -> np.ndarray:
    """The answers of `svm`, `nb` or `rf`, trained with the minority class weighted up to the majority."""
    counts = np.bincount(y)
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/train.bin", f"{folder}/test.bin"]
        np.column_stack([x, y.astype("f4"), (counts.max() / counts)[y].astype("f4")]).astype("<f4").tofile(files[0])
        np.pad(test, ((0, 0), (0, 2))).astype("<f4").tofile(files[1])
        java = ["java", "-Xmx8g", "-cp", JAR, Path(__file__).with_name("WekaPeer.java")]
        done = subprocess.run([*java, learner, str(seed), str(x.shape[1]), *files], capture_output=True, check=True)
    return np.array(list(done.stdout.split()[-1].decode()), int)
