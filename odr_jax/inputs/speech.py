"""Voices, from files or samples, and with noise mixed in where an experiment asks for it."""

import contextlib
import dataclasses
import functools
import itertools
import numbers
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from odr_jax.constants import SPEECH
from odr_jax.errors import InputError
from odr_jax.features import voice_activity, waveforms
from odr_jax.features.waveforms import MAX_SECONDS
from odr_jax.inputs.audio import Sound, is_audio_name, read_audio, stream_audio
from odr_jax.inputs.modality import Doubt, Findings, Input, Modality, Signal
from odr_jax.spreadsheets import without_zero_fraction
from odr_jax.storage import combined_digest, file_digest

_CHANNELS = {"a": 0, "b": 1, "left": 0, "right": 1} | {str(number): number for number in range(64)}
_SAMPLE_KEYS = ("array", "raw", "waveform", "samples")
_RATE_KEYS = ("sampling_rate", "sample_rate", "rate")
_SEARCHED_SECONDS = 3 * 3600
_NARROW_SHARE = 0.1  # if so many of the training recordings are narrow, the model knows such sound
_NARROWBAND, _TELEPHONE = "narrowband_recordings", 4500  # Hz
_NARROWER = 0.75  # of the learnt bandwidth: a telephone's is half that of wideband speech


@dataclasses.dataclass(frozen=True)
class Speech(Modality):
    """Its signal is a `Sound`: the first 30 s of speech in a recording."""

    trim: bool = False
    """Whether to cut long pauses, which would swamp an encoder's averages over time."""
    bandwidth: float = 0.0
    """In Hz, what nearly all the training recordings reach. 0 if that is not known."""
    narrowest: float | None = None
    """The least that one of them reaches. Sound like that is noted, and not refused."""

    name, fit_for_use = SPEECH, "holds a few seconds of one person's clear speech"
    forms = 'a sound as (samples, sample_rate) or {"array": samples, "sampling_rate": sample_rate}'

    @classmethod
    def accepts(cls, value: Any, column: str | None = None) -> bool:
        if isinstance(value, Path):
            return is_audio_name(value)
        return _samples_and_rate(value) is not None

    @classmethod
    def from_value(cls, value: Any, column: str | None = None) -> Input:
        if isinstance(value, Path):
            return Input(value)
        given, rate = _samples_and_rate(value) or (None, 0)
        try:
            samples = np.asarray(given)
        except ValueError as error:
            raise InputError(f"The samples are of uneven lengths. Give {cls.forms}.") from error
        if samples.ndim == 2 and 0 < min(samples.shape) <= 2 and samples.dtype.kind in "iuf":
            samples = samples.mean(axis=int(np.argmin(samples.shape))).astype(samples.dtype)
        return Input(Sound(samples, waveforms.checked_rate(rate)))

    @classmethod
    def read_hints(cls, cells: Mapping[str, str], locate: Callable[[str], Path]) -> dict[str, Any]:
        return {column: _channel(cell) for column, cell in cells.items()}

    @classmethod
    def check(cls, given: Input) -> None:
        with contextlib.closing(_blocks(given)) as blocks:
            next(blocks)

    def load(self, given: Input) -> Signal:
        sound, found = _find_speech(given)
        waveforms.standardise(*sound)  # refuses what is silent or too short
        findings = {"speech": found, "bandwidth": float(waveforms.bandwidth(*sound))}
        if self.trim:
            sound = Sound(waveforms.without_long_pauses(*sound), sound.rate)
        return Signal(sound, findings)

    def doubt(self, findings: Findings) -> Doubt | None:
        if not findings["speech"]:
            return Doubt(
                "speech_not_found",
                "no speech was found in the recording. Give one in which a person is heard "
                f"talking, within the first {_SEARCHED_SECONDS // 3600} hours.",
            )
        reach = findings["bandwidth"]
        narrow = f"the recording holds no sound above {reach / 1000:.1f} kHz, like a telephone call"
        if reach < _NARROWER * self.bandwidth:
            return Doubt(
                _NARROWBAND,
                f"{narrow}, and the model learnt from recordings that reach "
                f"{self.bandwidth / 1000:.1f} kHz. Record at 16 kHz or more, or train on "
                "recordings like this one.",
                refused=reach < _NARROWER * (self.narrowest or self.bandwidth),
            )
        if not self.bandwidth and reach < _TELEPHONE:
            risk = (
                "Unless the model learnt from such calls, children will seem older than they are."
            )
            return Doubt(_NARROWBAND, f"{narrow}. {risk}", refused=False)
        return None

    def inspect(self, given: Input) -> float:
        return given.remember("bandwidth", lambda: waveforms.bandwidth(*_find_speech(given)[0]))

    def fit(self, inspected: Sequence[float]) -> Self:
        reach = np.quantile(inspected, _NARROW_SHARE, method="lower")
        return dataclasses.replace(self, bandwidth=float(reach), narrowest=float(min(inspected)))

    @property
    def unframed(self) -> Self:
        return dataclasses.replace(self, bandwidth=0.0, narrowest=None)


class Noise:
    """A recording to mix into speech, at a signal-to-noise ratio in dB."""

    def __init__(self, path: Path, snr: float) -> None:
        sound = read_audio(path)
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
        (samples, rate), _ = _find_speech(self.speech)
        noise = self.noise.at_rate(rate)
        offset = int(combined_digest([self.speech.digest]), 16) % len(noise)
        return Sound(waveforms.mix_noise(samples, noise, self.noise.snr, offset), rate)


def _channel(cell: str) -> int:
    channel = without_zero_fraction(cell.lower())
    if channel not in _CHANNELS:
        cure = "Write A or B, left or right, or a number counted from 0."
        raise InputError(f'channel "{cell}" is unknown. {cure}')
    return _CHANNELS[channel]


def _samples_and_rate(value: Any) -> tuple[Any, Any] | None:
    """From a pair in either order, or from a mapping as audio libraries give it."""
    if isinstance(value, Mapping):
        value = [value[key] for key in (*_SAMPLE_KEYS, *_RATE_KEYS) if key in value]
    if isinstance(value, tuple | list) and len(value) == 2:
        for samples, rate in value, value[::-1]:
            is_array = isinstance(samples, list | tuple) or getattr(samples, "ndim", 0) > 0
            if is_array and isinstance(rate, numbers.Real):
                return samples, rate
    return None


def _blocks(given: Input) -> Generator[Sound]:
    """At least one. Files and samples are cut alike, and so give the same answer."""
    # The segments of a recording share its `Input`, so that the file is hashed once.
    source = given.source.source if isinstance(given.source, Input) else given.source
    if isinstance(source, Path):
        yield from stream_audio(source, **given.hints)
        return
    samples, rate = source() if callable(source) else source
    size = MAX_SECONDS * waveforms.checked_rate(rate)
    for start in range(0, len(samples) or 1, size):
        yield Sound(samples[start : start + size], rate)


def _find_speech(given: Input) -> tuple[Sound, bool]:
    """Up to 30 s of speech and True, or else the start of the recording and False."""
    with contextlib.closing(_blocks(given)) as blocks:
        first, found = next(blocks), []
        size, count = MAX_SECONDS * first.rate, _SEARCHED_SECONDS // MAX_SECONDS
        for samples, rate in itertools.islice(itertools.chain([first], blocks), count):
            found.append(samples[voice_activity.spoken(samples, rate)])
            if sum(map(len, found)) >= size:
                break
    speech = np.concatenate(found)[:size]
    return (Sound(speech, first.rate), True) if len(speech) else (first, False)
