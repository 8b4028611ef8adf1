"""The inputs of `predict`, in Python and on the command line, as samples."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from odr_jax.data import layouts
from odr_jax.data.images import image_files
from odr_jax.data.labels import Labels
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")


def samples_from_arguments(modality: str, inputs: Any, named: Mapping[str, Any]) -> list[Sample]:
    """One picture or many, as paths, arrays or Pillow images."""
    if others := named.keys() - {modality}:
        raise InputError(f"This model takes {modality} pictures, not {', '.join(others)}.")
    if (inputs is None) == (not named):
        raise InputError(f"Give the pictures once: as the first argument, or as {modality}=...")
    inputs = named.get(modality, inputs)
    if isinstance(inputs, str | os.PathLike | Image.Image) or _is_one_picture(inputs):
        inputs = [inputs]
    samples = []
    for place, item in enumerate(inputs):
        if isinstance(item, str | os.PathLike):
            samples += samples_from_paths(modality, [Path(item)])
        else:
            picture = item if isinstance(item, Image.Image) else np.asarray(item)
            samples.append(Sample(f"picture {place}", {modality: picture}))
    return samples


def samples_from_paths(modality: str, paths: Sequence[Path]) -> list[Sample]:
    """A sample for each file, each picture under a folder, and each row of a manifest."""
    samples = []
    for path in paths:
        if path.suffix.lower() in _MANIFEST_SUFFIXES and not path.is_dir():
            samples += layouts.read(path, "manifest", Labels(ignored=True)).samples
            continue
        files = image_files(path) if path.is_dir() else [path]
        if not files:
            raise InputError(f"There are no pictures under {path}.")
        samples += [Sample(str(file), {modality: file}) for file in files]
    return samples


def _is_one_picture(inputs: Any) -> bool:
    shape: tuple[int, ...] = getattr(inputs, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and shape[-1] in (1, 3, 4))
