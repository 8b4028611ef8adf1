"""What the methods that take pixels share: the pictures' format, and how inputs are screened."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from odr_jax.data.crops import learn_format
from odr_jax.data.decoding import Decoded, decode
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, GEI, SPEECH, Sample
from odr_jax.data.screening import looks_like_gei, screen_picture
from odr_jax.errors import InputError
from odr_jax.methods.interface import Rows
from odr_jax.parallel import chunks, prefetch_map

_PICTURES_INSPECTED = 100
_DECODERS = 2  # threads


def picture_format(config: Any, modalities: Sequence[str]) -> ImageFormat:
    """For the one kind of picture among the data's modalities."""
    taker = "A network" if config.method == "network" else f"The {config.method} method"
    pictures = [name for name in modalities if name != SPEECH]
    if len(pictures) != 1:
        raise InputError(
            f"{taker} takes either gei or face, and the data has {' and '.join(modalities)}. "
            "Choose with data.modalities, or use a config such as bimodal_parafac2."
        )
    if config.data.noise is not None:
        raise InputError(f"data.noise is mixed into speech, which {taker.lower()} does not take.")
    height, width = config.data.image_size
    if pictures == [GEI]:
        return ImageFormat(GEI, height, width, channels=1)
    return ImageFormat(FACE, height, width, 3, config.data.alignment)


def inspect(
    image: ImageFormat, samples: Sequence[Sample], pictures: Any, train: Rows
) -> tuple[ImageFormat, bool]:
    """The format with the training pictures' framing, and whether they are all walkers."""
    rows = inspected(train)
    walkers = image.modality == GEI and np.mean(list(map(looks_like_gei, pictures[rows]))) > 0.98
    return learn_format([samples[row] for row in rows], image), bool(walkers)


def inspected(rows: Rows) -> Rows:
    """Enough of the rows to learn their framing from."""
    return rows[:: -(-len(rows) // _PICTURES_INSPECTED)]


def decoded(
    samples: Sequence[Sample], image: ImageFormat, size: int, expects_gei: bool, labelled: bool
) -> Iterator[Decoded]:
    """The samples' pictures, `size` at a time. As in training, `labelled` ones go unscreened."""
    check = None if labelled else functools.partial(screen_picture, expects_gei=expects_gei)
    decoder = functools.partial(decode, image_format=image, check=check)
    return prefetch_map(decoder, chunks(samples, size), _DECODERS)
