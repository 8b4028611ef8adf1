"""The samples that a path stands for in prediction: a file, a folder or a manifest."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax.inputs.audio import is_audio_name
from odr_jax.inputs.folders import folders_under, suffix_of
from odr_jax.inputs.images import is_image_name, open_image
from odr_jax.data.samples import FACE, GEI, SPEECH, Sample, Sound, Source
from odr_jax.data.screening import looks_like_gei
from odr_jax.inputs.silhouettes import FrameFolder, holds_masks
from odr_jax.data.tables import SPREADSHEET_SUFFIXES
from odr_jax.errors import InputError, raise_if_any

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")


class Listing(Sequence[Sample]):
    """Samples, of which files are held as text until they are used: a tenth of the memory."""

    def __init__(self, entries: list[Sample | str], modalities: Sequence[str]) -> None:
        self._entries, self._modalities = entries, modalities

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return Listing(self._entries[place], self._modalities)
        if isinstance(entry := self._entries[place], Sample):
            return entry
        return Sample(entry, {modality_of(entry, self._modalities): Path(entry)})


def entries_at(path: Path, modalities: Sequence[str], find_walks: bool) -> Sequence[Sample | str]:
    """What a `Listing` takes."""
    if path.is_dir():
        if not (found := list(_entries_under(path, modalities, find_walks))):
            raise InputError(f"There are no {' or '.join(modalities)} files under {path}.")
        return sorted(found, key=lambda entry: entry if isinstance(entry, str) else entry.id)
    if suffix_of(path) in (*_MANIFEST_SUFFIXES, *SPREADSHEET_SUFFIXES):
        from odr_jax.data import labels, layouts  # not worth importing for a picture

        manifest = layouts.read(path, "manifest", labels.Labels(ignored=True))
        raise_if_any(manifest.problems if manifest.samples else [f"{path} has no rows."])
        return manifest.samples
    return [Sample(str(path), {modality_of(path, modalities): path})]


def modality_of(source: Source | str, modalities: Sequence[str]) -> str:
    """What a source is, judged by its kind, by what the model takes, and last by its content."""
    pictures = [name for name in modalities if name != SPEECH]
    name = source if isinstance(source, Path | str) else ""
    if isinstance(source, Sound) or is_audio_name(name):
        return SPEECH
    if name and not is_image_name(name) and not pictures:
        return SPEECH
    if len(pictures) > 1:
        return GEI if _shows_a_walker(Path(name) if name else source) else FACE
    return pictures[0] if pictures else FACE


def _shows_a_walker(source: Any) -> bool:
    try:
        return looks_like_gei(np.asarray(open_image(source).convert("L"))[..., None])
    except InputError:  # it is reported when the picture is decoded
        return False


def _entries_under(
    root: Path, modalities: Sequence[str], find_walks: bool
) -> Iterator[Sample | str]:
    for folder, names in folders_under(root):
        pictures = list(filter(is_image_name, names))
        if find_walks and len(pictures) > 1 and holds_masks(folder, pictures):
            yield Sample(str(folder), {GEI: FrameFolder(folder)})
            pictures = []
        prefix = str(folder / "_")[:-1]
        for group in (pictures, list(filter(is_audio_name, names))):
            if group and modality_of(group[0], modalities) in modalities:
                yield from (prefix + name for name in group)
