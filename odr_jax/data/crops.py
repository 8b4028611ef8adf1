"""How a dataset's pictures are cropped, so that others can be cropped to match."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import ImageOps

from odr_jax import features
from odr_jax.inputs.framing import learn_framing
from odr_jax.data.image_format import Crops, ImageFormat
from odr_jax.inputs.images import open_image
from odr_jax.data.samples import FACE, GEI, Sample

_INSPECTED_SIDE = 128  # pixels
_ALIKE = 0.04  # of the side: how far the eyes of aligned crops usually are from their median


def learn_format(samples: Sequence[Sample], image_format: ImageFormat) -> ImageFormat:
    """The format for prediction, given some of the samples that were trained on."""
    if image_format.modality == GEI:
        geis = [open_image(sample.inputs[GEI]) for sample in samples]
        return dataclasses.replace(image_format, framing=learn_framing(geis))
    if image_format.alignment == "none":
        return dataclasses.replace(image_format, crops=learn_crops(samples, image_format))
    return image_format


def learn_crops(samples: Sequence[Sample], image_format: ImageFormat) -> Crops | None:
    """The photos' usual size and eye positions; None if they are not crops of one kind."""
    sizes, framings = [], []
    scale = _INSPECTED_SIDE / min(image_format.width, image_format.height)
    frame = round(scale * image_format.width), round(scale * image_format.height)
    for sample in samples:
        photo = open_image(sample.inputs[FACE])
        sizes.append(photo.size)
        eyes = features.detect(ImageOps.fit(photo.convert("L"), frame))
        if eyes and not eyes.from_box:
            (left, left_y), (right, right_y) = eyes.left, eyes.right
            framings.append((right - left, (frame[1] - 1 - left_y - right_y) / 2))
    if len(framings) < len(samples) / 2:
        return None
    shares = np.divide(framings, _INSPECTED_SIDE)
    usual, ((size, count),) = np.median(shares, axis=0), collections.Counter(sizes).most_common(1)
    if count > len(sizes) / 2:
        return Crops(*size, *usual.tolist())
    alike = np.median(abs(shares - usual), axis=0).max() < _ALIKE
    return Crops(0, 0, *usual.tolist()) if alike else None
