"""The inputs of `predict`, in Python and on the command line, as a dataset."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from odr_jax.constants import FACE
from odr_jax.data import layouts
from odr_jax.data.dataset import Dataset, Sample
from odr_jax.errors import InputError, raise_if_any
from odr_jax.inputs import Input, Modality
from odr_jax.inputs.folders import folders_under, suffix_of
from odr_jax.inputs.modality import is_video
from odr_jax.registry import MODALITIES
from odr_jax.spreadsheets import TABLE_SUFFIXES, NoHeaderError

Kinds = Sequence[type[Modality]]

_LONGEST_NAME = 255  # characters


def from_inputs(modalities: Sequence[str], inputs: Any, column: str | None = None) -> Dataset:
    """A sample for each file or value; folders and manifests give several.

    Unless the inputs were named as a `column`, a folder's files may make one sample together.
    """
    if isinstance(inputs, Dataset):
        return inputs
    kinds, samples = list(map(Modality.named, modalities)), []
    for place, item in enumerate(_as_list(inputs, kinds, column)):
        if not isinstance(item, Path):
            samples.append(_sample(f"input {place}", item, kinds, column))
        elif item.is_dir():
            if not (found := _in_folder(item, kinds, column)):
                raise InputError(f"There are no {' or '.join(modalities)} files under {item}.")
            samples += found
        elif suffix_of(item) in TABLE_SUFFIXES:
            manifest, problems = layouts.read(item, "manifest", labelled=False)
            raise_if_any(problems if problems or len(manifest) else [f"{item} has no rows."])
            samples += manifest
        else:
            samples.append(_sample(str(item), item, kinds, column))
    return Dataset.from_samples(samples)


def from_named(modalities: Sequence[str], named: Mapping[str, Any]) -> Dataset:
    """A sample for each place in lists of equal length. None stands for a missing input."""
    kinds = {c: Modality.named(name) for name in modalities for c in MODALITIES[name].columns}
    if others := named.keys() - kinds.keys():
        raise InputError(f"This model takes {' or '.join(kinds)}, not {', '.join(others)}.")
    # In this order a modality's first column comes last, and so prevails.
    columns = [column for column in reversed(kinds) if named.get(column) is not None]
    lists = {column: _as_list(named[column], [kinds[column]], column) for column in columns}
    if len(columns) == 1 and columns[0] in modalities:
        (items,) = lists.values()
        if all(item is not None for item in items):
            return from_inputs(columns, items, columns[0])
    if len(set(map(len, lists.values()))) != 1:
        counts = " and ".join(f"{len(lists[name])} for {name}" for name in reversed(columns))
        raise InputError(f"Give each modality one input a person, not {counts or 'none'}.")

    def inputs_of(row: Sequence[Any]) -> dict[str, Input]:
        given = [(c, item) for c, item in zip(columns, row, strict=True) if item is not None]
        return {kinds[c].name: _input(item, kinds[c], c) for c, item in given}

    rows = enumerate(zip(*lists.values(), strict=True))
    return Dataset.from_samples(Sample(f"input {place}", inputs_of(row)) for place, row in rows)


def _as_list(inputs: Any, kinds: Kinds, column: str | None) -> list[Any]:
    one = isinstance(inputs, str | bytes | os.PathLike | io.IOBase | Mapping)  # all are iterable
    one = one or any(kind.accepts(inputs, column) for kind in kinds)
    items = inputs if isinstance(inputs, Iterable) and not one else [inputs]
    return [_path(x) if isinstance(x, str | os.PathLike) else x for x in items]


def _path(text: str | os.PathLike) -> Path:
    name = os.fspath(text)
    if len(name) > _LONGEST_NAME and not os.path.lexists(name):
        raise InputError(f'"{name[:30]}…" is no file. If it is base64, pass the decoded bytes.')
    return Path(name).expanduser()


def _sample(name: str, value: Any, kinds: Kinds, column: str | None) -> Sample:
    """What a value is, judged by its form, by what the model takes, and last by its content."""
    if is_video(value) and any(kind.name == FACE for kind in kinds):
        from odr_jax.inputs import video  # brings FFmpeg, which gait does without

        held = video.modalities_of(value)
        taken = [kind.name for kind in kinds if kind.name in held]
        return Sample(name, {modality: Input(value) for modality in taken or held})
    if not (fitting := [kind for kind in kinds if kind.accepts(value, column)]):
        if isinstance(value, bytes | io.IOBase):
            cure = f"Give the file's path, or {kinds[0].forms}."
            raise InputError(f"This model takes no bytes or open files. {cure}")
        fitting = [x for x in map(Modality.named, MODALITIES) if x.accepts(value, column)][-1:]
    *doubtful, last = fitting or kinds[:1]  # a file may have any suffix
    kind = next((kind for kind in doubtful if kind.recognises(value)), last)
    return Sample(name, {kind.name: _input(value, kind, column)})


def _input(value: Any, kind: type[Modality], column: str | None) -> Input:
    if not isinstance(value, Path) and not kind.accepts(value, column):
        *forms, last = dict.fromkeys(Modality.named(name).forms for name in MODALITIES)
        raise InputError(f"An input is a path, {', '.join(forms)}, or {last}.")
    return kind.from_value(value, column)


def _in_folder(folder: Path, kinds: Kinds, column: str | None) -> list[Sample]:
    """The samples that its layout lists, and then one for each file that those do not use."""
    files = sorted(_under(folder, kinds, column), key=lambda sample: sample.id)
    layout = layouts.of(folder)
    if files and not layouts.LAYOUTS[layout].lists_inputs:
        return files
    try:
        listed, problems = layouts.read(folder, layout, labelled=False)
    except NoHeaderError:  # there is no manifest, or a file of that name lists something else
        return files
    raise_if_any(problems)
    names = [kind.name for kind in kinds]
    listed = listed[listed.has(*names)].only(names)
    used = {_file_of(x) for sample in listed for x in sample.inputs.values()}
    return [*listed, *(sample for sample in files if os.path.realpath(sample.id) not in used)]


def _file_of(given: Input) -> str | None:
    source = given.source.source if isinstance(given.source, Input) else given.source  # a segment
    source = getattr(source, "frames", source)  # a walk
    return os.path.realpath(source) if isinstance(source, Path) else None


def _under(root: Path, kinds: Kinds, column: str | None) -> Iterator[Sample]:
    for folder, names in folders_under(root):
        files = [folder / name for name in names]
        for kind in kinds if column is None else ():
            if whole := kind.from_folder(folder, names):
                yield Sample(str(folder), {kind.name: whole})
                files = [file for file in files if not kind.accepts(file)]
        for file in files:
            if any(kind.accepts(file) for kind in kinds):
                sample = _sample(str(file), file, kinds, column)
                if any(kind.name in sample.inputs for kind in kinds):  # an MP4 may be only sound
                    yield sample
