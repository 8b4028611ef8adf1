"""Brings a sample's picture to the size and framing that a model takes."""

import dataclasses
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from odr_jax.data.images import open_image
from odr_jax.data.landmarks import read_eyes
from odr_jax.data.samples import GEI, Sample
from odr_jax.errors import InputError

_RESAMPLING = Image.Resampling.BILINEAR


class Picture(NamedTuple):
    pixels: UInt8[np.ndarray, "h w c"]
    faceless: bool = False
    """No face was found, so this is the whole photo."""


@dataclasses.dataclass(frozen=True)
class ImageFormat:
    modality: str
    height: int
    width: int
    channels: int
    alignment: str = "none"
    """For faces: "eyes" takes landmarks where there are some, and "detect" never does."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def load(self, sample: Sample) -> Picture:
        """Decodes the picture, and fits it to this format without stretching it."""
        if self.modality not in sample.inputs:
            raise InputError(f"it has no {self.modality}, which the model needs.")
        image, mode = open_image(sample.inputs[self.modality]), "L" if self.channels == 1 else "RGB"
        image = image if image.mode == mode else image.convert(mode)
        size = self.width, self.height
        landmarks = sample.landmarks if self.alignment == "eyes" else None
        if image.size == size and not landmarks:
            fitted = image  # a picture of exactly this size has been prepared already
        elif self.modality == GEI:
            fitted = _fit_height(image, *size)
        elif self.alignment == "none":
            fitted = ImageOps.fit(image, size, _RESAMPLING)
        elif face := _aligned(image, landmarks, size):
            fitted = face
        else:
            return Picture(self._pixels(ImageOps.fit(image, size, _RESAMPLING)), faceless=True)
        return Picture(self._pixels(fitted))

    def _pixels(self, image: Image.Image) -> UInt8[np.ndarray, "h w c"]:
        return np.frombuffer(image.tobytes(), np.uint8).reshape(self.shape)


def _aligned(
    image: Image.Image, landmarks: Path | None, size: tuple[int, int]
) -> Image.Image | None:
    from odr_jax.features import faces  # brings JAX, which the processes that decode do not need

    if landmarks:
        left, right = read_eyes(landmarks).tolist()
        return faces.align(image, faces.Eyes(tuple(left), tuple(right)), size)
    eyes = faces.detect(image)
    return eyes and faces.align(image, eyes, size)


def _fit_height(image: Image.Image, width: int, height: int) -> Image.Image:
    """A GEI spans its frame from head to feet, so only its sides may be cut or padded."""
    half_width = image.height * width / height / 2
    if 2 * half_width > image.width:
        image = ImageOps.expand(image, (math.ceil(half_width - image.width / 2), 0))
    box = (image.width / 2 - half_width, 0, image.width / 2 + half_width, image.height)
    return image.resize((width, height), _RESAMPLING, box)
