"""Gait energy images, given ready or as the silhouettes that make one."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from odr_jax.constants import GEI
from odr_jax.errors import InputError
from odr_jax.features.tones import as_grey_frames
from odr_jax.inputs.folders import is_empty
from odr_jax.inputs.framing import BLACK, LEAST_BACKGROUND, Framing, Location, Placement, locate
from odr_jax.inputs.images import Picture, is_image, is_image_name, open_image
from odr_jax.inputs.modality import Doubt, Findings, Input, Signal
from odr_jax.inputs.silhouettes import SILHOUETTES, Walk, are_masks, holds_masks

_TALLEST = 4096  # pixels; padding the sides of a taller GEI could fill the memory
_NEARLY_ALL = 0.98
_WALK_COST = 64


@dataclasses.dataclass(frozen=True)
class Gait(Picture):
    channels: int = 1
    framing: Framing | None = None
    """A GEI that departs from it is mirrored, cropped and centred to match."""
    walkers: bool = False
    """Whether the training pictures were walkers on black, so that others can be refused."""

    name = GEI

    def __post_init__(self) -> None:
        object.__setattr__(self, "framing", self.framing and Framing(*self.framing))  # from JSON

    @classmethod
    def accepts(cls, value: Any, column: str | None = None) -> bool:
        if column == SILHOUETTES:
            frames = isinstance(value, Iterable) and is_image(next(iter(value), None))
            return frames or isinstance(value, Path)
        return super().accepts(value) or (column is None and _is_walk(value))

    @classmethod
    def recognises(cls, value: Any) -> bool:
        try:
            return _is_walk(value) or looks_like_gei(np.asarray(open_image(value).convert("L")))
        except InputError:  # it is reported when the picture is loaded
            return False

    @classmethod
    def from_value(cls, value: Any, column: str | None = None) -> Input:
        if column == SILHOUETTES or (column is None and _is_walk(value)):
            return Input(Walk(value))
        return super().from_value(value)

    @classmethod
    def from_folder(cls, folder: Path, names: Sequence[str]) -> Input | None:
        pictures = list(filter(is_image_name, names))
        walk = is_empty(folder, names) or (len(pictures) > 1 and holds_masks(folder, pictures))
        return Input(Walk(folder)) if walk else None

    def load(self, given: Input) -> Signal:
        image = self.open(given)
        if image.height > _TALLEST:
            image = image.reduce(math.ceil(image.height / _TALLEST))
        if place := self.placement(given, location := locate(image)):
            image = place(image)
        pixels, findings = self.pixels(self._fit_height(image))
        return Signal(pixels, findings | {"walker": looks_like_gei(pixels)}, location)

    def cost(self, given: Input) -> float:
        return _WALK_COST if isinstance(given.source, Walk) else 1

    def doubt(self, findings: Findings) -> Doubt | None:
        if findings["blank"] or findings["walker"] or not self.walkers:
            return super().doubt(findings)
        return Doubt(
            "walkers_not_found",
            "this does not look like a gait energy image (a white walker on black), "
            "which is what the model was trained on.",
        )

    def inspect(self, given: Input) -> tuple[Location, bool]:
        def measure() -> tuple[Location, bool]:
            signal = self.unframed.load(given)
            return signal.location, signal.findings["walker"]

        return given.remember(("inspected", self.shape), measure)

    def fit(self, inspected: Sequence[tuple[Location, bool]]) -> Self:
        locations, walkers = zip(*inspected, strict=True)
        framing, all_walkers = Framing.fit(locations), bool(np.mean(walkers) > _NEARLY_ALL)
        return dataclasses.replace(self, framing=framing, walkers=all_walkers)

    @property
    def unframed(self) -> Self:
        return dataclasses.replace(self, framing=None, walkers=False)

    def placement(self, given: Input, location: Location) -> Placement | None:
        return self.framing.placement(location) if self.framing else None

    def _fit_height(self, image: Image.Image) -> Image.Image:
        """A GEI spans its frame from head to feet, so only its sides may be cut or padded."""
        if image.size == (self.width, self.height):
            return image
        half_width = image.height * self.width / self.height / 2
        if 2 * half_width > image.width:
            image = ImageOps.expand(image, (math.ceil(half_width - image.width / 2), 0))
        box = (image.width / 2 - half_width, 0, image.width / 2 + half_width, image.height)
        return image.resize((self.width, self.height), Image.Resampling.BILINEAR, box)


def looks_like_gei(image: UInt8[np.ndarray, "h w *c"]) -> bool:
    """Whether a picture shows a bright body that is flanked by black above the waist."""
    height, width = image.shape[:2]
    upper, side = image[: height // 3], max(1, width // 6)
    flanks = np.concatenate([upper[:, :side], upper[:, -side:]]) <= BLACK
    background = np.count_nonzero(image <= BLACK) / image.size
    if not upper.size:
        return False
    return bool(flanks.mean() > 0.9 and background > LEAST_BACKGROUND and upper.max() > 127)


def _is_walk(value: Any) -> bool:
    """Whether it is an array of masks, [t, h, w] or in colour. A GEI always has shades of grey."""
    if getattr(value, "ndim", 0) not in (3, 4) or len(value) < 2 or is_image(value):
        return False
    frames = np.asarray(value)
    if frames.dtype.kind not in "biuf" or not frames.size or not is_image(frames[0]):
        return False
    return are_masks(as_grey_frames([frame])[0] for frame in frames)
