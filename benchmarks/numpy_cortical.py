"""Auditory cortical features in plain NumPy: the peer of the benchmark, and the tests' reference.

It shares no code with the product. Every modulation filter runs on every frame, through FFTs, in
the product's single precision.
"""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import next_fast_len
from scipy.signal import resample_poly

RATE, HOP = 22_050, 128
FLOOR = 1e-3 * (1 + (44.9 * 2 ** (np.arange(128, dtype=np.float32) / 16) / 4000) ** 8)


def cortical(samples: Float[np.ndarray, " t"], sample_rate: int) -> Float[np.ndarray, " 7680"]:
    wave = samples[: 30 * sample_rate]
    wave = resample_poly((wave - wave.mean()) / wave.std(), RATE, sample_rate, window=("kaiser", 8))
    spectrogram = (power_spectrogram(wave) + FLOOR) ** 0.05 - FLOOR**0.05

    frames = next_fast_len(len(spectrogram) + 2 * RATE // HOP)  # the slowest filter rings for 2 s
    spectrum = np.fft.fft2(spectrogram, (frames, 256))
    features = np.empty((128, 10, 6))
    for i, rate in enumerate((-32, -16, -8, -4, -2, 2, 4, 8, 16, 32)):
        in_time = np.fft.ifft(spectrum * rate_gain(rate, frames)[:, None], axis=0)
        for j, scale in enumerate((0.25, 0.5, 1, 2, 4, 8)):
            output = np.fft.ifft(in_time * scale_gain(scale), axis=1)[:, :128]
            features[:, i, j] = np.abs(output).sum(axis=0) * HOP / len(wave)
    return features.ravel()


def power_spectrogram(wave: Float[np.ndarray, " t"]) -> Float[np.ndarray, "frames 128"]:
    padded = np.pad(wave.astype(np.float32), 88 * HOP)
    centres = np.arange(44 * HOP, len(padded) - 44 * HOP, HOP)
    octaves = []
    for octave, stride in enumerate((128, 128, 128, 128, 128, 64, 32, 16)):
        frequencies = 44.9 * 2 ** (octave + np.arange(16) / 16)
        widths = RATE / frequencies / (2 ** (1 / 16) - 1)
        half = int(widths[0] / 2)
        time = np.arange(-half, half + 1)[:, None]
        hann = np.where(np.abs(time) < widths / 2, 1 + np.cos(2 * np.pi * time / widths), 0)
        filters = 2 / widths * hann * np.exp(-2j * np.pi * frequencies * time / RATE)
        filters = filters.astype(np.complex64).view(np.float32)
        windows = sliding_window_view(padded, len(time))
        power = np.zeros((len(centres), 16), np.float32)
        for shift in range(stride - HOP, HOP, stride):
            outputs = (windows[centres + shift - half] @ filters).view(np.complex64)
            power += (1 - abs(shift) / HOP) * stride / HOP * np.abs(outputs) ** 2
        octaves.append(power)
    return np.hstack(octaves)


def rate_gain(rate: int, frames: int) -> np.ndarray:
    u = abs(rate) * np.arange(frames) * HOP / RATE
    response = u**2 * np.exp(-3.5 * u) * np.sin(2 * np.pi * u)
    gain = np.fft.fft(response - response.mean()) * (rate * np.fft.fftfreq(frames) > 0)
    return (gain / np.abs(gain).max()).astype(np.complex64)


def scale_gain(scale: float) -> np.ndarray:
    ratio = np.arange(256) / 16 / scale
    return (ratio**2 * np.exp(1 - ratio**2) * (np.arange(256) <= 128)).astype(np.float32)
