"""Cropping a face on its eyes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float
from PIL import Image
from scipy import ndimage

from odr_jax.errors import InputError

TIGHT_CROP = (0.42, 0.18)

Grid = Complex[np.ndarray, "h w"]
"""Of a crop's pixels: from the point between the eyes, in distances between them."""

_BLURS = (1 / 60, 1), (1 / 20, 0.03), (1 / 6, 1e-3), (1, 1e-5)  # shares of the side, and weights
_COARSE = 48  # pixels a side at which what is missing is painted
_SURROUNDINGS = 0.55  # as bright as a face, on average
_NOSE, _EYE_ERROR, _TIGHT_PHOTOS = 0.6j, 0.06, (1.6, 2.6)  # in distances between the eyes


class Eyes(NamedTuple):
    """Eye centres as (x, y), with (0, 0) at the centre of the top left pixel.

    Attributes:
        left: The eye on the left of an upright picture, which is the person's right.
        right: The other eye.
    """

    left: tuple[float, float]
    right: tuple[float, float]


def align(
    image: Image.Image,
    eyes: Eyes,
    size: tuple[int, int],
    framing: tuple[float, float] = TIGHT_CROP,
    inpaint: bool = False,
) -> Image.Image:
    """The face from forehead to chin, turned and scaled so that the eyes are in fixed places.

    `size` is (width, height). `framing` is the distance between the eyes and their height above
    the centre, as shares of the shorter side. The mode is kept. Where the crop reaches past the
    photo its edge is repeated or, with `inpaint`, a blurred head goes on.

    Raises:
        InputError: The eyes coincide, or lie outside the picture.
    """
    if image.mode == "P":
        crop = align(image.convert("RGB"), eyes, size, framing, inpaint)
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
    places = _places(size, framing)
    points, spacing = middle + (right - left) * places, abs(right - left) / (framing[0] * min(size))
    crop = _sample(image, np.stack([points.real, points.imag], axis=-1), spacing)
    if not inpaint or image.mode not in ("L", "RGB"):
        return crop
    inside = (abs(points.real + 0.5 - image.width / 2) <= image.width / 2) & (
        abs(points.imag + 0.5 - image.height / 2) <= image.height / 2
    )
    return crop if inside.all() else _inpainted(crop, inside, places)


def recrop(
    crop: Image.Image, framing: tuple[float, float], random: np.random.Generator
) -> Image.Image:
    """An aligned face as `align` might give it from a tight or turned photo, with detected eyes."""
    side, centre = min(crop.size), (np.array(crop.size) - 1) / 2
    eyes = eye_places(framing).view(float).reshape(2, 2)
    seen = centre + side * (eyes + random.normal(0, _EYE_ERROR * framing[0], eyes.shape))
    places = _places(crop.size, framing)
    turn = np.exp(1j * random.integers(2) * random.uniform(-np.pi / 4, np.pi / 4))
    across = turn * (places - _NOSE - complex(*random.normal(0, 0.1, 2)))
    shown = np.maximum(abs(across.real), abs(across.imag)) <= random.uniform(*_TIGHT_PHOTOS) / 2
    return _inpainted(align(crop, Eyes(*seen.tolist()), crop.size, framing, True), shown, places)


def eye_places(framing: tuple[float, float]) -> Complex[np.ndarray, " 2"]:
    """Where `align` puts the eyes, as x + iy: from the crop's centre, in shorter sides."""
    return np.array([-0.5, 0.5]) * framing[0] - 1j * framing[1]


def _places(size: tuple[int, int], framing: tuple[float, float]) -> Grid:
    width, height = size
    x, y = np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2)
    return ((x + 1j * y) / min(size) + 1j * framing[1]) / framing[0]


def _inpainted(crop: Image.Image, known: Bool[np.ndarray, "h w"], places: Grid) -> Image.Image:
    """The known colours spread outwards, and darken beyond the oval of a head.

    A repeated edge makes streaks, which a model takes for wrinkles.
    """
    oval = np.exp(-((np.square(places.real / 1.1) + np.square((places.imag - 0.4) / 1.45)) ** 2))
    shade = (_SURROUNDINGS + (1 - _SURROUNDINGS) * oval)[..., None]
    pixels, step = np.atleast_3d(np.asarray(crop)), max(1, min(crop.size) // _COARSE)
    seen = (np.dstack([pixels, shade]) * known[..., None])[step // 2 :: step, step // 2 :: step]
    blurs = [w * ndimage.gaussian_filter(seen, x * len(seen), axes=(0, 1)) for x, w in _BLURS]
    *sums, shades = np.moveaxis(np.sum(blurs, axis=0), -1, 0)
    colours = (Image.fromarray(np.float32(x / (shades + 1e-12))) for x in sums)
    painted = np.dstack([np.asarray(x.resize(crop.size)) for x in colours]) * shade
    filled = np.where(known[..., None], pixels, painted.round().clip(0, 255).astype(np.uint8))
    return Image.frombytes(crop.mode, crop.size, filled.tobytes())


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
