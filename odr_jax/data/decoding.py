"""Decodes many pictures in parallel, collecting faults where one would stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from odr_jax.data.image_format import ImageFormat, Picture
from odr_jax.data.samples import Sample
from odr_jax.data.streams import chunks, map_ahead, usable_cores
from odr_jax.errors import InputError

_MOST_THREADS = 8


class Decoded(NamedTuple):
    """A run of samples. Where one failed, `problems` has its place."""

    samples: Sequence[Sample]
    images: np.ndarray
    faceless: np.ndarray
    problems: dict[int, str]


def decode(
    samples: Sequence[Sample],
    image_format: ImageFormat,
    chunk_size: int,
    check: Callable[[Picture], None] = lambda picture: None,
) -> Iterator[Decoded]:
    """The samples' pictures in order. `check` may refuse one by raising an `InputError`."""

    def decode_chunk(chunk: Sequence[Sample]) -> Decoded:
        images = np.zeros((len(chunk), *image_format.shape), np.uint8)
        faceless, problems = np.zeros(len(chunk), bool), {}
        for place, sample in enumerate(chunk):
            try:
                check(picture := image_format.load(sample))
                images[place], faceless[place] = picture
            except InputError as error:
                problems[place] = sample.problem(error)
        return Decoded(chunk, images, faceless, problems)

    if 0 < len(samples) <= chunk_size:
        return iter([decode_chunk(samples)])
    return map_ahead(decode_chunk, chunks(samples, chunk_size), min(usable_cores(), _MOST_THREADS))
