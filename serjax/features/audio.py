"""Any recording as 16 kHz mono float32: through libsndfile where it can, which is faster, and otherwise PyAV."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr

from serjax.core.signal import RATE
from serjax.errors import InputError
from serjax.features.containers import is_cut_short, mp3_states_its_length
from serjax.features.extractor import PAST_THE_END

if TYPE_CHECKING:
    from av import AudioFrame, Packet
    from av.container import InputContainer

SHORTEST_SECONDS = 0.025
LONGEST_SECONDS = 4 * 3600

_LARGEST_SAMPLE = 32767 / 32768
_END_TOLERANCE_SECONDS = 0.05
_BLOCK_FRAMES = 2**22
# A compressed frame draws on those before it, so decoding starts this much early.
_LEAD_SECONDS = 1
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
    if peak > 1:
        return signal * np.float32(_LARGEST_SAMPLE / peak)
    return np.minimum(signal, _LARGEST_SAMPLE) if peak > _LARGEST_SAMPLE else np.ascontiguousarray(signal)


def _check_length(seconds: float) -> None:
    if seconds < SHORTEST_SECONDS:
        raise InputError(
            f"too short: {1000 * max(seconds, 0):.0f} ms, and one frame takes {1000 * SHORTEST_SECONDS:.0f}"
        )
    if seconds > LONGEST_SECONDS:
        raise InputError(f"longer than the limit of {LONGEST_SECONDS // 3600} hours: list its segments in a manifest")


def _mix_down(channels: np.ndarray) -> np.ndarray:
    """The mean of the channels within 20 dB of the loudest, or the loudest alone where they cancel."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    if not np.isfinite(channels).all():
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
            _check_whole(stream)
            if file := _open_with_libsndfile(path, stream):
                with file:
                    if file.seekable() or not start:
                        return _decode(file, start, end)
                signal, rate = _whole(path, os.stat(path).st_ctime_ns)
                _check_inside(start, end, len(signal) / RATE)
                last = None if np.isnan(end) else round(end * RATE)
                return Audio(prepare_signal(signal[round(start * RATE) : last], RATE), rate)
            return _decode_with_av(stream, start, end)
    except OSError as error:
        raise InputError(str(error.strerror or error).lower()) from error
    except soundfile.LibsndfileError as error:
        raise InputError("truncated or damaged: decoding stopped part of the way") from error


@functools.lru_cache(maxsize=1)
def _whole(path: str, edition: int) -> Audio:
    """GSM and some ADPCM cannot be searched, so the last such file is kept for its further segments."""
    return read_audio(path)


def duration(path: str) -> float:
    """A recording's length in seconds, from its header where that can be trusted."""
    with suppress(OSError), open(path, "rb") as stream:
        if file := _open_with_libsndfile(path, stream):
            with file:
                return file.frames / file.samplerate
    return len(read_audio(path).signal) / RATE


def _check_whole(stream: BinaryIO) -> None:
    head = stream.read(64)
    if not head:
        raise InputError("the file is empty")
    if head.startswith(b"version https://git-lfs"):
        raise InputError("a Git LFS pointer, not the audio: run git lfs pull")
    if is_cut_short(stream):
        raise InputError(_TRUNCATED)


def _open_with_libsndfile(path: str, stream: BinaryIO) -> soundfile.SoundFile | None:
    """None for what it cannot read, and where it would guess the length and silently stop there."""
    try:
        file = soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))
    except (soundfile.LibsndfileError, TypeError):
        return None
    if 0 < file.frames < 2**62 and (file.format != "MP3" or mp3_states_its_length(stream)):
        return file
    file.close()
    return None


