"""Features by the usual recipes.

Usage: python extraction.py WAY SET OUT.npy FOLDER...

The ways `files` and `pool` are opensmile's `process_files` and a pool of processes, for `is09` or `emo_large`.
`unpadded` is transformers, for `whisper-base`.
"""

import functools
import multiprocessing
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

EMO_LARGE = Path(__file__).parents[3] / "serjax/features/emo_large.conf"


@functools.cache
def smile(name: str, workers: int = 1) -> Any:
    import opensmile

    settings = (opensmile.FeatureSet.IS09,) if name == "is09" else (str(EMO_LARGE), "func")
    return opensmile.Smile(*settings, num_workers=workers)


def of_file(name: str, file: str) -> np.ndarray:
    return smile(name).process_file(file).to_numpy()


def of_signal(name: str, signal: np.ndarray) -> np.ndarray:
    return smile(name)(signal, 16000)


def by_opensmile(files: list[str], way: str, name: str) -> np.ndarray:
    if way == "files":
        return smile(name, os.cpu_count()).process_files(files).to_numpy()
    with multiprocessing.Pool() as pool:
        return np.vstack(pool.map(functools.partial(of_file, name), files, 16))


def by_transformers(files: list[str], name: str) -> np.ndarray:
    """The means and deviations of all layers, with each clip at its own length."""
    import soundfile
    import torch
    from torch.nn.functional import gelu
    from transformers import WhisperFeatureExtractor, WhisperModel

    torch.set_grad_enabled(False)
    front, encoder, rows = WhisperFeatureExtractor(), WhisperModel.from_pretrained(f"openai/{name}").encoder, []
    for file in files:
        signal = soundfile.read(file, dtype="float32")[0]
        mel = front(signal, sampling_rate=16000, return_tensors="pt", padding="longest").input_features
        x = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
        states = [x + encoder.embed_positions.weight[: x.shape[1]]]
        for layer in encoder.layers:
            output = layer(states[-1], None)
            states.append(output[0] if isinstance(output, tuple) else output)
        layers = torch.cat([*states[:-1], encoder.layer_norm(states[-1])])
        rows.append(torch.stack([layers.mean(1), layers.std(1, correction=0)], 1).ravel())
    return torch.stack(rows).numpy()


if __name__ == "__main__":
    way, name, out, *folders = sys.argv[1:]
    paths = [str(path) for top in folders for path in sorted(Path(top).rglob("*")) if path.suffix in (".wav", ".mp3")]
    np.save(out, by_transformers(paths, name) if way == "unpadded" else by_opensmile(paths, way, name))
