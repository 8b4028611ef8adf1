"""Finding the eyes in a photo, and cropping the face on them."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

import cv2  # here, and never in a function: OpenCV's loader breaks if two threads run it at once
import cv2.data
import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image
from scipy import ndimage

from odr_jax.errors import InputError

_LONGEST_SIDE = 512  # pixels of the copy that is searched
_MARGIN = 0.15  # of the shorter side: the cascades miss a face that fills the picture
_FACE_CASCADES = {"frontalface_alt2": 3, "frontalface_default": 6}  # with the votes a face needs
_FACE_SIZES = (1 / 3, 1 / 12)  # the least, of the shorter side; large faces are quick to find
_BLACK = 4  # grey level
_MOST_BLACK = 1 / 3  # share of the pixels

_BOX = 128  # pixels a side of the face in which eyes are sought
# Where FG-NET's pupils lie in a face's box, as shares of its side.
_USUAL_EYES = np.array([[0.305, 0.38], [0.695, 0.38]])
_EYE_REACH = 0.2  # around the usual place, as a share of the box
# From the eye cascade's centres to the pupils.
_EYE_BIAS = np.array([[0.016, -0.002], [0.004, -0.002]])
_EYE_DISTANCES = (0.28, 0.5)  # shares of the box
_STEEPEST_TILT = np.radians(25)

TIGHT_CROP = (0.42, 0.18)

_thread = threading.local()


class Eyes(NamedTuple):
    """Eye centres as (x, y), with (0, 0) at the centre of the top left pixel.

    Attributes:
        left: The eye on the left of an upright picture, which is the person's right.
        right: The other eye.
        from_box: The eyes were not seen, but placed where they usually are in the face's box.
    """

    left: tuple[float, float]
    right: tuple[float, float]
    from_box: bool = False


def detect(image: Image.Image) -> Eyes | None:
    """The eyes of the largest frontal face in an upright picture; None if it shows no face."""
    grey = image.convert("L")
    grey.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BILINEAR)
    margin = round(_MARGIN * min(grey.size))
    pixels = np.pad(np.asarray(grey), margin, mode="edge")
    box = _find_face(pixels, min(grey.size))
    if box is None:
        return None

    x, y, side = box
    crop = Image.fromarray(pixels[y : y + side, x : x + side])
    seen = _find_eyes(np.asarray(crop.resize((_BOX, _BOX), Image.Resampling.BILINEAR)))
    # The cascades see faces in GEIs, so on a black background a box alone is not enough.
    if seen is None and np.mean(np.asarray(grey) <= _BLACK) > _MOST_BLACK:
        return None
    if seen is None and side < _FACE_SIZES[0] * min(grey.size) and not _all_agree(pixels, *box):
        return None
    in_grey = np.array([x, y]) - margin + side * (_USUAL_EYES if seen is None else seen)
    left, right = (in_grey * np.divide(image.size, grey.size) - 0.5).tolist()
    return Eyes(tuple(left), tuple(right), from_box=seen is None)


def align(
    image: Image.Image,
    eyes: Eyes,
    size: tuple[int, int],
    framing: tuple[float, float] = TIGHT_CROP,
) -> Image.Image:
    """The face from forehead to chin, turned and scaled so that the eyes are in fixed places.

    `size` is (width, height). `framing` is the distance between the eyes and their height above
    the centre, as shares of the shorter side. The mode is kept, and the photo's edge is repeated
    where the crop reaches past it.

    Raises:
        InputError: The eyes coincide, or lie outside the picture.
    """
    if image.mode == "P":
        crop = align(image.convert("RGB"), eyes, size, framing)
        return crop.quantize(palette=image, dither=Image.Dither.NONE)
    if image.mode == "1":
        return align(image.convert("L"), eyes, size, framing).convert("1", dither=Image.Dither.NONE)

    # Points are complex numbers, so one product both turns and scales.
    left, right = complex(*eyes.left), complex(*eyes.right)
    middle = (left + right) / 2
    if not (left != right and 0 <= middle.real < image.width and 0 <= middle.imag < image.height):
        raise InputError(
            f"Eyes at {eyes.left} and {eyes.right} are not two points in a picture of "
            f"{image.width}×{image.height}. Give the landmarks of this picture, in pixels."
        )
    width, height = size
    x, y = np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2)
    step = (right - left) / (framing[0] * min(size))
    points = middle + step * (x + 1j * (y + framing[1] * min(size)))
    return _sample(image, np.stack([points.real, points.imag], axis=-1), abs(step))


def misalignment(
    eyes: Eyes, size: tuple[int, int], framing: tuple[float, float] = TIGHT_CROP
) -> float:
    """How far the eyes are from where `align` puts them, as a share of the shorter side."""
    distance, height = framing
    places = (np.array([eyes.left, eyes.right]) - (np.array([size]) - 1) / 2) / min(size)
    return float(np.hypot(*(places - [[-distance / 2, -height], [distance / 2, -height]]).T).max())


def _sample(image: Image.Image, points: Float[np.ndarray, "h w 2"], spacing: float) -> Image.Image:
    """The image at a grid of (x, y), without the detail that is finer than their spacing."""
    spacing = max(spacing, 1)
    start = np.maximum(points.min(axis=(0, 1)) - 2 * spacing, 0).astype(int)
    stop = np.minimum(points.max(axis=(0, 1)) + 3 * spacing, image.size).astype(int)
    size = np.ceil((stop - start) / spacing).astype(int)
    patch = image.resize(tuple(size), Image.Resampling.LANCZOS, (*start, *stop))
    columns, rows = np.moveaxis((points + 0.5 - start) * size / (stop - start) - 0.5, -1, 0)
    bands = [
        ndimage.map_coordinates(band, [rows, columns], mode="nearest")
        for band in np.moveaxis(np.atleast_3d(np.asarray(patch)), -1, 0)
    ]
    return Image.frombytes(image.mode, rows.shape[::-1], np.dstack(bands).tobytes())


def _find_face(pixels: UInt8[np.ndarray, "h w"], extent: int) -> tuple[int, int, int] | None:
    """The left, top and side of the largest face."""
    for name, votes in _FACE_CASCADES.items():
        for share in _FACE_SIZES:
            least = round(share * extent)
            boxes = _cascade(name).detectMultiScale(pixels, 1.1, votes, minSize=(least, least))
            if len(boxes):
                # OpenCV's threads list the boxes in any order, so position breaks a tie.
                side, x, y = max((int(side), int(x), int(y)) for x, y, side, _ in boxes)
                return x, y, side
    return None


def _all_agree(pixels: UInt8[np.ndarray, "h w"], x: int, y: int, side: int) -> bool:
    """Whether every cascade sees a face in the box. One alone finds small ones in foliage."""
    reach, least = side // 4, round(0.7 * side)
    around = pixels[max(0, y - reach) : y + side + reach, max(0, x - reach) : x + side + reach]
    return all(
        len(_cascade(name).detectMultiScale(around, 1.1, votes, minSize=(least, least)))
        for name, votes in _FACE_CASCADES.items()
    )


def _find_eyes(face: UInt8[np.ndarray, "side side"]) -> Float[np.ndarray, "2 2"] | None:
    """Both pupils as shares of the box, if they are seen and make a plausible pair."""
    left, right = (_find_eye(face, usual) for usual in _USUAL_EYES)
    if left is None or right is None:
        return None
    line = complex(*(right - left))
    nearest, farthest = _EYE_DISTANCES
    plausible = nearest <= abs(line) <= farthest and abs(np.angle(line)) <= _STEEPEST_TILT
    return np.stack([left, right]) + _EYE_BIAS if plausible else None


def _find_eye(
    face: UInt8[np.ndarray, "side side"], usual: Float[np.ndarray, " 2"]
) -> Float[np.ndarray, " 2"] | None:
    """The centre of the eye with the most votes near its usual place."""
    (left, top), (right, bottom) = (
        np.round((usual + reach) * _BOX).astype(int) for reach in (-_EYE_REACH, _EYE_REACH)
    )
    boxes, votes = _cascade("eye").detectMultiScale2(face[top:bottom, left:right], 1.05, 2)
    if not len(boxes):
        return None
    _, x, y, side, _ = max(np.column_stack([votes, boxes]).tolist())
    return np.array([left + x + side / 2, top + y + side / 2]) / _BOX


def _cascade(name: str) -> Any:
    """This thread's copy of a cascade, which keeps state while it searches."""
    if not hasattr(_thread, name):
        path = Path(cv2.data.haarcascades, f"haarcascade_{name}.xml")
        setattr(_thread, name, cv2.CascadeClassifier(str(path)))
    return getattr(_thread, name)