def _decode(file: soundfile.SoundFile, start: float, end: float) -> Audio:
    rate = file.samplerate
    _check_inside(start, end, file.frames / rate)
    first, last = round(start * rate), file.frames if np.isnan(end) else min(round(end * rate), file.frames)
    _check_length((last - first) / rate)
    lead = min(first, _LEAD_SECONDS * rate) * (file.format == "MP3")
    if first > lead:
        file.seek(first - lead)
    # An MP3 is read in one call, because soundfile seeks between calls and that disturbs the decoder.
    if rate == RATE or last - first <= _BLOCK_FRAMES or file.format == "MP3":
        samples = file.read(lead + last - first, dtype="float32")[lead:]
    else:
        sizes = np.diff([*range(first, last, _BLOCK_FRAMES), last]).tolist()
        samples, rate = _resampled((file.read(size, "float32", always_2d=True), rate) for size in sizes)[0], RATE
    if len(samples) / rate < (last - first) / file.samplerate - 2 * _END_TOLERANCE_SECONDS:
        raise InputError(_TRUNCATED)
    return Audio(prepare_signal(samples, rate), file.samplerate)


def _check_inside(start: float, end: float, seconds: float) -> None:
    if start > seconds or end > seconds + _END_TOLERANCE_SECONDS:
        raise InputError(f"{PAST_THE_END}, at {seconds:.2f} s")


def _resampled(blocks: Iterable[tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
    """Blocks of `(frames, channels)` joined at 16 kHz, so that a long file is never held at its own rate."""
    parts: list[np.ndarray] = []
    for block, rate in blocks:
        if not parts:
            resampler = soxr.ResampleStream(rate, RATE, block.shape[1])
        parts.append(resampler.resample_chunk(block))
    if not parts:
        return np.zeros(0, np.float32), RATE
    return np.concatenate([*parts, resampler.resample_chunk(block[:0], last=True)]), rate


def _decode_with_av(stream: BinaryIO, start: float, end: float) -> Audio:
    import av

    stream.seek(0)
    try:
        # With no protocol allowed, a playlist cannot name a URL or another file.
        with av.open(stream, "r", container_options={"protocol_whitelist": "none"}) as container:
            if not container.streams.audio:
                raise InputError("it has no sound track")
            samples, rate = _resampled(_av_blocks(container, start, end))
    except (av.FFmpegError, OSError) as error:
        raise InputError("not audio, or truncated or damaged") from error
    return Audio(prepare_signal(samples, RATE), rate)


def _av_blocks(container: "InputContainer", start: float, end: float) -> Iterator[tuple[np.ndarray, int]]:
    import av

    track, as_floats, reached = container.streams.audio[0], av.AudioResampler("fltp"), 0.0
    tick, packets, lead = float(track.time_base or 1), container.demux(track), []
    if start > 2 * _LEAD_SECONDS and (opening := _first_whole_frames(packets)):
        origin = opening[0].pts or 0
        container.seek(origin + int((start - _LEAD_SECONDS) / tick), stream=track)
        packets = container.demux(track)
        lead = _first_whole_frames(packets)
        reached = ((lead[0].pts or 0) - origin) * tick if lead else 0
    frames = itertools.chain(lead, (frame for packet in packets for frame in packet.decode()))
    for frame in (part for whole in frames for part in as_floats.resample(whole)):
        first = max(round((start - reached) * frame.rate), 0)
        last = frame.samples if np.isnan(end) else round((end - reached) * frame.rate)
        if first < min(last, frame.samples):
            yield np.ascontiguousarray(frame.to_ndarray().T[first:last]), frame.rate
        reached += frame.samples / frame.rate
        if reached >= end:
            return
        _check_length(max(reached - start, SHORTEST_SECONDS))
    # Only MP4's index gives the length of the sound itself. Elsewhere it is an estimate.
    stated = (track.duration or 0) * tick if "mp4" in container.format.name else 0
    if 0 < reached < stated - 5 * _END_TOLERANCE_SECONDS:
        raise InputError(_TRUNCATED)
    _check_inside(start, end, reached or (container.duration or 0) / av.time_base)


def _first_whole_frames(packets: Iterable["Packet"]) -> list["AudioFrame"]:
    """A search may end in the middle of a frame."""
    import av

    for packet in packets:
        with suppress(av.InvalidDataError):
            if frames := packet.decode():
                return frames
    return []
