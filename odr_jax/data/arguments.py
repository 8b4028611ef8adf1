"""The inputs of `predict`, in Python and on the command line, as samples."""

import functools
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from odr_jax.data.listing import Listing, entries_at, modality_of
from odr_jax.data.samples import GEI, Sample, Sound, Source
from odr_jax.inputs.silhouettes import SILHOUETTES, FrameFolder, are_masks, gei_pixels
from odr_jax.errors import InputError


def samples_from_inputs(
    modalities: Sequence[str], inputs: Any, find_walks: bool = True
) -> Sequence[Sample]:
    """A sample for each file, array, picture, sound or walk; folders and manifests give several.

    With `find_walks`, a folder or an array of silhouettes is one walk, not so many GEIs.
    """
    find_walks = find_walks and GEI in modalities
    entries: list[Sample | str] = []
    for place, item in enumerate([inputs] if find_walks and _is_walk(inputs) else _as_list(inputs)):
        if find_walks and _is_walk(item):
            entries.append(Sample(f"input {place}", {GEI: _as_walk(item)}))
        elif isinstance(source := _as_source(item), Path):
            entries += entries_at(source, modalities, find_walks)
        else:
            entries.append(Sample(f"input {place}", {modality_of(source, modalities): source}))
    return Listing(entries, modalities)


def samples_from_named(modalities: Sequence[str], named: Mapping[str, Any]) -> Sequence[Sample]:
    """A sample for each place in lists of equal length. None stands for a missing input."""
    known = [*modalities, SILHOUETTES] if GEI in modalities else modalities
    if others := named.keys() - known:
        raise InputError(f"This model takes {' or '.join(known)}, not {', '.join(others)}.")
    lists = {
        name: _as_walks(inputs) if name == SILHOUETTES else _as_list(inputs)
        for name, inputs in named.items()
        if inputs is not None
    }
    if len(lists) == 1 and SILHOUETTES not in lists:
        (items,) = lists.values()
        if all(item is not None for item in items):
            return samples_from_inputs(list(lists), items, find_walks=False)
    if len(set(map(len, lists.values()))) != 1:
        counts = " and ".join(f"{len(items)} for {name}" for name, items in lists.items())
        raise InputError(f"Give each modality one input a person, not {counts or 'none'}.")
    rows = (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    return [Sample(f"input {place}", _sources(row)) for place, row in enumerate(rows)]


def _sources(row: dict[str, Any]) -> dict[str, Source]:
    frames = row.pop(SILHOUETTES, None)
    walk = {} if frames is None else {GEI: _as_walk(frames)}
    return walk | {name: _as_source(item) for name, item in row.items() if item is not None}


def _as_list(inputs: Any) -> list[Any]:
    single = isinstance(inputs, str | os.PathLike) or _is_picture(inputs) or _is_sound(inputs)
    return list(inputs) if isinstance(inputs, Iterable) and not single else [inputs]


def _as_walks(inputs: Any) -> list[Any]:
    items = _as_list(inputs)
    return [inputs] if items and _is_picture(items[0]) else items


def _as_walk(frames: Any) -> Source:
    if isinstance(frames, str | os.PathLike):
        return FrameFolder(Path(frames).expanduser())
    return functools.partial(gei_pixels, frames)


def _as_source(item: Any) -> Source:
    if isinstance(item, str | os.PathLike):
        return Path(item).expanduser()
    if _is_sound(item):
        samples = np.asarray(item[0])
        if samples.ndim == 2 and 0 < min(samples.shape) <= 2 and samples.dtype.kind in "iuf":
            samples = samples.mean(axis=int(np.argmin(samples.shape))).astype(samples.dtype)
        return Sound(samples, int(item[1]))
    if isinstance(item, Image.Image):
        return item
    if np.ndim(item) < 2:
        raise InputError(
            "An input is a path, a picture as an array or a Pillow image, or a sound as the pair "
            "(samples, sample_rate)."
        )
    return np.asarray(item)


def _is_picture(item: Any) -> bool:
    shape: tuple[int, ...] = getattr(item, "shape", ())
    coloured = len(shape) == 3 and shape[-1] in (1, 3, 4)
    return len(shape) == 2 or coloured or isinstance(item, Image.Image)


def _is_walk(item: Any) -> bool:
    """Whether it is a [t, h, w] array of masks. A GEI always has shades of grey."""
    if getattr(item, "ndim", 0) != 3 or len(item) < 2 or _is_picture(item):
        return False
    frames = np.asarray(item)
    return frames.dtype.kind in "biuf" and frames.size > 0 and are_masks(frames)


def _is_sound(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], numbers.Real)
