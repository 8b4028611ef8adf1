"""Turns away pictures that a model would give an age for, though it would mean nothing."""

import numpy as np
from jaxtyping import UInt8

from odr_jax.data.image_format import Picture
from odr_jax.errors import InputError

_BLACK = 24  # a grey level that leaves room for JPEG ringing


def looks_like_gei(image: UInt8[np.ndarray, "h w c"]) -> bool:
    """Whether a picture shows a bright body that is flanked by black above the waist."""
    height, width, _ = image.shape
    upper, side = image[: height // 3], max(1, width // 6)
    flanks = np.concatenate([upper[:, :side], upper[:, -side:]]) <= _BLACK
    background = np.count_nonzero(image <= _BLACK) / image.size
    return bool(flanks.mean() > 0.9 and background > 0.4 and upper.max() > 127)


def screen(picture: Picture, expects_gei: bool, labelled: bool) -> None:
    """Raises an `InputError` for a blank picture, a photo in place of a GEI, or no face.

    A labelled photo without a detected face passes, so that a test set never shrinks.
    """
    pixels = picture.pixels
    if (pixels[0, 0] == pixels).all():
        raise InputError("the picture is blank.")
    if picture.faceless and not labelled:
        raise InputError("no face was found. Use a frontal photo, or give its landmarks.")
    if expects_gei and not looks_like_gei(pixels):
        raise InputError(
            "this does not look like a gait energy image (a white walker on black), "
            "which is what the model was trained on."
        )
