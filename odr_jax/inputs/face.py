"""Faces, cropped from photos or videos on their eyes, or only scaled if framed so already."""

import contextlib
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
from odr_jax.inputs import footage, subjects, video
from odr_jax.inputs.footage import Footage
from odr_jax.inputs.images import Picture, is_image, open_image
from odr_jax.inputs.landmarks import read_eyes
from odr_jax.inputs.modality import CROWDED, Doubt, Findings, Input, Signal, is_video

_ELSEWHERE = 0.12  # of the side: eyes so far from those of a dataset's crops are not a crop's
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
        return super().accepts(value) or is_video(value) or _has_channels_first(value)

    @classmethod
    def from_value(cls, value: Any, column: str | None = None) -> Input:
        planar = getattr(value, "ndim", 0) == 3 and not is_image(value)
        return super().from_value(np.moveaxis(np.asarray(value), 0, -1) if planar else value)

    @classmethod
    def read_hints(cls, cells: Mapping[str, str], locate: Callable[[str], Path]) -> dict[str, Any]:
        return subjects.read_hints(cells, locate)

    @classmethod
    def check(cls, given: Input) -> None:
        if is_video(given.source):
            footage.require_no_landmarks(given)
            with contextlib.closing(video.sample_frames(given.source)) as frames:
                next(frames)
            return
        super().check(given)
        if subjects.LANDMARKS in given.hints:
            read_eyes(given.hints[subjects.LANDMARKS])

    def load(self, given: Input) -> Signal:
        if is_video(given.source):
            findings, places = self._find_in_video(given)
            crops = self._video_crops(given)
        else:
            photo = open_image(given.source)
            face, findings, places = self._find(given, photo)
            crops = [self._crop(photo, self._eyes_to_align(given, face, photo.size))]
        (pixels, common), *more = map(self.pixels, crops)
        return Signal(pixels, common | findings, places, [values for values, _ in more])

    def cost(self, given: Input) -> float:
        return _SEARCH_COST * (video.SAMPLED if is_video(given.source) else 1)

    def doubt(self, findings: Findings) -> Doubt | None:
        if findings["blank"]:
            return super().doubt(findings)
        if not self.smallest:
            sought = self.alignment != "none"
            return (
                Doubt(_NOT_FOUND, "", refused=False) if sought and not findings["found"] else None
            )
        filmed = CROWDED in findings
        medium = "video" if filmed else "photo"
        if not findings["found"]:
            where = " in that place" * (FACE_BOX[0] in findings)
            cure = (
                f"Use a {medium} that shows one clearly{', or give its landmarks' * (not filmed)}."
            )
            return Doubt(_NOT_FOUND, f"no face was found{where}. {cure}")
        pick = f"A manifest's {', '.join(FACE_BOX)} pick one"
        every = "; all_faces=True answers all"
        if findings["rivals"]:
            several = f"the {medium} shows {findings['rivals'] + 1} faces that might be meant"
            unmatched = ", or one that could not be followed between frames" * filmed
            return Doubt("faces_doubtful", f"{several}{unmatched}. {pick}{every}.")
        if (pixels := findings["eye_pixels"]) < self.smallest:
            return Doubt(
                "faces_too_small",
                f"the face is too small, with {pixels:.1f} pixels between the eyes where "
                f"{self.smallest:.1f} are needed. Use a larger {medium}.",
            )
        if findings["sharpness"] < self.least_sharpness:
            blurred = "the face is blurred, or was enlarged from a few pixels."
            return Doubt("faces_blurred", f"{blurred} Use a sharper {medium}.")
        if findings["others"]:
            used = f"the age is that of the most prominent of {findings['others'] + 1} faces."
            used += " Any voice is taken for that person's." * filmed
            return Doubt(
                "faces_with_bystanders", f"{used} {pick}{every * (not filmed)}.", refused=False
            )
        return None

    def people(self, given: Input) -> list[Input]:
        if given.hints or not self.smallest:
            return [given]
        if is_video(given.source):
            return people if len(people := Footage.of(given).people()) > 1 else [given]
        photo = _Decoded(given.source)
        if len(found := subjects.faces_in(given, photo)) < 2:
            return [given]
        people = [Input(photo, dict(zip(FACE_BOX, face.box, strict=True))) for face in found]
        for person, face in zip(people, found, strict=True):
            person.remember("faces", functools.partial(list, [face]))
        return people

    def is_crowded(self, given: Input) -> bool:
        return is_video(given.source) and Footage.of(given).rivals > 0

    def views(self, values: Any) -> list[Any]:
        return [values, values[:, ::-1]] if self.mirror else [values]

    def variant(self, values: Any, random: np.random.Generator) -> Any:
        # A learnt framing differs a little in every fold, and all folds share their variants.
        framing = (self.unframed.framing or TIGHT_CROP)[:2]
        return np.atleast_3d(np.asarray(recrop(Image.fromarray(values.squeeze()), framing, random)))

    def inspect(self, given: Input) -> Signal:
        if is_video(given.source):
            return Signal(None, *self._find_in_video(given))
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
            smallest=min(subjects.SMALLEST, 0.75 * float(small)),
            least_sharpness=min(subjects.BLURRED, 0.9 * softest),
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

    def placement(self, given: Input, location: Places) -> tuple[float, ...] | None:
        learnt = self.framing if self.alignment == "none" else None
        if is_video(given.source):  # the location is that of only one frame
            return learnt
        return learnt[:2] if learnt and self._is_out_of_place(given, location) else None

    def _find(
        self, given: Input, photo: Image.Image
    ) -> tuple[Detection | None, dict[str, Any], Places]:
        findings = subjects.subject_of(given, photo, self.alignment != "detect")._asdict()
        if not (face := findings.pop("face")):
            return None, findings, np.full((2, 2), np.nan)
        sharp = given.remember(face, lambda: sharpness(photo, face.eyes))
        return face, findings | _measures(face, sharp, photo.size), self._places(face, photo.size)

    def _find_in_video(self, given: Input) -> tuple[dict[str, Any], Places]:
        """Those of the person's best frame."""
        track, rivals, others = footage.meant_by(given)
        findings: dict[str, Any] = {"found": bool(track), "rivals": rivals, "others": others}
        findings[CROWDED] = self.is_crowded(given)
        if not track:
            return findings | dict(given.hints), np.full((2, 2), np.nan)
        _, size, face, sharp = track.chosen[0]
        return findings | _measures(face, sharp, size), self._places(face, size)

    def _video_crops(self, given: Input) -> list[Image.Image]:
        """The best first. If nobody is found, it is the middle frame, whole or by the given box."""
        clip, track = Footage.of(given), footage.meant_by(given).track
        if not track:
            ((_, frame),) = clip.frames([clip.middle])
            box = subjects.box_of(given)
            face = box and Detection.from_box(box)
            return [self._crop(frame, self._eyes_to_align(given, face, frame.size))]
        eyes = {x.frame: self._eyes_to_align(given, x.face, x.size) for x in track.chosen}
        aligned = list(filter(None, eyes.values()))
        if len(aligned) == len(eyes) and self._fits_a_cutout():
            pairs = zip(clip.cutouts(track), aligned, strict=True)
            return [self._crop(Image.fromarray(x.pixels), x.place(own)) for x, own in pairs]
        crops = {number: self._crop(frame, eyes[number]) for number, frame in clip.frames(eyes)}
        return [crops[number] for number in eyes]

    def _fits_a_cutout(self) -> bool:
        """Whether one holds all of a crop, however that is turned, and in as much detail."""
        assert self.framing
        (distance, height, _), side = self.framing, min(self.width, self.height)
        reach = np.hypot(self.width / side / 2, self.height / side / 2 + abs(height)) / distance
        return bool(reach <= footage.REACH and distance * side <= footage.EYE_PIXELS)

    def _crop(self, photo: Image.Image, eyes: Eyes | None) -> Image.Image:
        """On the eyes, or without them only scaled."""
        image, size = self.coloured(photo), (self.width, self.height)
        if eyes and self.framing:
            return align(image, eyes, size, self.framing[:2], self.inpaint)
        return image if image.size == size else ImageOps.fit(image, size, Image.Resampling.BILINEAR)

    def _eyes_to_align(
        self, given: Input, face: Detection | None, size: tuple[int, int]
    ) -> Eyes | None:
        if not (face and self.framing and self._is_out_of_place(given, self._places(face, size))):
            return None
        return face.eyes if self._is_exact(given) else self._least_move(face.eyes, size)

    def _places(self, face: Detection, size: tuple[int, int]) -> Places:
        return (np.array(face.eyes) - (np.array([size]) - 1) / 2) / self._side(size)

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


def _measures(face: Detection, sharp: float, size: tuple[int, int]) -> dict[str, Any]:
    measures = {"eye_pixels": subjects.eye_pixels(face), "sharpness": sharp}
    return measures | subjects.box_columns(face.box, size)


def _has_channels_first(value: Any) -> bool:
    """Whether [3, h, w] is one colour photo, whose planes share their edges, and not three grey."""
    if getattr(value, "ndim", 0) != 3 or len(value) != 3 or is_image(value):
        return False
    edges = np.diff(np.asarray(value, np.float32)).reshape(3, -1)
    products, lengths = edges @ edges[1], np.linalg.norm(edges, axis=1)
    return bool((products >= _SHARED_EDGES * lengths * lengths[1]).all())
