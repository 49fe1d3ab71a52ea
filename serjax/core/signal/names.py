"""The names of the papers' features, as openSMILE gives them. Reading them must not load JAX."""

IS09_FUNCTIONALS = (
    *("max", "min", "range", "maxPos", "minPos", "amean"),
    *("linregc1", "linregc2", "linregerrQ", "stddev", "skewness", "kurtosis"),
)
EMO_LARGE_FUNCTIONALS = (
    *("range", "maxPos", "minPos", "maxameandist", "minameandist"),
    *("linregc1", "linregc2", "linregerrA", "linregerrQ", "qregc1", "qregc2", "qregc3", "qregerrA", "qregerrQ"),
    *("centroid", "variance", "stddev", "skewness", "kurtosis"),
    *("quartile1", "quartile2", "quartile3", "iqr1-2", "iqr2-3", "iqr1-3", "percentile95.0", "percentile98.0"),
    *("zcr", "numPeaks", "meanPeakDist", "peakMean", "peakMeanMeanDist"),
    *("amean", "absmean", "qmean", "nzabsmean", "nzqmean", "nzgmean", "nnz"),
)
IS09_CONTOURS = ("pcm_RMSenergy", *(f"pcm_fftMag_mfcc[{at}]" for at in range(1, 13)), "pcm_zcr", "voiceProb", "F0")
EMO_LARGE_CONTOURS = (
    "pcm_LOGenergy",
    *(f"mfcc[{at}]" for at in range(13)),
    *(f"pcm_fftMag_melspec[{at}]" for at in range(26)),
    *("pcm_zcr", "voiceProb", "F0", "F0env"),
    *(f"pcm_fftMag_fband{band}" for band in ("0-250", "0-650", "250-650", "1000-4000")),
    *(f"pcm_fftMag_spectralRollOff{share}.0" for share in (25, 50, 75, 90)),
    *(f"pcm_fftMag_spectral{name}" for name in ("Flux", "Centroid", "MaxPos", "MinPos")),
)


def _columns(contours: tuple[str, ...], deltas: int, functionals: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        f"{stem}_sma{'_de' * order}{bracket}{index}_{functional}"
        for order in range(deltas + 1)
        for stem, bracket, index in (contour.partition("[") for contour in contours)
        for functional in functionals
    )


_COLUMNS = {
    "is09": _columns(IS09_CONTOURS, 1, IS09_FUNCTIONALS),
    "emo_large": _columns(EMO_LARGE_CONTOURS, 2, EMO_LARGE_FUNCTIONALS),
}
SET_NAMES = tuple(_COLUMNS)


def feature_names(name: str) -> tuple[str, ...]:
    """The name of each feature of a set, in order.

    Args:
        name: `is09` or `emo_large`.

    Returns:
        The names that openSMILE gives them.

    >>> feature_names("is09")[:2]
    ('pcm_RMSenergy_sma_max', 'pcm_RMSenergy_sma_min')
    """
    if name not in _COLUMNS:
        raise ValueError(f"there is no set {name!r}. Choose from {', '.join(SET_NAMES)}")
    return _COLUMNS[name]
