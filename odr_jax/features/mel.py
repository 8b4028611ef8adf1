"""Whisper's spectrogram."""

import functools

import numpy as np
from jaxtyping import Float32
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

SAMPLE_RATE = 16_000
HOP = 160

_WINDOW, _BANDS = 400, 80
_DECADES = 8  # of power below the peak are kept
_KNEE, _MELS_AT_KNEE, _MELS_A_RATIO = 1000, 15, 27 / np.log(6.4)  # Slaney's scale


def log_mel(samples: ArrayLike) -> Float32[np.ndarray, "frames 80"]:
    """Of one channel at 16 kHz with a full scale of 1: 100 frames a second, roughly in -1..1."""
    padded = np.pad(np.asarray(samples, np.float32), _WINDOW // 2, "reflect")
    frames = sliding_window_view(padded, _WINDOW)[::HOP][:-1]
    spectra = np.fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1].astype(np.float32))
    levels = np.log10((np.abs(spectra) ** 2 @ _filters()).clip(1e-10))
    return (levels.clip(levels.max() - _DECADES) + 4) / 4


@functools.cache
def _filters() -> Float32[np.ndarray, "bins 80"]:
    """Triangles of equal area, evenly spaced in Hz up to the knee and in ratio above it."""
    top = _MELS_AT_KNEE + _MELS_A_RATIO * np.log(SAMPLE_RATE / 2 / _KNEE)
    mels = np.linspace(0, top, _BANDS + 2)
    ratios = np.exp((mels - _MELS_AT_KNEE) / _MELS_A_RATIO)
    edges = _KNEE * np.where(mels < _MELS_AT_KNEE, mels / _MELS_AT_KNEE, ratios)
    bins = np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins, x, [0, 2 / np.ptp(x), 0]) for x in sliding_window_view(edges, 3)]
    return np.array(triangles, np.float32).T
