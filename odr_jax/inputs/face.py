"""Faces, cropped from photos on their eyes, or taken as they are if they come cropped."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image, ImageOps

from odr_jax.constants import FACE
from odr_jax.errors import InputError
from odr_jax.features import faces
from odr_jax.inputs.images import Picture, is_image, open_image
from odr_jax.inputs.landmarks import read_eyes
from odr_jax.inputs.modality import Input, Signal

_SMALLEST_SCENE = 96  # pixels; a picture of the model's size with a shorter side is a crop
_IN_PLACE, _ELSEWHERE = 0.05, 0.12  # of the side; the detector itself is off by up to the first
_INSPECTED_SIDE = 128  # pixels
_ALIKE = 0.04  # of the side: how far the eyes of aligned crops usually are from their median
_SHARED_EDGES = 0.35  # a cosine; a photo's planes have 0.95, and three faces 0.02
_LEEWAY = 1.2  # where crops differ in size, others may be this much smaller or larger still


class Crops(NamedTuple):
    """What a dataset's aligned photos are like."""

    width: int
    height: int
    """The size that most have, or zeros."""
    eye_distance: float
    eye_height: float
    """The framing for `faces.align`."""
    aspect: float = 0.0
    heights: Sequence[float] = (0.0, 0.0)
    """Their usual width over height, and the least and the most height at that shape."""

    def resembles(self, width: int, height: int) -> bool:
        return (
            abs(width - self.aspect * height) < 1 and self.heights[0] <= height <= self.heights[1]
        )


