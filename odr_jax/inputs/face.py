"""Faces, cropped from photos on their eyes, or only scaled if they are framed so already."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageOps

from odr_jax.constants import FACE, FACE_BOX
from odr_jax.features.alignment import TIGHT_CROP, Eyes, align, eye_places, recrop
from odr_jax.features.faces import Detection
from odr_jax.features.sharpness import sharpness
from odr_jax.inputs import subjects
from odr_jax.inputs.images import Picture, is_image, open_image
from odr_jax.inputs.landmarks import read_eyes
from odr_jax.inputs.modality import Doubt, Findings, Input, Signal

_ELSEWHERE = 0.12  # of the side: eyes so far from those of a dataset's crops are not a crop's
_SMALLEST = 11.5  # pixels between the eyes
_BLURRED = 0.19  # a `sharpness`: that of a face with 9 pixels between the eyes
_SEARCH_COST = 16
_NOT_FOUND = "faces_not_found"
_SHARED_EDGES = 0.35  # a cosine; a photo's planes have 0.95, and three faces 0.02

Places = Float[np.ndarray, "*batch 2 2"]
"""The (x, y) of each eye in a picture that is only scaled: from its centre, in shorter sides."""


class Framing(NamedTuple):
    """Where a crop has its eyes, in shares of its shorter side."""

    eye_distance: float
    eye_height: float
    """Above the centre."""
    tolerance: float = 0.06
    """A picture whose eyes are nearer to those places than this is only scaled."""

    @classmethod
    def fit(cls, places: Places) -> Self:
        (left, left_y), (right, right_y) = np.median(places, axis=0).tolist()
        usual = cls(right - left, -(left_y + right_y) / 2)
        return usual._replace(tolerance=max(_ELSEWHERE, 3 * float(np.median(usual.error(places)))))

    @property
    def eyes(self) -> np.ndarray:
        """Their places, as x + iy."""
        return eye_places(self[:2])

    def error(self, places: Places) -> Any:
        points = places @ [1, 1j]
        return abs(points - np.broadcast_to(self.eyes, points.shape)).max(axis=-1)


@dataclasses.dataclass(frozen=True)
class Face(Picture):
    channels: int = 3
    alignment: str = "eyes"
    """"eyes" takes landmarks where there are some, and "detect" never does. "none" is for crops."""
    framing: Framing | None = None
    """Under "none" it is learnt, and without one every picture is only scaled."""
    smallest: float = 0.0
    """The fewest pixels between the eyes. 0 if the training pictures showed no faces to find."""
    least_sharpness: float = 0.0
    inpaint: bool = True
    """As for `align`."""
    mirror: bool = False
    """Whether a face's features are averaged with its mirror image's."""

    name, reported, has_variants = FACE, FACE_BOX, True

    def __post_init__(self) -> None:
        framing = self.framing or (None if self.alignment == "none" else TIGHT_CROP)
        object.__setattr__(self, "framing", framing and Framing(*framing))  # from JSON

    @classmethod
    def accepts(cls, value: Any, column: str | None = None) -> bool:
        return super().accepts(value) or _has_channels_first(value)

    @classmethod
    def from_value(cls, value: Any, column: str | None = None) -> Input:
        planar = getattr(value, "ndim", 0) == 3 and not is_image(value)
        return super().from_value(np.moveaxis(np.asarray(value), 0, -1) if planar else value)

    @classmethod
    def read_hints(cls, cells: Mapping[str, str], locate: Callable[[str], Path]) -> dict[str, Any]:
        return subjects.read_hints(cells, locate)

    @classmethod
    def check(cls, given: Input) -> None:
        super().check(given)
        if subjects.LANDMARKS in given.hints:
            read_eyes(given.hints[subjects.LANDMARKS])

    def load(self, given: Input) -> Signal:
        photo, size = open_image(given.source), (self.width, self.height)
        image, (face, findings, places) = self.coloured(photo), self._find(given, photo)
        if face and self.framing and self._is_out_of_place(given, places):
            eyes = face.eyes if self._is_exact(given) else self._least_move(face.eyes, photo.size)
            image = align(image, eyes, size, self.framing[:2], self.inpaint)
        elif image.size != size:
            image = ImageOps.fit(image, size, Image.Resampling.BILINEAR)
        pixels, common = self.pixels(image)
        return Signal(pixels, common | findings, places)

    def cost(self, given: Input) -> float:
        return _SEARCH_COST

    def doubt(self, findings: Findings) -> Doubt | None:
        if findings["blank"]:
            return super().doubt(findings)
        if not self.smallest:
            sought = self.alignment != "none"
            return (
                Doubt(_NOT_FOUND, "", refused=False) if sought and not findings["found"] else None
            )
        if not findings["found"]:
            where = " in that place" * (FACE_BOX[0] in findings)
            cure = "Use a photo that shows one clearly, or give its landmarks."
            return Doubt(_NOT_FOUND, f"no face was found{where}. {cure}")
        pick = f"A manifest's {', '.join(FACE_BOX)} pick one; all_faces=True answers all."
        if findings["rivals"]:
            several = f"the photo shows {findings['rivals'] + 1} faces that might be meant."
            return Doubt("faces_doubtful", f"{several} {pick}")
        if (pixels := findings["eye_pixels"]) < self.smallest:
            return Doubt(
                "faces_too_small",
                f"the face is too small, with {pixels:.1f} pixels between the eyes where "
                f"{self.smallest:.1f} are needed. Use a larger photo.",
            )
        if findings["sharpness"] < self.least_sharpness:
            blurred = "the face is blurred, or was enlarged from a few pixels. Use a sharper photo."
            return Doubt("faces_blurred", blurred)
        if findings["others"]:
            used = f"the age is that of the most prominent of {findings['others'] + 1} faces."
            return Doubt("faces_with_bystanders", f"{used} {pick}", refused=False)
        return None

    def people(self, given: Input) -> list[Input]:
        photo = _Decoded(given.source)
        found = [] if given.hints or not self.smallest else subjects.faces_in(given, photo)
        if len(found) < 2:
            return [given]
        people = [Input(photo, dict(zip(FACE_BOX, face.box, strict=True))) for face in found]
        for person, face in zip(people, found, strict=True):
            person.remember("faces", functools.partial(list, [face]))
        return people

    def views(self, values: Any) -> list[Any]:
        return [values, values[:, ::-1]] if self.mirror else [values]

    def variant(self, values: Any, random: np.random.Generator) -> Any:
        # A learnt framing differs a little in every fold, and all folds share their variants.
        framing = (self.unframed.framing or TIGHT_CROP)[:2]
        return np.atleast_3d(np.asarray(recrop(Image.fromarray(values.squeeze()), framing, random)))

    def inspect(self, given: Input) -> Signal:
        key = ("inspected", self.shape, self.alignment)
        return given.remember(
            key, lambda: Signal(None, *self._find(given, open_image(given.source))[1:])
        )

    def fit(self, inspected: Sequence[Signal]) -> Self:
        seen = [signal for signal in inspected if signal.findings["found"]]
        if len(seen) < len(inspected) / 2:
            return self.unframed
        small = np.quantile([signal.findings["eye_pixels"] for signal in seen], 0.05)
        softest = min(signal.findings["sharpness"] for signal in seen)
        fitted = dataclasses.replace(
            self,
            smallest=min(_SMALLEST, 0.75 * float(small)),
            least_sharpness=min(_BLURRED, 0.9 * softest),
        )
        if self.alignment != "none":
            return fitted
        return dataclasses.replace(
            fitted, framing=Framing.fit(np.array([x.location for x in seen]))
        )

    @property
    def unframed(self) -> Self:
        framing = None if self.alignment == "none" else self.framing
        return dataclasses.replace(self, framing=framing, smallest=0.0, least_sharpness=0.0)

    def placement(self, given: Input, location: Places) -> tuple[float, float] | None:
        learnt = self.framing if self.alignment == "none" else None
        return learnt[:2] if learnt and self._is_out_of_place(given, location) else None

    def _find(
        self, given: Input, photo: Image.Image
    ) -> tuple[Detection | None, dict[str, Any], Places]:
        findings = subjects.subject_of(given, photo, self.alignment != "detect")._asdict()
        if not (face := findings.pop("face")):
            return None, findings, np.full((2, 2), np.nan)
        findings["eye_pixels"] = float(np.hypot(*np.subtract(*face.eyes)))
        findings["sharpness"] = given.remember(face, lambda: sharpness(photo, face.eyes))
        findings |= subjects.box_columns(face.box, photo.size)
        centre = (np.array([photo.size]) - 1) / 2
        return face, findings, (np.array(face.eyes) - centre) / self._side(photo.size)

    def _is_exact(self, given: Input) -> bool:
        return self.alignment == "eyes" and subjects.LANDMARKS in given.hints

    def _is_out_of_place(self, given: Input, places: Places) -> bool:
        framing = self.framing
        return self._is_exact(given) or bool(framing and framing.error(places) >= framing.tolerance)

    def _side(self, photo_size: Sequence[int]) -> float:
        """How many of a photo's pixels the crop's shorter side spans, if it is only scaled."""
        size = self.width, self.height
        return min(size) * min(np.divide(photo_size, size))

    def _least_move(self, eyes: Eyes, photo_size: tuple[int, int]) -> Eyes:
        """The eyes to align on. A crop that was turned is only turned back."""
        assert self.framing
        centre, seen = (complex(*photo_size) - (1 + 1j)) / 2, np.array(eyes) @ [1, 1j]
        angle = np.angle(seen[1] - seen[0])
        quarters = round(angle / (np.pi / 2))
        side = self._side(photo_size[:: -1 if quarters % 2 else 1])
        for turn in 1j**quarters, np.exp(1j * angle):
            placed = centre + side * turn * self.framing.eyes
            if abs(placed - seen).max() < side * self.framing.tolerance:
                return Eyes(*((x.real, x.imag) for x in placed.tolist()))
        return eyes


@dataclasses.dataclass(frozen=True, eq=False)
class _Decoded:
    """A photo that its faces share. Only the last few are kept, so memory stays bounded."""

    source: Any

    @functools.lru_cache(maxsize=2)  # noqa: B019
    def __call__(self) -> Image.Image:
        return open_image(self.source)


def _has_channels_first(value: Any) -> bool:
    """Whether [3, h, w] is one colour photo, whose planes share their edges, and not three grey."""
    if getattr(value, "ndim", 0) != 3 or len(value) != 3 or is_image(value):
        return False
    edges = np.diff(np.asarray(value, np.float32)).reshape(3, -1)
    products, lengths = edges @ edges[1], np.linalg.norm(edges, axis=1)
    return bool((products >= _SHARED_EDGES * lengths * lengths[1]).all())
