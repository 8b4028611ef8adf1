"""Decodes a run of pictures, collecting faults where one would stop the rest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from odr_jax.data.image_format import ImageFormat, Picture
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError

Check = Callable[[Picture], None]
"""May refuse a picture, by raising an `InputError`."""


class Decoded(NamedTuple):
    """Where a sample failed, its picture is black and `problems` has its place."""

    samples: Sequence[Sample]
    images: np.ndarray
    faceless: np.ndarray
    problems: dict[int, str]


def decode(
    samples: Sequence[Sample], image_format: ImageFormat, check: Check | None = None
) -> Decoded:
    images = np.zeros((len(samples), *image_format.shape), np.uint8)
    faceless, problems = np.zeros(len(samples), bool), {}
    for place, sample in enumerate(samples):
        try:
            picture = image_format.load(sample)
            if check:
                check(picture)
            images[place], faceless[place] = picture
        except InputError as error:
            problems[place] = sample.problem(error)
    return Decoded(samples, images, faceless, problems)
