"""Any recording as 16 kHz mono float32."""

import functools
import io
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from serjax.errors import InputError

RATE = 16000
SHORTEST_SECONDS = 0.025
LONGEST_SECONDS = 4 * 3600

_LARGEST_SAMPLE = 32767 / 32768
_END_TOLERANCE_SECONDS = 0.05
_BLOCK_FRAMES = 2**22
# Writers that cannot seek leave a size of 2 GiB or more in the header.
_PLACEHOLDER_SIZE = 0x7F000000
_SHORTER_THAN_DECLARED = re.compile(r"^ ?(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_TRUNCATED = "truncated: it holds less audio than its header declares"


class Audio(NamedTuple):
    """Samples at 16 kHz, and the rate at which they were stored."""

    signal: np.ndarray
    stored_rate: int


def prepare_signal(samples: np.ndarray, rate: int) -> np.ndarray:
    """Samples, as `(frames,)` or `(frames, channels)`, as 16 kHz mono float32 below full scale.

    Integers are scaled by their type. Floats above full scale are turned down, not clipped.

    >>> prepare_signal(np.full(400, 16384, np.int16), 16000)[:2]
    array([0.5, 0.5], dtype=float32)
    """
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu" or rate <= 0:
        raise InputError("audio must be numbers shaped (frames,) or (frames, channels), at a positive rate")
    if samples.ndim == 2 and 0 < len(samples) < min(samples.shape[1], 32):
        samples = samples.T
    if samples.dtype.kind in "iu":
        if samples.dtype.itemsize > 4:
            raise InputError(f"{samples.dtype} has no usual full scale: convert the samples to int16, int32 or floats")
        half = 2.0 ** (8 * samples.dtype.itemsize - 1)
        samples = samples / half - (samples.dtype.kind == "u")
    _check_length(len(samples) / rate)
    channels = samples.astype(np.float32, copy=False).reshape(len(samples), -1)
    if rate != RATE:
        channels = soxr.resample(channels, rate, RATE)
    signal = _mix_down(channels)
    peak = max(signal.max(), -signal.min())
    if not np.isfinite(peak):
        raise InputError("it holds samples that are not finite numbers")
    return signal * np.float32(_LARGEST_SAMPLE / peak) if peak > 1 else np.minimum(signal, _LARGEST_SAMPLE)


def _check_length(seconds: float) -> None:
    if seconds < SHORTEST_SECONDS:
        raise InputError(
            f"too short: {1000 * max(seconds, 0):.0f} ms, and one frame takes {1000 * SHORTEST_SECONDS:.0f}"
        )
    if seconds > LONGEST_SECONDS:
        raise InputError(f"longer than the limit of {LONGEST_SECONDS // 3600} hours: list its segments in a manifest")


def _mix_down(channels: np.ndarray) -> np.ndarray:
    """The mean of the channels within 20 dB of the loudest, or the loudest alone where they cancel."""
    if channels.shape[1] == 1 or not np.isfinite(channels).all():
        return channels.sum(axis=1)
    energy = np.einsum("fc,fc->c", channels, channels, dtype=np.float64)
    mix = channels[:, energy >= energy.max() / 100].mean(axis=1)
    return (
        mix if np.einsum("f,f", mix, mix, dtype=np.float64) >= energy.max() / 8 else channels[:, energy.argmax()].copy()
    )


def read_audio(path: str, start: float = 0.0, end: float = np.nan) -> Audio:
    """Decodes a file, or its part from `start` to `end` seconds. The format is told from the content."""
    try:
        with open(path, "rb") as stream:
            if not stream.read(1):
                raise InputError("the file is empty")
        try:
            file = soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))
        except (soundfile.LibsndfileError, TypeError):
            return _decode_with_ffmpeg(path, start, end)
        with file:
            # A FLAC file that was written to a pipe has no length, and soundfile cannot read it.
            return _decode(file, path, start, end) if file.frames < 2**62 else _decode_with_ffmpeg(path, start, end)
    except OSError as error:
        raise InputError(str(error.strerror or error).lower()) from error
    except soundfile.LibsndfileError as error:
        raise InputError("truncated or damaged: decoding stopped part of the way") from error


