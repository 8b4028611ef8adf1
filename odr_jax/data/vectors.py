"""A feature vector of unit length for each input: BIF, cortical features, or a GEI's pixels."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8
from PIL import Image, ImageOps

from odr_jax import features
from odr_jax.constants import GEI_SIZE
from odr_jax.data.audio import read_audio
from odr_jax.data.decoding import decode
from odr_jax.data.digests import combined_digest, digest, picture_key
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, GEI, SPEECH, Sample, Sound
from odr_jax.data.screening import screen_picture, screen_sound
from odr_jax.errors import InputError
from odr_jax.features.bio_inspired import BIF_LENGTH

LENGTHS = {FACE: BIF_LENGTH, SPEECH: 7680, GEI: GEI_SIZE[0] * GEI_SIZE[1]}
_VERSION = 1  # raise it when the same input would give another vector


class Extracted(NamedTuple):
    """Where a sample failed, its vector is zero and `problems` has its place."""

    vectors: Float[np.ndarray, "n features"]
    faceless: Bool[np.ndarray, " n"]
    problems: dict[int, str]


@dataclasses.dataclass(frozen=True)
class Noise:
    """A recording to mix into speech, at a signal-to-noise ratio in dB."""

    path: Path
    snr: float
    _by_rate: dict[int, np.ndarray] = dataclasses.field(default_factory=dict, init=False)

    @functools.cached_property
    def digest(self) -> str:
        return digest(self.path)

    @functools.cached_property
    def sound(self) -> Sound:
        sound = Sound(*read_audio(self.path))
        if not sound.samples.any():
            raise InputError(f"The noise file {self.path} is silent. Choose another.")
        return sound

    def added_to(self, speech: Sound, key: str) -> Sound:
        """`key` fixes where in the noise a recording starts."""
        if speech.rate not in self._by_rate:
            self._by_rate[speech.rate] = features.resample(*self.sound, speech.rate)
        noise = self._by_rate[speech.rate]
        offset = int(combined_digest([key]), 16) % len(noise)
        return Sound(features.mix_noise(speech.samples, noise, self.snr, offset), speech.rate)


@dataclasses.dataclass(frozen=True)
class Extractor:
    modality: str
    alignment: str
    noise: Noise | None = None
    screened: bool = False
    """Whether to refuse inputs that show no person."""

    def __call__(self, samples: Sequence[Sample]) -> Extracted:
        """For samples that all have the modality."""
        extracted = self._voices(samples) if self.modality == SPEECH else self._looks(samples)
        lengths = np.linalg.norm(extracted.vectors, axis=1, keepdims=True)
        for place in np.flatnonzero(lengths == 0).tolist():
            extracted.problems.setdefault(place, samples[place].problem("the picture is blank."))
        return extracted._replace(vectors=extracted.vectors / np.where(lengths > 0, lengths, 1))

    def key(self, sample: Sample) -> str:
        """A digest of all that decides a sample's vector."""
        if self.modality != SPEECH:
            return combined_digest([_VERSION, *picture_key(sample, self._image_format)])
        noise = self.noise and (self.noise.digest, self.noise.snr)
        return combined_digest([_VERSION, sample.digests[SPEECH], noise])

    @property
    def _image_format(self) -> ImageFormat:
        if self.modality == GEI:
            return ImageFormat(GEI, *GEI_SIZE, channels=1)
        return ImageFormat(FACE, *features.BIF_SHAPE, channels=1, alignment=self.alignment)

    def _looks(self, samples: Sequence[Sample]) -> Extracted:
        check = functools.partial(screen_picture, expects_gei=self.modality == GEI)
        decoded = decode(samples, self._image_format, check if self.screened else None)
        grey = decoded.images[..., 0]
        vectors = _face_vectors(grey) if self.modality == FACE else grey / np.float32(255)
        return Extracted(vectors.reshape(len(samples), -1), decoded.faceless, decoded.problems)

    def _voices(self, samples: Sequence[Sample]) -> Extracted:
        vectors, problems = np.zeros((len(samples), LENGTHS[SPEECH]), np.float32), {}
        for place, sample in enumerate(samples):
            try:
                sound = self._sound(sample)
                vectors[place] = features.cortical(*sound)
                if self.screened:
                    screen_sound(sound)
            except InputError as error:
                problems[place] = sample.problem(error)
        return Extracted(vectors, np.zeros(len(samples), bool), problems)

    def _sound(self, sample: Sample) -> Sound:
        source = sample.inputs[SPEECH]
        sound = Sound(*read_audio(source, sample.channel)) if isinstance(source, Path) else source
        if not isinstance(sound, Sound):
            raise InputError("speech is a path, or the pair (samples, sample_rate).")
        return self.noise.added_to(sound, sample.digests[SPEECH]) if self.noise else sound


def extract_all(
    samples: Sequence[Sample],
    extractors: Mapping[str, Callable[[Sequence[Sample]], Extracted]],
) -> tuple[dict[str, np.ndarray], int, dict[int, str]]:
    """Vectors by modality, zero where a sample lacks it; the faceless count; faults by place."""
    vectors, faceless = {}, 0
    problems: dict[int, str] = {}
    for name, extract in extractors.items():
        vectors[name] = np.zeros((len(samples), LENGTHS[name]), np.float32)
        if places := [place for place, sample in enumerate(samples) if name in sample.inputs]:
            found = extract([samples[place] for place in places])
            vectors[name][places] = found.vectors
            faceless += int(found.faceless.sum())
            problems |= {places[order]: problem for order, problem in found.problems.items()}
    return vectors, faceless, problems


def _face_vectors(faces: UInt8[np.ndarray, "n 60 60"]) -> Float[np.ndarray, "n 13188"]:
    """Equalised first, or the lighting would outweigh the age in the decomposition."""
    equalised = np.array([ImageOps.equalize(Image.fromarray(face)) for face in faces])
    return np.asarray(features.bif(equalised / np.float32(255)))
