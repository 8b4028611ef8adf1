"""Any picture, upright and with 8 bits a channel."""

import functools
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from odr_jax.data.samples import Source
from odr_jax.errors import InputError

_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pgm", ".ppm", ".heic", ".heif", ".avif"),
}


def open_image(source: Source) -> Image.Image:
    """An upright picture of 8 bits a channel, with anything transparent made black."""
    if isinstance(source, Path):
        image = _decode(source)
    elif isinstance(source, Image.Image):
        image = ImageOps.exif_transpose(source)
    else:
        image = _from_array(np.asarray(source() if callable(source) else source))
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return image


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def _decode(path: Path) -> Image.Image:
    if path.suffix.lower() not in (".png", ".bmp"):
        _enable_heif()
    try:
        with Image.open(path) as image:
            image.load()
            if image.info:  # a bare PNG has no metadata, and looking for it is a tenth of the work
                ImageOps.exif_transpose(image, in_place=True)
            return image
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Correct the path.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has too many pixels. Scale it down. {error}") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a picture ({error}). Replace it.") from error


@functools.cache
def _enable_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if (
        not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4)))
        or not pixels.size
    ):
        raise InputError(
            f"an array of shape {pixels.shape} is not a picture. "
            "Give [height, width], or [height, width, channels] with 1, 3 or 4 channels."
        )
    return Image.fromarray(pixels if pixels.dtype == np.uint8 else _to_8_bits(pixels))


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    low, high = pixels.min(), pixels.max()
    whole = pixels.dtype.kind in "iu"
    if not (low >= 0 and high <= (65535 if whole else 255)):
        raise InputError(f"pixels run from {low} to {high}. Give them in 0..1 or 0..255.")
    if high > 255:  # 12 or 16 bits
        return (pixels >> (4 if high < 2**12 else 8)).astype(np.uint8)
    return np.round(pixels * 255.0 if high <= 1 and not whole else pixels).astype(np.uint8)
