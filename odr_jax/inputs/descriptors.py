"""Ways to turn one picture or one sound into a vector, with nothing learnt."""

import dataclasses
from typing import Any, ClassVar, Protocol

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

from odr_jax import features
from odr_jax.constants import GEI_SIZE
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, GEI, SPEECH, Sound
from odr_jax.features.bio_inspired import BIF_LENGTH
from odr_jax.features.waveforms import without_long_pauses


class Descriptor(Protocol):
    @property
    def length(self) -> int: ...

    @property
    def identity(self) -> tuple:
        """All that decides a vector besides its input."""

    @property
    def image(self) -> ImageFormat | None:
        """What pictures are brought to. None for sound."""

    def __call__(self, inputs: Any, /) -> np.ndarray:
        """A row for each of a batch of pictures, or a vector for one `Sound`."""


class Pixels:
    length, identity = GEI_SIZE[0] * GEI_SIZE[1], ()
    image = ImageFormat(GEI, *GEI_SIZE, channels=1)

    def __call__(self, geis: UInt8[np.ndarray, "n h w 1"]) -> Float[np.ndarray, "n length"]:
        return geis.reshape(len(geis), -1) / np.float32(255)


@dataclasses.dataclass(frozen=True)
class Bif:
    """As in Pantraki et al. Faces are equalised first, or the lighting would outweigh the age."""

    alignment: str
    length: ClassVar = BIF_LENGTH
    identity: ClassVar = ()

    @property
    def image(self) -> ImageFormat:
        return ImageFormat(FACE, *features.BIF_SHAPE, channels=1, alignment=self.alignment)

    def __call__(self, faces: UInt8[np.ndarray, "n 60 60 1"]) -> Float[np.ndarray, "n 13188"]:
        equalised = np.array([ImageOps.equalize(Image.fromarray(face[..., 0])) for face in faces])
        return np.asarray(features.bif(equalised / np.float32(255)))


class Cortical:
    length, identity, image = 7680, (), None

    def __call__(self, sound: Sound) -> Float[np.ndarray, " 7680"]:
        return np.asarray(features.cortical(*sound))


class FourthRoot:
    """Evens out another's magnitudes as standardising would, with nothing to fit."""

    def __init__(self, inner: Descriptor) -> None:
        self._inner, self.length, self.image = inner, inner.length, inner.image
        self.identity = (*inner.identity, "fourth root")

    def __call__(self, inputs: Any) -> np.ndarray:
        return np.sqrt(np.sqrt(self._inner(inputs)))


class WithoutLongPauses:
    """Keeps the silence around speech from swamping another's averages over time."""

    def __init__(self, inner: Descriptor) -> None:
        self._inner, self.length, self.image = inner, inner.length, inner.image
        self.identity = (*inner.identity, "without long pauses")

    def __call__(self, sound: Sound) -> np.ndarray:
        return self._inner(Sound(without_long_pauses(*sound), sound.rate))


def papers_descriptor(modality: str, alignment: str) -> Descriptor:
    descriptors: dict[str, Descriptor] = {GEI: Pixels(), FACE: Bif(alignment), SPEECH: Cortical()}
    return descriptors[modality]
