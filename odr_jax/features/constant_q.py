"""The auditory spectrogram: 128 channels, evenly spaced in pitch."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

SAMPLE_RATE = 22_050  # Hz
HOP = 128  # samples from one frame to the next
PER_OCTAVE = 16
FREQUENCIES = 44.9 * 2 ** (np.arange(128) / PER_OCTAVE)  # Hz

_PERIODS = 1 / (2 ** (1 / PER_OCTAVE) - 1)  # in each channel's window: the constant Q
# Samples between the outputs of each octave. Short windows would skip most of a hop.
_STRIDES = (128, 128, 128, 128, 128, 64, 32, 16)
_SPAN = 88 * HOP  # samples that one frame depends on: the longest window, and the smoothing
_BLOCK = 128  # frames
_NEGLIGIBLE = 1e-8  # share of energy


def power_spectrogram(wave: Float32[np.ndarray, " t"]) -> Float32[np.ndarray, "frames 128"]:
    """The constant-Q power of a sound at 22,050 Hz, in every frame that the sound reaches.

    Frame i is centred on sample (i − 44) × 128. A tone of amplitude 1 has power 1 in its channel.
    """
    blocks = [_block_power(block) for block in overlapping_blocks(wave, _BLOCK * HOP, _SPAN)]
    return np.concatenate(blocks)[: math.ceil((len(wave) + _SPAN) / HOP)]


def overlapping_blocks(
    signal: Float32[np.ndarray, "t *rest"], step: int, taps: int
) -> list[Float32[np.ndarray, "block *rest"]]:
    """What a filter of `taps` reads for each `step` outputs, from its first overlap to its last.

    Blocks have one shape, so a filter compiles once for signals of any length. The signal is
    silent before and after, so the outputs that fill up the last block are zero.
    """
    size = step + taps
    padded = np.pad(signal, [(taps, size)] + [(0, 0)] * (signal.ndim - 1))
    return [padded[start : start + size] for start in range(0, len(signal) + taps, step)]


@jax.jit
def _block_power(block: Float32[Array, " samples"]) -> Float32[Array, "frames 128"]:
    octaves = zip(FREQUENCIES.reshape(-1, PER_OCTAVE), _STRIDES, strict=True)
    return jnp.concatenate([_octave_power(block, *octave) for octave in octaves], axis=1)


def _octave_power(
    block: Float32[Array, " samples"], frequencies: np.ndarray, stride: int
) -> Float32[Array, "frames 16"]:
    filters = _filters(frequencies, stride)
    # A triangle over two hops, or the pulses of a voice would alias into slow modulations.
    triangle = np.bartlett(2 * HOP // stride + 1)[1:-1] * stride / HOP
    start = (_SPAN - len(filters)) // 2 - (HOP - stride)
    reach = len(filters) + (_BLOCK + 1) * HOP - 2 * stride
    parts = _strided_filter(block[start : start + reach], filters, stride)
    power = parts[:, :PER_OCTAVE] ** 2 + parts[:, PER_OCTAVE:] ** 2
    return _correlate(power.T[..., None], triangle[:, None, None], HOP // stride)[..., 0].T


def _filters(frequencies: np.ndarray, stride: int) -> np.ndarray:
    """Hann-windowed cosines, then sines, as columns whose length is a multiple of the stride."""
    widths = _PERIODS * SAMPLE_RATE / frequencies
    length = stride * math.ceil((widths.max() + 1) / stride)
    time = np.arange(length)[:, None] - length // 2
    windows = np.cos(np.pi * time / widths) ** 2 * (np.abs(time) < widths / 2)
    filters = 4 / widths * windows * np.exp(2j * np.pi * frequencies * time / SAMPLE_RATE)
    return np.hstack([filters.real, filters.imag])


def _strided_filter(
    wave: Float32[Array, " t"], filters: np.ndarray, stride: int
) -> Float32[Array, "steps outputs"]:
    """Within one stride, the filters of an octave are all mixtures of the same few shapes."""
    pieces = filters.reshape(-1, stride, filters.shape[1])
    energies, shapes = np.linalg.eigh(np.tensordot(pieces, pieces, ([0, 2], [0, 2])))
    shapes = shapes[:, energies > _NEGLIGIBLE * energies.max()]
    amounts = _correlate(wave.reshape(1, -1, stride), shapes[None])
    return _correlate(amounts, shapes.T @ pieces)[0]


def _correlate(
    signals: Float32[Array, "n t inputs"], filters: np.ndarray, stride: int = 1
) -> Float32[Array, "n steps outputs"]:
    return jax.lax.conv_general_dilated(
        signals,
        jnp.asarray(filters, np.float32),
        (stride,),
        "VALID",
        dimension_numbers=("NWC", "WIO", "NWC"),
        precision=jax.lax.Precision.HIGHEST,
    )
