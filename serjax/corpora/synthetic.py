"""Small synthesised corpora: buzzes whose pitch, loudness and rhythm follow a label. They are not speech."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from serjax.core.signal import RATE
from serjax.files import PathLike

MARKER = ".synthetic"

# Pitch (ratio to the speaker's own), pitch slope, loudness, brightness, pulses a second.
_VOICES = {
    "anger": (1.25, -0.15, 1.7, 1.35, 5.5),
    "happiness": (1.35, 0.15, 1.4, 1.15, 5.0),
    "neutral": (1.0, 0.03, 1.0, 1.0, 4.2),
    "sadness": (0.9, -0.1, 0.7, 0.8, 3.3),
    "fear": (1.45, -0.05, 1.1, 1.1, 6.0),
}


def synthesise_clip(rng: np.random.Generator, emotion: str, voice: np.ndarray, seconds: float = 0.8) -> np.ndarray:
    """One clip at 16 kHz. `voice` holds the speaker's pitch in Hz, gain and brightness."""
    ratio, slope, loudness, brightness, rhythm = _VOICES[emotion]
    jitter = np.exp(rng.normal(0, 0.14, 4))
    time = np.arange(int(seconds * RATE)) / RATE
    pitch = voice[0] * ratio * jitter[0] * (1 + (slope + rng.normal(0, 0.1)) * (time / seconds - 0.5))
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    harmonics = np.arange(1, 9)[:, None]
    buzz = (np.sin(harmonics * phase) * harmonics ** (-1.5 / (brightness * voice[2] * jitter[1]))).sum(axis=0)
    envelope = 0.55 - 0.45 * np.cos(2 * np.pi * rhythm * jitter[2] * time)
    signal = 0.05 * voice[1] * loudness * jitter[3] * envelope * buzz + rng.normal(0, 0.002, len(time))
    return np.clip(signal, -0.99, 0.99).astype(np.float32)


def synthesise_corpus(
    folder: PathLike, *, speakers: int = 10, clips: Mapping[str, int] | None = None, seed: int = 0
) -> Path:
    """Writes WAV files and a manifest, and returns the manifest. `clips` gives each speaker's count by emotion."""
    import soundfile

    folder, rng = Path(folder), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    channel = np.exp(rng.normal(0, [0.1, 0.4, 0.15]))
    rows = ["file,speaker,label"]
    for speaker in range(speakers):
        voice = channel * [160, 1, 1] * np.exp(rng.normal(0, [0.2, 0.3, 0.15]))
        for emotion, count in (clips or {"neutral": 20, "anger": 6, "sadness": 4, "happiness": 3}).items():
            for take in range(count):
                name = f"s{speaker:02}_{emotion}_{take:02}.wav"
                soundfile.write(folder / name, synthesise_clip(rng, emotion, voice), RATE)
                rows.append(f"{name},s{speaker:02},{emotion}")
    (folder / MARKER).touch()
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    return folder / "manifest.csv"
