"""A signature of a recording that survives a change of gain, rate or codec, and cutting.

A landmark is a peak of loudness with a hash of the fine structure of the spectrum around it. Over half a second that
structure follows every waver of the voice, so two takes of one sentence do not share it.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MOST_LANDMARKS, BITS = 16, 256
# `time` is in seconds from the clip's start, and NaN for an unused place.
LANDMARK = np.dtype([("time", "<f4"), ("hash", "<u8", BITS // 64)])

_RATE, _WINDOW, _HOP = 4000, 2048, 8
# About 120 to 870 Hz, which every codec and sample rate keeps.
_FIRST_BIN, _BINS = 60, 384
_HOPS_SMOOTHED = 64
_QUIETEST_PEAK = 1 / 300
# That is a cosine of 0.77. Copies reach 0.85 or more, and other takes of a sentence about 0.3.
_MOST_DIFFERENT_BITS = 56
_MOST_DRIFT_SECONDS = 0.02
_PAIRS_AT_ONCE = 4096


@functools.cache
def _constants() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # The legacy generator's stream is frozen, so cached hashes stay comparable in every NumPy.
    directions = np.random.RandomState(0).standard_normal((_BINS - 2, BITS))
    return directions.astype("f"), np.hanning(_WINDOW).astype("f"), np.hanning(_HOPS_SMOOTHED).astype("f")


def find_landmarks(signal: np.ndarray, rate: int) -> np.ndarray:
    """The loudest `MOST_LANDMARKS` of a signal. Silence has none."""
    import soxr

    directions, window, smoothing = _constants()
    low = np.pad(soxr.resample(signal, rate, _RATE, "LQ"), _WINDOW // 2)
    energy = np.convolve(np.add.reduceat(np.diff(low) ** 2, np.arange(0, len(low) - 1, _HOP)), smoothing, "same")
    inner = energy[1:-1]
    peaks = 1 + np.flatnonzero((inner > energy[:-2]) & (inner >= energy[2:]) & (inner > _QUIETEST_PEAK * energy.max()))
    starts = peaks[np.argsort(-energy[peaks])] * _HOP - _WINDOW // 2
    starts = starts[(starts >= 0) & (starts + _WINDOW <= len(low))][:MOST_LANDMARKS]
    spectra = np.fft.rfft(sliding_window_view(low, _WINDOW)[starts] * window, norm="ortho")  # It stays in float32.
    fine_structure = np.diff(np.sqrt(np.abs(spectra[:, _FIRST_BIN : _FIRST_BIN + _BINS])), 2)
    landmarks = np.zeros(MOST_LANDMARKS, LANDMARK)
    landmarks["time"] = np.nan
    landmarks["time"][: len(starts)] = starts / _RATE
    # Products of two rows stay on one core, where a larger one would wake BLAS's threads in every worker.
    pairs = np.resize(fine_structure, (MOST_LANDMARKS // 2, 2, _BINS - 2))
    signs = (pairs @ directions).reshape(-1, BITS)[: len(starts)] > 0
    landmarks["hash"][: len(starts)] = np.packbits(signs, axis=1).view("<u8")
    return landmarks


def sounding_alike(landmarks: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Pairs of clips that share most of the shorter one's audio, from `(clips, MOST_LANDMARKS)` landmarks."""
    candidates = _with_a_close_landmark(landmarks)
    blocks = np.array_split(candidates, 1 + len(candidates) // _PAIRS_AT_ONCE)
    return np.concatenate([pairs[_agree_in_time(landmarks[pairs], seconds[pairs])] for pairs in blocks])


def _different_bits(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    words = [np.bitwise_count(first[..., word] ^ second[..., word]) for word in range(BITS // 64)]
    return np.asarray(np.sum(words, axis=0, dtype=np.int16))


def _with_a_close_landmark(landmarks: np.ndarray) -> np.ndarray:
    """Hashes are sorted by each stretch of their bits in turn, and only neighbours are compared."""
    used = np.isfinite(landmarks["time"])
    owners, hashes = np.nonzero(used)[0], landmarks["hash"][used]
    pieces, pairs = hashes.view("<u2").astype(np.uint64), []
    for piece in range(pieces.shape[1]):
        keys = pieces[:, piece] << 48 | pieces[:, piece - 1] << 32 | np.arange(len(hashes), dtype=np.uint64)
        order = np.sort(keys).astype(np.uint32)
        ordered = hashes.take(order, axis=0)
        for gap in (1, 2):
            close = np.flatnonzero(_different_bits(ordered[:-gap], ordered[gap:]) <= _MOST_DIFFERENT_BITS)
            pairs.append(owners[order[np.stack([close, close + gap], axis=1)]])
    found = np.unique(np.sort(np.concatenate(pairs), axis=1) @ [len(landmarks), 1])
    first, second = np.divmod(found, max(len(landmarks), 1))
    return np.stack([first, second], axis=1)[first != second]


def _agree_in_time(landmarks: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """With each pair laid over one another at their closest landmarks, whether most of the others coincide too."""
    times, hashes = landmarks["time"], landmarks["hash"]
    lags = (times[:, 0, :, None] - times[:, 1, None, :]).reshape(-1, MOST_LANDMARKS**2)
    bits = _different_bits(hashes[:, 0, :, None], hashes[:, 1, None, :]).reshape(lags.shape)
    lag = np.take_along_axis(lags, np.where(np.isnan(lags), BITS, bits).argmin(axis=1, keepdims=True), axis=1)
    matched = ((abs(lags - lag) <= _MOST_DRIFT_SECONDS) & (bits <= _MOST_DIFFERENT_BITS)).sum(axis=1)
    start, end = np.maximum(lag, 0), np.minimum(seconds[:, :1], lag + seconds[:, 1:])
    inside = [((at >= start) & (at <= end)).sum(axis=1) for at in (times[:, 0], times[:, 1] + lag)]
    return (2 * (end - start)[:, 0] > seconds.min(axis=1)) & (2 * matched > np.minimum(*inside))
