"""Brings a sample's picture to the size and framing that a model takes."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from odr_jax.inputs.framing import Framing, reframed
from odr_jax.inputs.images import open_image
from odr_jax.inputs.landmarks import read_eyes
from odr_jax.data.samples import GEI, Sample
from odr_jax.errors import InputError

_RESAMPLING = Image.Resampling.BILINEAR
_SMALLEST_SCENE = 96  # pixels; a picture of the model's size with a shorter side is a crop
_IN_PLACE, _ELSEWHERE = 0.05, 0.12  # of the side; the detector itself is off by up to the first
_TALLEST_GEI = 4096  # pixels; padding the sides of a taller one could fill the memory


class Picture(NamedTuple):
    pixels: UInt8[np.ndarray, "h w c"]
    faceless: bool = False
    """No face was found, so this is the whole photo."""


class Crops(NamedTuple):
    """The size of a dataset's aligned photos, or zeros, and the framing for `faces.align`."""

    width: int
    height: int
    eye_distance: float
    eye_height: float


@dataclasses.dataclass(frozen=True)
class ImageFormat:
    modality: str
    height: int
    width: int
    channels: int
    alignment: str = "none"
    """For faces: "eyes" takes landmarks where there are some, and "detect" never does."""
    crops: Crops | None = None
    """With "none", a photo of another size than these is cropped to look like them."""
    framing: Framing | None = None
    """A GEI that departs from it is mirrored, cropped and centred to match."""

    def __post_init__(self) -> None:
        for name, kind in {"crops": Crops, "framing": Framing}.items():
            if values := getattr(self, name):  # JSON gives lists
                fields = (tuple(x) if isinstance(x, list) else x for x in values)
                object.__setattr__(self, name, kind(*fields))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def load(self, sample: Sample) -> Picture:
        """Decodes the picture, and fits it to this format without stretching it."""
        if self.modality not in sample.inputs:
            raise InputError(f"it has no {self.modality}, which the model needs.")
        image, mode = open_image(sample.inputs[self.modality]), "L" if self.channels == 1 else "RGB"
        image = image if image.mode == mode else image.convert(mode)
        size, faceless = (self.width, self.height), False
        if self.modality == GEI and image.height > _TALLEST_GEI:
            image = image.reduce(math.ceil(image.height / _TALLEST_GEI))
        if self.framing:
            image = reframed(image, self.framing)
        if self._needs_aligning(image, sample):
            face = self._aligned(image, sample)
            image, faceless = face or image, face is None
        if image.size != size and self.modality == GEI:
            image = _fit_height(image, *size)
        elif image.size != size:
            image = ImageOps.fit(image, size, _RESAMPLING)
        return Picture(np.frombuffer(image.tobytes(), np.uint8).reshape(self.shape), faceless)

    def _needs_aligning(self, image: Image.Image, sample: Sample) -> bool:
        if self.alignment == "eyes" and sample.landmarks:
            return True
        if image.size == (self.width, self.height):
            return self.alignment != "none" and min(image.size) >= _SMALLEST_SCENE
        return self.alignment != "none" or bool(self.crops and image.size != self.crops[:2])

    def _aligned(self, image: Image.Image, sample: Sample) -> Image.Image | None:
        from odr_jax.features import faces  # brings SciPy, which other pictures do not need

        if sample.landmarks and self.alignment != "detect":
            left, right = read_eyes(sample.landmarks).tolist()
            eyes: faces.Eyes | None = faces.Eyes(tuple(left), tuple(right))
        else:
            eyes = faces.detect(image)
            if self.alignment != "none" and self._is_aligned(image, eyes):
                return image
        framing = [self.crops[2:]] if self.crops else []
        return eyes and faces.align(image, eyes, (self.width, self.height), *framing)

    def _is_aligned(self, image: Image.Image, eyes: Any) -> bool:
        from odr_jax.features.faces import misalignment

        if image.size == (self.width, self.height):  # prepared already, unless it clearly is not
            return not eyes or eyes.from_box or misalignment(eyes, image.size) < _ELSEWHERE
        same_shape = abs(image.width - image.height * self.width / self.height) < 1
        return same_shape and bool(eyes) and misalignment(eyes, image.size) < _IN_PLACE


def _fit_height(image: Image.Image, width: int, height: int) -> Image.Image:
    """A GEI spans its frame from head to feet, so only its sides may be cut or padded."""
    half_width = image.height * width / height / 2
    if 2 * half_width > image.width:
        image = ImageOps.expand(image, (math.ceil(half_width - image.width / 2), 0))
    box = (image.width / 2 - half_width, 0, image.width / 2 + half_width, image.height)
    return image.resize((width, height), _RESAMPLING, box)
