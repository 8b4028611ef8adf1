"""A recording as a telephone, or a noisy room, would give it."""

import dataclasses
import io

import av
import numpy as np
from scipy import signal

from odr_jax.features import waveforms
from odr_jax.inputs import Input
from odr_jax.inputs.audio import Sound, read_audio
from odr_jax.storage import combined_digest

RATE, TELEPHONE_RATE = 16_000, 8000
CODEC = "libopus"
KINDS = ("narrowband", "noisy", "coded", "noisy")
SECONDS = 3  # at most, so that the model also learns from short recordings


@dataclasses.dataclass(frozen=True)
class Copy:
    """A source for an `Input`. Its number chooses among `KINDS`."""

    original: Input
    number: int

    @property
    def kind(self) -> str:
        return KINDS[self.number % len(KINDS)]

    @property
    def digest(self) -> str:
        coded = [CODEC] * (self.kind == "coded")
        return combined_digest([self.original.digest, self.number, SECONDS, *coded])

    def __call__(self) -> Sound:
        random = np.random.default_rng(int(self.digest, 16))
        samples, rate = read_audio(self.original.source)
        wave = waveforms.resample(waveforms.without_long_pauses(samples, rate), rate, RATE)
        spare = max(0, len(wave) - SECONDS * RATE)
        wave = wave[round(spare * random.uniform(0.25, 0.75)) :][: SECONDS * RATE]
        if self.kind == "noisy":
            return Sound(_noisy(_echoing(wave, random), random.uniform(10, 30), random), RATE)
        call = _by_telephone(_noisy(wave, random.uniform(20, 50), random), random)
        return _coded(call, random) if self.kind == "coded" else Sound(call, TELEPHONE_RATE)


def _by_telephone(wave: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A call's band is 300 to 3,400 Hz. A file that was only saved at 8 kHz keeps more."""
    band = random.uniform(20, 320), random.uniform(3300, 3990)
    narrow = waveforms.resample(wave, RATE, TELEPHONE_RATE)
    return signal.sosfilt(
        signal.butter(4, band, "bandpass", fs=TELEPHONE_RATE, output="sos"), narrow
    )


def _coded(call: np.ndarray, random: np.random.Generator) -> Sound:
    """At the few kilobits a second of a mobile or internet call."""
    frame = av.AudioFrame.from_ndarray(np.float32(call)[None], "flt", "mono")
    frame.sample_rate, frame.pts, file = TELEPHONE_RATE, 0, io.BytesIO()
    with av.open(file, "w", "ogg") as container:
        stream = container.add_stream(CODEC, TELEPHONE_RATE, layout="mono")
        stream.cctx.bit_rate = int(random.integers(6000, 14_000))
        container.mux([*stream.encode(frame), *stream.encode()])
    with av.open(io.BytesIO(file.getvalue())) as container:
        frames = list(container.decode(audio=0))
    return Sound(np.hstack([x.to_ndarray()[0] for x in frames]), frames[0].sample_rate)


def _echoing(wave: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With a tail that falls by 60 dB in a room's time."""
    length = round(random.uniform(0.15, 0.6) * RATE)
    tail = random.standard_normal(length) * np.geomspace(1, 1e-3, length)
    tail *= random.uniform(0.1, 0.8) / np.linalg.norm(tail)
    return wave + signal.fftconvolve(wave, tail)[: len(wave)]


def _noisy(wave: np.ndarray, snr: float, random: np.random.Generator) -> np.ndarray:
    """With anything from hiss to rumble, at a level that leaves room for the peaks."""
    noise = signal.lfilter([1], [1, -random.uniform(0, 0.99)], random.standard_normal(len(wave)))
    return 0.05 * waveforms.mix_noise(wave, noise, snr)