@dataclasses.dataclass(frozen=True)
class Face(Picture):
    channels: int = 3
    alignment: str = "eyes"
    """"eyes" takes landmarks where there are some, and "detect" never does. "none" is for crops."""
    crops: Crops | None = None
    """Under "none", a photo that is unlike these is cropped to look like them."""
    mirror: bool = False
    """Whether a face's features are averaged with its mirror image's."""

    name = FACE

    def __post_init__(self) -> None:
        object.__setattr__(self, "crops", self.crops and Crops(*self.crops))  # from JSON

    @classmethod
    def accepts(cls, value: Any, column: str | None = None) -> bool:
        return super().accepts(value) or _has_channels_first(value)

    @classmethod
    def from_value(cls, value: Any, column: str | None = None) -> Input:
        planar = _has_channels_first(value)
        return super().from_value(np.moveaxis(np.asarray(value), 0, -1) if planar else value)

    @classmethod
    def check(cls, given: Input) -> None:
        super().check(given)
        if "landmarks" in given.hints:
            read_eyes(given.hints["landmarks"])

    def load(self, given: Input, screened: bool = False) -> Signal:
        image, size, located = self.open(given), (self.width, self.height), True
        if not self._is_crop(given, photo_size := image.size, image):
            if eyes := self._eyes(given, image):
                image = faces.align(image, eyes, size, self._framing)
            located = eyes is not None
        if image.size != size:
            image = ImageOps.fit(image, size, Image.Resampling.BILINEAR)
        pixels = self.pixels(image, screened)
        if screened and not located:
            raise InputError("no face was found. Use a frontal photo, or give its landmarks.")
        return Signal(pixels, located, photo_size)

    def views(self, values: Any) -> list[Any]:
        return [values, values[:, ::-1]] if self.mirror else [values]

    def inspect(self, given: Input) -> tuple[tuple[int, int], tuple[float, float] | None] | None:
        """A photo's size, and the framing of its eyes if they are seen."""
        if self.alignment != "none":
            return None
        scale = _INSPECTED_SIDE / min(self.width, self.height)
        frame = round(scale * self.width), round(scale * self.height)

        def measure() -> tuple[tuple[int, int], tuple[float, float] | None]:
            photo = open_image(given.source)
            eyes = faces.detect(ImageOps.fit(photo.convert("L"), frame))
            if not eyes or eyes.from_box:
                return photo.size, None
            (left, left_y), (right, right_y) = eyes.left, eyes.right
            above_centre = (frame[1] - 1 - left_y - right_y) / 2
            return photo.size, ((right - left) / _INSPECTED_SIDE, above_centre / _INSPECTED_SIDE)

        return given.remember(("inspected", frame), measure)

    def fit(self, inspected: Sequence[Any]) -> Self:
        if self.alignment != "none":
            return self
        sizes, framings = zip(*inspected, strict=True)
        return dataclasses.replace(self, crops=_crops(sizes, list(filter(None, framings))))

    @property
    def unframed(self) -> Self:
        return dataclasses.replace(self, crops=None) if self.alignment == "none" else self

    def placement(self, given: Input, location: np.ndarray) -> str | None:
        width, height = map(int, location)
        return None if self._is_crop(given, (width, height)) else str(self.crops)

    @property
    def _framing(self) -> tuple[float, float]:
        return (self.crops.eye_distance, self.crops.eye_height) if self.crops else faces.TIGHT_CROP

    def _is_crop(self, given: Input, size: tuple[int, int], image: Any = None) -> bool:
        """Whether a picture is aligned already, so that it is only scaled."""
        own_size = size == (self.width, self.height)

        def eyes_are_elsewhere(framing: tuple[float, float]) -> bool:
            eyes = self._eyes(given, image)
            if eyes is None or eyes.from_box:
                return False
            return faces.misalignment(eyes, size, framing) >= _ELSEWHERE

        if self.alignment == "none":  # it is taken for a crop, unless it is unlike the others
            if not self.crops or own_size or size == self.crops[:2]:
                return True
            return self.crops.resembles(*size) and not eyes_are_elsewhere(self._framing)
        if self.alignment == "eyes" and "landmarks" in given.hints:
            return False
        if own_size:  # it was prepared already, unless it clearly was not
            return min(size) < _SMALLEST_SCENE or not eyes_are_elsewhere(faces.TIGHT_CROP)
        same_shape = abs(size[0] - size[1] * self.width / self.height) < 1
        eyes = self._eyes(given, image) if same_shape else None
        return eyes is not None and faces.misalignment(eyes, size) < _IN_PLACE

    def _eyes(self, given: Input, image: Image.Image | None) -> faces.Eyes | None:
        if self.alignment != "detect" and "landmarks" in given.hints:
            left, right = read_eyes(given.hints["landmarks"]).tolist()
            return faces.Eyes(tuple(left), tuple(right))
        return given.remember("eyes", lambda: faces.detect(image or self.open(given)))


def _has_channels_first(value: Any) -> bool:
    """Whether [3, h, w] is one colour photo, whose planes share their edges, and not three grey."""
    if getattr(value, "ndim", 0) != 3 or len(value) != 3 or is_image(value):
        return False
    edges = np.diff(np.asarray(value, np.float32)).reshape(3, -1)
    products, lengths = edges @ edges[1], np.linalg.norm(edges, axis=1)
    return bool((products >= _SHARED_EDGES * lengths * lengths[1]).all())


def _crops(sizes: Sequence[tuple[int, int]], framings: list[tuple[float, float]]) -> Crops | None:
    """None if the photos are not crops of one kind."""
    if len(framings) < len(sizes) / 2:
        return None
    usual, ((size, count),) = np.median(framings, axis=0), collections.Counter(sizes).most_common(1)
    if count <= len(sizes) / 2:
        if np.median(abs(framings - usual), axis=0).max() >= _ALIKE:
            return None
        size = (0, 0)
    widths, heights = np.transpose(sizes)
    aspect = float(np.quantile(widths / heights, 0.5, method="nearest"))
    heights = heights[abs(widths - aspect * heights) < 1]
    leeway = _LEEWAY if np.ptp(heights) else 1
    span = [float(heights.min() / leeway), float(heights.max() * leeway)]
    return Crops(*size, float(usual[0]), float(usual[1]), aspect, span)
