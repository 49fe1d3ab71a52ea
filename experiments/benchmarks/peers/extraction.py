"""Features by the usual recipes.

Usage: python extraction.py loop|files|padded|unpadded FOLDER OUT.npy

`loop` and `files` are IS09 by opensmile. `padded` and `unpadded` are whisper-base by transformers.
"""

import os
import sys
from pathlib import Path

import numpy as np


def by_opensmile(files: list[str], way: str) -> np.ndarray:
    import opensmile

    if way == "files":
        return opensmile.Smile(opensmile.FeatureSet.IS09, num_workers=os.cpu_count()).process_files(files).to_numpy()
    smile = opensmile.Smile(opensmile.FeatureSet.IS09)
    return np.vstack([smile.process_file(file) for file in files])


def by_transformers(files: list[str], way: str) -> np.ndarray:
    """Padded, the last layer's mean over the real frames. Unpadded, the means and deviations of all layers."""
    import soundfile
    import torch
    from torch.nn.functional import gelu
    from transformers import WhisperFeatureExtractor, WhisperModel

    torch.set_grad_enabled(False)
    front, encoder, rows = WhisperFeatureExtractor(), WhisperModel.from_pretrained("openai/whisper-base").encoder, []
    for file in files:
        signal = soundfile.read(file, dtype="float32")[0]
        padding = "max_length" if way == "padded" else "longest"
        mel = front(signal, sampling_rate=16000, return_tensors="pt", padding=padding).input_features
        if way == "padded":
            rows.append(encoder(mel).last_hidden_state[0, : len(signal) // 320].mean(0))
            continue
        x = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
        states = [x + encoder.embed_positions.weight[: x.shape[1]]]
        for layer in encoder.layers:
            output = layer(states[-1], None)
            states.append(output[0] if isinstance(output, tuple) else output)
        layers = torch.cat([*states[:-1], encoder.layer_norm(states[-1])])
        rows.append(torch.stack([layers.mean(1), layers.std(1, correction=0)], 1).ravel())
    return torch.stack(rows).numpy()


if __name__ == "__main__":
    way, paths = (
        sys.argv[1],
        sorted(str(path) for path in Path(sys.argv[2]).rglob("*") if path.suffix in (".wav", ".mp3")),
    )
    np.save(sys.argv[3], (by_opensmile if way in ("loop", "files") else by_transformers)(paths, way))
