"""A feature vector of unit length for each input, from its file."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from odr_jax import features
from odr_jax.inputs.audio import read_audio
from odr_jax.data.decoding import decode
from odr_jax.inputs.descriptors import Descriptor, papers_descriptor
from odr_jax.data.digests import combined_digest, digest, picture_key
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, GEI, SPEECH, Sample, Sound
from odr_jax.data.screening import screen_picture, screen_sound
from odr_jax.errors import InputError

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

    @classmethod
    def of(cls, data: Any, modalities: Sequence[str]) -> Self | None:
        """What a config's `data` section asks for, if anything."""
        if not data.noise:
            return None
        if SPEECH not in modalities:
            raise InputError("data.noise is mixed into speech, and this run uses none.")
        noise = cls(Path(data.noise).expanduser(), data.noise_snr)
        _ = noise.sound  # a faulty file is one error, not one for each recording
        return noise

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
    descriptor: Descriptor | None = None
    """By default the PARAFAC2 paper's for the modality."""
    mirror: bool = False
    """Whether a face's vector is averaged with its mirror image's."""
    learnt: ImageFormat | None = None
    """The descriptor's format, with the framing of the training pictures."""

    def __call__(self, samples: Sequence[Sample]) -> Extracted:
        """For samples that all have the modality."""
        image = self.image
        extracted = self._looks(samples, image) if image else self._voices(samples)
        lengths = np.linalg.norm(extracted.vectors, axis=1, keepdims=True)
        for place in np.flatnonzero(lengths == 0).tolist():
            extracted.problems.setdefault(place, samples[place].problem("the picture is blank."))
        return extracted._replace(vectors=extracted.vectors / np.where(lengths > 0, lengths, 1))

    @functools.cached_property
    def describe(self) -> Descriptor:
        return self.descriptor or papers_descriptor(self.modality, self.alignment)

    @functools.cached_property
    def image(self) -> ImageFormat | None:
        return self.learnt or self.describe.image

    def key(self, sample: Sample) -> str:
        """A digest of all that decides a sample's vector."""
        start = (_VERSION, *self.describe.identity)
        if self.image:
            return combined_digest([*start, self._mirrors, *picture_key(sample, self.image)])
        noise = self.noise and (self.noise.digest, self.noise.snr)
        return combined_digest([*start, sample.digests[SPEECH], noise])

    @property
    def _mirrors(self) -> bool:
        return self.mirror and self.modality == FACE

    def _looks(self, samples: Sequence[Sample], image: ImageFormat) -> Extracted:
        check = functools.partial(screen_picture, expects_gei=self.modality == GEI)
        _, images, faceless, problems = decode(samples, image, check if self.screened else None)
        views = np.stack([images, images[:, :, ::-1]][: 1 + self._mirrors], axis=1)
        vectors = self.describe(views.reshape(-1, *image.shape))
        return Extracted(vectors.reshape(*views.shape[:2], -1).sum(axis=1), faceless, problems)

    def _voices(self, samples: Sequence[Sample]) -> Extracted:
        vectors, problems = np.zeros((len(samples), self.describe.length), np.float32), {}
        for place, sample in enumerate(samples):
            try:
                sound = self._sound(sample)
                vectors[place] = self.describe(sound)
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
    extractors: Mapping[str, Extractor],
    run: Callable[[Extractor, Sequence[Sample]], Extracted] = Extractor.__call__,
) -> tuple[dict[str, np.ndarray], int, dict[int, str]]:
    """Vectors by name, zero where a sample lacks the input; the faceless count; faults by place."""
    vectors, faceless = {}, np.zeros(len(samples), bool)
    problems: dict[int, str] = {}
    for name, extractor in extractors.items():
        vectors[name] = np.zeros((len(samples), extractor.describe.length), np.float32)
        if places := [p for p, sample in enumerate(samples) if extractor.modality in sample.inputs]:
            found = run(extractor, [samples[place] for place in places])
            vectors[name][places] = found.vectors
            faceless[places] |= found.faceless
            problems |= {places[order]: problem for order, problem in found.problems.items()}
    return vectors, int(faceless.sum()), problems
