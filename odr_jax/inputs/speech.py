"""Voices, from files or samples, and with noise mixed in where an experiment asks for it."""

import dataclasses
import functools
import numbers
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from odr_jax.constants import SPEECH
from odr_jax.errors import InputError
from odr_jax.features import waveforms
from odr_jax.inputs.audio import is_audio_name, read_audio
from odr_jax.inputs.modality import Input, Modality, Signal
from odr_jax.storage import combined_digest, file_digest

_CHANNELS = {"a": 0, "b": 1, "left": 0, "right": 1} | {str(number): number for number in range(64)}
_QUIET = 0.01  # of full scale: -40 dB
_STEADY = 2.0  # ratio of powers, which in speech is in the hundreds
_FRAME_SECONDS = 0.05


class Sound(NamedTuple):
    """Mono audio, and its samples a second."""

    samples: np.ndarray
    rate: int

    @property
    def digest(self) -> str:
        return combined_digest([Input(self.samples).digest, self.rate])


@dataclasses.dataclass(frozen=True)
class Speech(Modality):
    """Its signal is a `Sound`."""

    trim: bool = False
    """Whether to cut long pauses, which would swamp an encoder's averages over time."""

    name = SPEECH
    forms = "a sound as the pair (samples, sample_rate)"

    @classmethod
    def accepts(cls, value: Any, column: str | None = None) -> bool:
        if isinstance(value, Path):
            return is_audio_name(value)
        return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], numbers.Real)

    @classmethod
    def from_value(cls, value: Any, column: str | None = None) -> Input:
        if isinstance(value, Path):
            return Input(value)
        samples = np.asarray(value[0])
        if samples.ndim == 2 and 0 < min(samples.shape) <= 2 and samples.dtype.kind in "iuf":
            samples = samples.mean(axis=int(np.argmin(samples.shape))).astype(samples.dtype)
        return Input(Sound(samples, int(value[1])))

    @classmethod
    def read_hint(cls, column: str, cell: str, locate: Callable[[str], Path]) -> int:
        channel = cell.lower().replace(",", ".").partition(".0")[0]  # a spreadsheet writes 1.0
        if channel not in _CHANNELS:
            cure = "Write A or B, left or right, or a number counted from 0."
            raise InputError(f'channel "{cell}" is unknown. {cure}')
        return _CHANNELS[channel]

    @classmethod
    def check(cls, given: Input) -> None:
        _read(given)

    def load(self, given: Input, screened: bool = False) -> Signal:
        sound = _read(given)
        waveforms.standardise(*sound)  # refuses what is silent or too short
        if screened and _is_steady_noise(sound):
            raise InputError("the recording has no speech, only a steady noise.")
        if self.trim:
            sound = Sound(waveforms.without_long_pauses(*sound), sound.rate)
        return Signal(sound)


class Noise:
    """A recording to mix into speech, at a signal-to-noise ratio in dB."""

    def __init__(self, path: Path, snr: float) -> None:
        sound = Sound(*read_audio(path))
        if not sound.samples.any():
            raise InputError(f"The noise file {path} is silent. Choose another.")
        self.digest, self.snr = file_digest(path), snr
        self.at_rate = functools.cache(functools.partial(waveforms.resample, *sound))

    def added_to(self, speech: Input) -> Input:
        return Input(_Noisy(speech, self))


@dataclasses.dataclass(frozen=True)
class _Noisy:
    speech: Input
    noise: Noise

    @property
    def digest(self) -> str:
        return combined_digest([self.speech.digest, self.noise.digest, self.noise.snr])

    def __call__(self) -> Sound:
        """The recording's content fixes where in the noise it starts."""
        samples, rate = _read(self.speech)
        noise = self.noise.at_rate(rate)
        offset = int(combined_digest([self.speech.digest]), 16) % len(noise)
        return Sound(waveforms.mix_noise(samples, noise, self.noise.snr, offset), rate)


def _read(given: Input) -> Sound:
    if isinstance(given.source, Path):
        return Sound(*read_audio(given.source, given.hints.get("channel")))
    return given.source() if callable(given.source) else Sound(*given.source)


def _is_steady_noise(sound: Sound) -> bool:
    """Whether it is a hiss, hum or tone, such as recorded silence."""
    size, samples = round(_FRAME_SECONDS * sound.rate), sound.samples
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    frames = frames / waveforms.full_scale(samples)
    # Neither a recorder's padding nor the frames that it ends in belong to the sound.
    frames = frames[np.convolve(np.ptp(frames, axis=1) == 0, [1, 1, 1], "same") == 0]
    # Differences leave out the rumble, whose power wanders, but also speech under a loud hiss.
    if not len(frames) or not _is_steady(np.diff(frames)):
        return False
    return bool(frames.std() < _QUIET) or _is_steady(frames)


def _is_steady(frames: Float[np.ndarray, "frames samples"]) -> bool:
    low, high = np.percentile(frames.var(axis=1), [5, 95])
    return bool(high < _STEADY * low)
