"""Small pictures of the examples. Reports get shared, so a face is shown only on request."""

import contextlib
from collections.abc import Mapping

import numpy as np

from odr_jax.constants import GEI_SIZE
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, GEI, Sample
from odr_jax.data.screening import looks_like_gei
from odr_jax.errors import InputError

_GAIT, _PORTRAIT = ImageFormat(GEI, *GEI_SIZE, channels=1), ImageFormat(FACE, 112, 112, channels=3)


def thumbnails(samples: Mapping[int, Sample], faces: bool) -> dict[int, np.ndarray]:
    """Pixels for those of the samples that have a picture which may be shown."""
    gaits = _load(samples, _GAIT)
    if faces:
        return gaits | _load(samples, _PORTRAIT)
    # Nothing stops a manifest from listing photos in its gei column.
    return {row: pixels for row, pixels in gaits.items() if looks_like_gei(pixels)}


def _load(samples: Mapping[int, Sample], image_format: ImageFormat) -> dict[int, np.ndarray]:
    pictures = {}
    for row, sample in samples.items():
        with contextlib.suppress(InputError):  # it has no such picture, or the file has gone
            pictures[row] = image_format.load(sample).pixels
    return pictures
