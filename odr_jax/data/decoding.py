"""Decodes many samples in parallel, collecting faults where one would stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from odr_jax.data.images import ImageFormat
from odr_jax.data.samples import Sample
from odr_jax.data.streams import chunks, map_ahead, usable_cores
from odr_jax.errors import InputError

_MOST_THREADS = 8


class Decoded(NamedTuple):
    """A run of samples. Where one failed, its picture is black and `problems` has its place."""

    samples: Sequence[Sample]
    images: np.ndarray
    problems: dict[int, str]


def decode(
    samples: Sequence[Sample],
    image_format: ImageFormat,
    chunk_size: int,
    check: Callable[[np.ndarray], None] = lambda image: None,
) -> Iterator[Decoded]:
    """The samples' pictures in order. `check` may refuse one by raising an `InputError`."""

    def decode_chunk(chunk: Sequence[Sample]) -> Decoded:
        images, problems = np.zeros((len(chunk), *image_format.shape), np.uint8), {}
        for place, sample in enumerate(chunk):
            try:
                if image_format.modality not in sample.inputs:
                    raise InputError(f"it has no {image_format.modality}, which the model needs.")
                images[place] = image_format.load(sample.inputs[image_format.modality])
                check(images[place])
            except InputError as error:
                problems[place] = sample.problem(error)
        return Decoded(chunk, images, problems)

    if 0 < len(samples) <= chunk_size:
        return iter([decode_chunk(samples)])
    return map_ahead(decode_chunk, chunks(samples, chunk_size), min(usable_cores(), _MOST_THREADS))
