"""Hashes of content. They key the caches, find copies, and tell one dataset from another."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, SPEECH, Sample, Source
from odr_jax.inputs.silhouettes import FrameFolder
from odr_jax.errors import InputError

LANDMARKS = "landmarks"
_PICTURE_VERSION = 2  # raise it when `ImageFormat.load` would give other pixels for the same file
_GEI_VERSION = 1  # raise it when the same frames would give another GEI
_LENGTH = 32
_BLOCK_BYTES = 2**16  # `hashlib.file_digest` takes longer to set up than a GEI takes to hash


def sample_digests(sample: Sample) -> dict[str, str]:
    """One for each input and for the landmarks. It is empty where a file cannot be read."""
    digests = {modality: digest(source) for modality, source in sample.inputs.items()}
    if digests.get(SPEECH) and sample.channel is not None:
        digests[SPEECH] += f":{sample.channel}"  # each channel may hold another person
    if FACE in digests and sample.landmarks:
        digests[LANDMARKS] = digest(sample.landmarks)
    return digests


def recordings(sample: Sample) -> list[str]:
    """The digests that two samples share only if one holds a copy of the other's input."""
    return [sample.digests[modality] for modality in sample.inputs]


def picture_key(sample: Sample, image_format: ImageFormat) -> tuple:
    """All that decides the pixels which a format makes of a sample."""
    picture, landmarks = sample.digests[image_format.modality], sample.digests.get(LANDMARKS)
    return _PICTURE_VERSION, *vars(image_format).values(), picture, landmarks


def digest(source: Source) -> str:
    if isinstance(source, FrameFolder):
        return _frames_digest(source)
    if not isinstance(source, Path):
        pixels = np.asarray(source() if callable(source) else source)
        content = f"{pixels.shape}{pixels.dtype}".encode() + pixels.tobytes()
        return hashlib.sha256(content).hexdigest()[:_LENGTH]
    try:
        with source.open("rb", buffering=0) as file:
            hashed = hashlib.sha256()
            while block := file.read(_BLOCK_BYTES):
                hashed.update(block)
        return hashed.hexdigest()[:_LENGTH]
    except (OSError, ValueError):
        return ""


def _frames_digest(frames: FrameFolder) -> str:
    """Of the files, which are far quicker to hash than to make a GEI of."""
    try:
        parts = list(map(digest, frames.files()))
    except InputError:
        return ""
    return combined_digest([_GEI_VERSION, *parts]) if all(parts) else ""


def combined_digest(parts: Iterable[object]) -> str:
    """A hash of the parts' text, in their order."""
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_LENGTH]
