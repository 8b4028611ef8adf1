"""The inputs of `predict`, in Python and on the command line, as samples."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from odr_jax.data import layouts
from odr_jax.data.audio import is_audio_name
from odr_jax.data.folders import files_under
from odr_jax.data.images import is_image_name
from odr_jax.data.labels import Labels
from odr_jax.data.samples import FACE, SPEECH, Sample, Sound, Source
from odr_jax.errors import InputError, raise_if_any

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")


def samples_from_inputs(modalities: Sequence[str], inputs: Any) -> list[Sample]:
    """A sample for each file, array, picture or sound; folders and manifests give several."""
    samples = []
    for place, item in enumerate(_as_list(inputs)):
        source = _as_source(item)
        if isinstance(source, Path):
            samples += _samples_at(source, modalities)
        else:
            samples.append(Sample(f"input {place}", {_modality_of(source, modalities): source}))
    return samples


def samples_from_named(modalities: Sequence[str], named: Mapping[str, Any]) -> list[Sample]:
    """A sample for each place in lists of equal length. None stands for a missing input."""
    if others := named.keys() - modalities:
        raise InputError(f"This model takes {' or '.join(modalities)}, not {', '.join(others)}.")
    lists = {name: _as_list(inputs) for name, inputs in named.items() if inputs is not None}
    if len(lists) == 1 and all(item is not None for items in lists.values() for item in items):
        return samples_from_inputs(list(lists), *lists.values())
    if len(set(map(len, lists.values()))) != 1:
        counts = " and ".join(f"{len(items)} for {name}" for name, items in lists.items())
        raise InputError(f"Give each modality one input a person, not {counts or 'none'}.")
    rows = (zip(lists, row, strict=True) for row in zip(*lists.values(), strict=True))
    return [
        Sample(f"input {place}", {name: _as_source(x) for name, x in row if x is not None})
        for place, row in enumerate(rows)
    ]


def _samples_at(path: Path, modalities: Sequence[str]) -> list[Sample]:
    def usable(file: Path) -> bool:
        known = is_audio_name(file) or is_image_name(file)
        return known and _modality_of(file, modalities) in modalities

    if path.is_dir():
        if not (files := files_under(path, usable)):
            raise InputError(f"There are no {' or '.join(modalities)} files under {path}.")
    elif path.suffix.lower() in _MANIFEST_SUFFIXES:
        manifest = layouts.read(path, "manifest", Labels(ignored=True))
        raise_if_any(manifest.problems if manifest.samples else [f"{path} has no rows."])
        return manifest.samples
    elif path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a spreadsheet. Save it as CSV.")
    else:
        files = [path]
    return [Sample(str(file), {_modality_of(file, modalities): file}) for file in files]


def _modality_of(source: Source, modalities: Sequence[str]) -> str:
    """What a source is, judged by its kind and by what the model takes."""
    pictures = [name for name in modalities if name != SPEECH]
    if isinstance(source, Sound) or (isinstance(source, Path) and is_audio_name(source)):
        return SPEECH
    if isinstance(source, Path) and not is_image_name(source) and not pictures:
        return SPEECH
    if len(pictures) > 1:
        raise InputError(f"Say which pictures are {' and which '.join(pictures)}, in a manifest.")
    return pictures[0] if pictures else FACE


def _as_list(inputs: Any) -> list[Any]:
    shape: tuple[int, ...] = getattr(inputs, "shape", ())
    one_picture = len(shape) == 2 or (len(shape) == 3 and shape[-1] in (1, 3, 4))
    single = isinstance(inputs, str | os.PathLike | Image.Image) or _is_sound(inputs)
    return (
        list(inputs) if isinstance(inputs, Iterable) and not (single or one_picture) else [inputs]
    )


def _as_source(item: Any) -> Source:
    if isinstance(item, str | os.PathLike):
        return Path(item).expanduser()
    if _is_sound(item):
        return Sound(np.asarray(item[0]), int(item[1]))
    if isinstance(item, Image.Image):
        return item
    if np.ndim(item) < 2:
        raise InputError(
            "An input is a path, a picture as an array or a Pillow image, or a sound as the pair "
            "(samples, sample_rate)."
        )
    return np.asarray(item)


def _is_sound(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], numbers.Real)
