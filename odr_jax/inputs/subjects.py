"""Which of a photo's faces is meant: the one that a hint picks, or else the most prominent."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from odr_jax.constants import FACE_BOX
from odr_jax.errors import InputError
from odr_jax.features import faces
from odr_jax.features.alignment import Eyes
from odr_jax.features.faces import Box, Detection
from odr_jax.inputs.landmarks import read_eyes
from odr_jax.inputs.modality import Input

LANDMARKS = "landmarks"
RIVAL = 0.4  # of the subject's prominence, or of its overlap with a given box
SMALLEST = 11.5  # pixels between the eyes
BLURRED = 0.19  # a `sharpness`: that of a face with 9 pixels between the eyes

_OFF_CENTRE = 0.6  # a face at the photo's edge counts as this much smaller
_THOUSANDS = re.compile(r"[1-9]\d?\.\d{3}")
_SAME_FACE = 0.1  # overlap; another detector's box may hold the whole head


class Subject(NamedTuple):
    face: Detection | None
    """If none was found, a box that was given stands in."""
    found: bool
    rivals: int = 0
    """How many other faces might as well be meant."""
    others: int = 0
    """How many other faces there are, if no hint chose."""


def read_hints(cells: Mapping[str, str], locate: Callable[[str], Path]) -> dict[str, Any]:
    hints: dict[str, Any] = {LANDMARKS: locate(cells[LANDMARKS])} if LANDMARKS in cells else {}
    if cells.keys().isdisjoint(FACE_BOX):
        return hints
    numbers = [cells.get(name, "").replace(",", ".") for name in FACE_BOX]
    typed = ", ".join(f'"{cells.get(name, "")}"' for name in FACE_BOX)
    try:
        box = Box(*map(float, numbers))
    except ValueError:
        box = None
    parted = [x for x in numbers if "." in x]
    if 0 < len(parted) < len(numbers) and all(map(_THOUSANDS.fullmatch, parted)):
        raise InputError(f"the box {typed} may have decimals or thousands. Write whole numbers.")
    if not (box and np.isfinite(box).all() and min(box.width, box.height) > 1):
        raise InputError(
            f"{typed} is no box. Give {', '.join(FACE_BOX)} in pixels, or leave all four empty."
        )
    return hints | dict(zip(FACE_BOX, box, strict=True))


def box_of(given: Input) -> Box | None:
    return Box(*map(given.hints.__getitem__, FACE_BOX)) if FACE_BOX[0] in given.hints else None


def subject_of(given: Input, image: Image.Image, landmarks: bool) -> Subject:
    """`landmarks` says whether a file of them is trusted for the eyes, or only picks the face."""
    box = box_of(given)
    if LANDMARKS in given.hints:
        marked = Detection.from_eyes(Eyes(*map(tuple, read_eyes(given.hints[LANDMARKS]).tolist())))
        if landmarks:
            return Subject(marked, found=True)
        box = box or marked.box
    if box is None:
        found = faces_in(given, image)
        sizes = [prominence(face.box, image.size) for face in found]
        rivals = sum(x >= RIVAL * sizes[0] for x in sizes[1:])
        return Subject(found[0] if found else None, bool(found), rivals, len(found[1:]))
    require_inside(box, image.size, "photo")
    found = [face for face in faces_in(given, image) if is_in(face.box, box)]
    found = found or given.remember(("face", box), lambda: faces.detect(image, near=box))
    face = max(found, key=lambda face: face.box.overlap(box), default=Detection.from_box(box))
    alike = [x for x in found if x.box.overlap(box) >= RIVAL * face.box.overlap(box)]
    return Subject(face, bool(found), len(alike[1:]))


def faces_in(given: Input, image: Image.Image | Callable[[], Image.Image]) -> list[Detection]:
    """The most prominent first."""

    def find() -> list[Detection]:
        photo = image() if callable(image) else image
        return sorted(faces.detect(photo), key=lambda face: -prominence(face.box, photo.size))

    return given.remember("faces", find)


def require_inside(box: Box, size: tuple[int, int], medium: str) -> None:
    if not (0 <= box.centre.real < size[0] and 0 <= box.centre.imag < size[1]):
        raise InputError(
            f"the face's box lies outside the {medium}, which is {size[0]}×{size[1]} when "
            "upright. Give the box in its pixels."
        )


def eye_pixels(face: Detection) -> float:
    return float(np.hypot(*np.subtract(*face.eyes)))


def box_columns(box: Box, size: tuple[int, int]) -> dict[str, int]:
    """The part of a box that is inside the photo, in whole pixels."""
    corners = np.array([box[:2], np.add(box[:2], box[2:])]).round().clip(0, [size]).astype(int)
    return dict(zip(FACE_BOX, [*corners[0].tolist(), *np.ptp(corners, 0).tolist()], strict=True))


def prominence(box: Box, size: tuple[int, int]) -> float:
    off = max(abs(2 * box.centre.real / size[0] - 1), abs(2 * box.centre.imag / size[1] - 1))
    return box.side * (1 - _OFF_CENTRE * min(off, 1))


def is_in(face: Box, box: Box) -> bool:
    off = face.centre - box.centre
    inside = abs(off.real) <= box.width / 2 and abs(off.imag) <= box.height / 2
    return inside and face.overlap(box) > _SAME_FACE