def _decode(file: soundfile.SoundFile, path: str, start: float, end: float) -> Audio:
    sizes = _SHORTER_THAN_DECLARED.search(file.extra_info)
    if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _PLACEHOLDER_SIZE:
        raise InputError(_TRUNCATED)
    if "lacks an end-of-stream bit" in file.extra_info and "Junk after the last page" in file.extra_info:
        raise InputError(_TRUNCATED)
    if file.format == "MP3" and not _states_its_length(path):
        status = os.stat(path)
        whole = _unindexed_mp3(path, (status.st_ino, status.st_size, status.st_ctime_ns))
        return whole._replace(signal=whole.signal[slice(*_span(start, end, len(whole.signal), RATE))].copy())
    first, last = _span(start, end, file.frames, file.samplerate)
    # An MP3 frame draws on those before it, so decoding starts a second early.
    lead = min(first, file.samplerate) * (file.format == "MP3")
    if first > lead:
        file.seek(first - lead)
    # An MP3 is read in one call, because soundfile seeks between calls and that disturbs the decoder.
    if file.samplerate == RATE or last - first <= _BLOCK_FRAMES or file.format == "MP3":
        samples, rate = file.read(lead + last - first, dtype="float32")[lead:], file.samplerate
    else:
        resampler = soxr.ResampleStream(file.samplerate, RATE, file.channels)
        blocks = [resampler.resample_chunk(b) for b in file.blocks(_BLOCK_FRAMES, frames=last - first, dtype="float32")]
        samples, rate = np.concatenate([*blocks, resampler.resample_chunk(blocks[0][:0], last=True)]), RATE
    if len(samples) / rate < (last - first) / file.samplerate - 2 * _END_TOLERANCE_SECONDS:
        raise InputError(_TRUNCATED)
    return Audio(prepare_signal(samples, rate), file.samplerate)


def _span(start: float, end: float, frames: int, rate: int) -> tuple[int, int]:
    if start > frames / rate or end > frames / rate + _END_TOLERANCE_SECONDS:
        raise InputError(f"the segment goes past the end of the recording, at {frames / rate:.2f} s")
    first, last = round(start * rate), frames if np.isnan(end) else min(round(end * rate), frames)
    _check_length((last - first) / rate)
    return first, last


def _states_its_length(path: str) -> bool:
    """Whether the first frame of an MP3, after any ID3 tag, is a Xing or Info header."""
    with open(path, "rb") as stream:
        head = stream.read(10)
        stream.seek(
            10 + sum(byte << shift for byte, shift in zip(head[6:], (21, 14, 7, 0))) if head[:3] == b"ID3" else 0
        )
        return bool(re.search(b"Xing|Info", stream.read(64)))


@functools.lru_cache(maxsize=1)
def _unindexed_mp3(path: str, edition: tuple[int, ...]) -> Audio:
    """libsndfile guesses such a file's length from its size and first bit rate, and silently stops there.

    Empty ID3 padding raises the guess above any true length, as bit rates differ at most twentyfold. The file cannot
    be searched, so the last one is kept for its further segments.
    """
    content = Path(path).read_bytes()
    padding = min(20 * len(content), 2**28 - 1)
    tag = b"ID3\3\0\0" + bytes(padding >> shift & 127 for shift in (21, 14, 7, 0)) + bytes(padding)
    with soundfile.SoundFile(io.BytesIO(tag + content)) as file:
        samples = file.read(min(file.frames, (LONGEST_SECONDS + 1) * file.samplerate), dtype="float32")
        return Audio(prepare_signal(samples, file.samplerate), file.samplerate)


def duration(path: str) -> float:
    """A recording's length in seconds, from its header where that can be trusted."""
    with suppress(soundfile.LibsndfileError, TypeError, OSError, UnicodeError):
        header = soundfile.info(path)
        if header.frames < 2**62 and (header.format != "MP3" or _states_its_length(path)):
            return header.duration
    return len(read_audio(path).signal) / RATE


def _decode_with_ffmpeg(path: str, start: float, end: float) -> Audio:
    ffmpeg = shutil.which("ffmpeg")
    if ffmpeg is None:
        raise InputError(
            "not readable as WAV, FLAC, MP3, OGG or AIFF. Video and M4A need ffmpeg, which is not installed"
        )
    seconds = LONGEST_SECONDS + 1 if np.isnan(end) else min(end - start, LONGEST_SECONDS + 1)
    # The prefix and the whitelist keep a file's name or content from naming a URL.
    source = ["-protocol_whitelist", "file", *(["-ss", str(start)] if start else []), "-i", f"file:{path}"]
    output = ["-t", str(seconds), "-map", "0:a:0", "-ar", str(RATE), "-c:a", "pcm_f32be", "-f", "au", "-"]
    done = subprocess.run([ffmpeg, "-nostdin", "-hide_banner", "-xerror", *source, *output], capture_output=True)
    report = done.stderr.decode(errors="replace")
    stored = re.search(r"Audio: .*?(\d+) Hz", report)
    if done.returncode or not stored:
        raise InputError(
            "it has no sound track" if "Video:" in report and not stored else "not audio, or truncated or damaged"
        )
    samples, _ = soundfile.read(io.BytesIO(done.stdout), dtype="float32")
    if len(samples) / RATE < end - start - _END_TOLERANCE_SECONDS:
        raise InputError("the segment goes past the end of the recording")
    return Audio(prepare_signal(samples, RATE), int(stored[1]))
