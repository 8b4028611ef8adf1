"""Auditory cortical features: how fast each part of a spectrogram varies, in time and in pitch."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32
from numpy.typing import ArrayLike
from scipy.linalg import circulant

from odr_jax.features.constant_q import (
    FREQUENCIES,
    HOP,
    PER_OCTAVE,
    SAMPLE_RATE,
    overlapping_blocks,
    power_spectrogram,
)
from odr_jax.features.waveforms import resample, standardise

RATES = (2, 4, 8, 16, 32)  # Hz
SCALES = (0.25, 0.5, 1, 2, 4, 8)  # cycles an octave

_COMPRESSION = 0.1  # the exponent of the magnitude
# As a share of the recording's power. It rises past 4 kHz, where codecs and rates cut at will.
_FLOOR = (1e-3 * (1 + (FREQUENCIES / 4000) ** 8)).astype(np.float32)
_FRAME_RATE = SAMPLE_RATE / HOP
_CHANNELS = len(FREQUENCIES)
# Frames between the outputs of each rate's filter. It is narrow-band, so they vary slowly.
_STRIDES = dict(zip(RATES, (16, 16, 8, 4, 4), strict=True))
_CYCLES = 6  # of a rate filter's response are kept
_BLOCK = 48  # outputs


def cortical(samples: ArrayLike, sample_rate: int) -> Float32[Array, " 7680"]:
    """The mean magnitude of the spectro-temporal modulations in the first 30 s of a recording.

    The values reshape to [128 channels, 10 rates, 6 scales]. Channels rise from 44.9 Hz at 16 an
    octave. Rates are -32, -16, -8, -4, -2, 2, 4, 8, 16 and 32 Hz; a pattern that falls in pitch
    has a positive rate. Scales are 0.25, 0.5, 1, 2, 4 and 8 cycles an octave.

    Loudness has no effect. This is a host function, which checks and resamples its input and then
    calls kernels that compile once for recordings of every length.

    Args:
        samples: One channel, [t], as floats with a full scale of 1 or as integers.
        sample_rate: In Hz, at least 8,000.

    Raises:
        InputError: The recording is silent, shorter than 0.25 s or not finite, or its rate is low.
    """
    wave = resample(standardise(samples, sample_rate), int(sample_rate), SAMPLE_RATE)
    spectrogram = _compress(power_spectrogram(wave))
    rising, falling = np.stack([_total_magnitudes(spectrogram, rate) for rate in RATES], axis=2)
    totals = np.concatenate([rising[:, ::-1], falling], axis=1)
    return jax.device_put(totals.ravel() * np.float32(HOP / len(wave)))


def _compress(power: Float32[np.ndarray, "frames 128"]) -> Float32[np.ndarray, "frames 128"]:
    """The power law, over a floor: it would magnify empty bands, and the traces left by a codec."""
    return (power + _FLOOR) ** (_COMPRESSION / 2) - _FLOOR ** (_COMPRESSION / 2)


def _total_magnitudes(
    spectrogram: Float32[np.ndarray, "frames 128"], rate: int
) -> Float32[np.ndarray, "2 128 6"]:
    """The magnitudes at -rate and +rate, summed over all the frames in which the filters ring."""
    stride, filters = _STRIDES[rate], _rate_filters(rate)
    step = _BLOCK * stride
    blocks = overlapping_blocks(spectrogram, step, filters.shape[1] - step)
    return stride * np.sum([_block_magnitudes(b, filters, _scale_filters()) for b in blocks], 0)


@jax.jit
def _block_magnitudes(
    block: Float32[Array, "frames 128"],
    rate_filters: Float32[Array, "outputs frames"],
    scale_filters: Float32[Array, "128 columns"],
) -> Float32[Array, "2 128 6"]:
    """Both directions from one real product: they are (a ∓ ib)(c + id), in time and in pitch."""
    with jax.default_matmul_precision("highest"):
        products = rate_filters @ block @ scale_filters
        (ac, ad), (bc, bd) = (jnp.hsplit(half, 2) for half in jnp.vsplit(products, 2))
        rising = jnp.sqrt((ac + bd) ** 2 + (ad - bc) ** 2)
        falling = jnp.sqrt((ac - bd) ** 2 + (ad + bc) ** 2)
        ones = jnp.ones(_BLOCK, np.float32)  # on a CPU, a product sums faster than `sum`
        return jnp.stack([ones @ rising, ones @ falling]).reshape(2, _CHANNELS, len(SCALES))


@functools.cache
def _rate_filters(rate: int) -> Float32[Array, "outputs frames"]:
    """The matrix from a block to the real parts of its outputs, and then the imaginary parts."""
    taps, stride = round(_CYCLES * _FRAME_RATE / rate), _STRIDES[rate]
    u = rate * np.arange(taps) / _FRAME_RATE
    impulse = u**2 * np.exp(-3.5 * u) * np.sin(2 * np.pi * u)
    response = np.fft.ifft(np.fft.rfft(impulse - impulse.mean()), taps)
    # The one-sided response starts before time zero, where the transform wraps it to the end.
    response = np.roll(response, taps // 3) / np.abs(np.fft.fft(response, 64 * taps)).max()
    matrix = circulant(np.pad(response[::-1], (0, _BLOCK * stride))).T[: _BLOCK * stride : stride]
    return jax.device_put(np.vstack([matrix.real, matrix.imag]).astype(np.float32))


@functools.cache
def _scale_filters() -> Float32[Array, "128 columns"]:
    """The matrix from a frame to the real parts by channel and scale, then the imaginary parts."""
    length = 2 * _CHANNELS  # so that the top channels do not wrap round to the bottom
    ratios = np.fft.rfftfreq(length, 1 / PER_OCTAVE) / np.array(SCALES)[:, None]
    responses = np.fft.ifft(ratios**2 * np.exp(1 - ratios**2), length)  # one-sided
    matrices = [circulant(response).T[:_CHANNELS, :_CHANNELS] for response in responses]
    matrix = np.stack(matrices, axis=-1).reshape(_CHANNELS, -1)
    return jax.device_put(np.hstack([matrix.real, matrix.imag]).astype(np.float32))
