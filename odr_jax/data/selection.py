"""Loads labelled data: decides which samples can be used, and lists every fault at once."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from odr_jax.data import layouts
from odr_jax.data.dataset import Dataset
from odr_jax.errors import InputError, at, raise_if_any
from odr_jax.inputs import Modality
from odr_jax.spreadsheets import column_name


def load(
    path: str | os.PathLike,
    layout: str | None = None,
    *,
    gender_codes: str | None = None,
    views: Sequence[int] | None = None,
    one_row_per_subject: bool = False,
) -> Dataset:
    """The samples that have an age, from a manifest or from a folder. No input is read yet.

    A folder's layout is recognised. The options are the config's `data` fields.
    One `InputError` lists every faulty row.
    """
    dataset, problems = layouts.read(Path(path), layout or "manifest", gender_codes, views)
    modalities = modalities_in(dataset, problems=problems)
    dataset = with_own_subjects(dataset) if one_row_per_subject else dataset
    return _labelled(dataset, modalities, problems)


def modalities_in(
    dataset: Dataset, wanted: Sequence[str] | None = None, problems: Sequence[str] = ()
) -> tuple[str, ...]:
    """The modalities that the data has: all of them, or the wanted ones, which it must have."""
    present = [name for name in dataset.inputs if dataset.has(name).any()]
    if not present:
        raise_if_any(problems)
        raise InputError("The data holds no samples. Check its path and layout.")
    if missing := [name for name in wanted or () if name not in present]:
        raise InputError(
            f"The config's data.modalities asks for {' and '.join(missing)}, "
            f"but the data has only {' and '.join(present)}."
        )
    return tuple(name for name in present if not wanted or name in wanted)


def usable(
    dataset: Dataset, used: Sequence[str], needed: Sequence[str], problems: Sequence[str]
) -> Dataset:
    """The samples with an age and any `needed` modality, with only the `used` inputs."""
    dataset = dataset.only(used)
    aged = dataset[~np.isnan(dataset.ages)]
    given = (x for column in aged.inputs.values() for x in column if x is not None)
    if problems or not all(x.digest and all(x.hint_digests.values()) for x in given):
        # The run will stop here, before the decoding that would have found damaged files.
        # Each is only opened: finding faces or computing features would take far longer.
        problems = list(problems)
        for sample in aged:
            for name, x in sample.inputs.items():
                with at(sample.origin or sample.id, problems):
                    Modality.named(name).check(x)
        problems = list(dict.fromkeys(problems))  # a missing video is both face and speech
    return _labelled(dataset, needed, problems)


def with_own_subjects(dataset: Dataset) -> Dataset:
    """Each sample without a subject is stated to be a person of its own."""
    subjects = np.where(dataset.subjects == "", dataset.ids, dataset.subjects)
    return dataclasses.replace(dataset, subjects=subjects)


def anonymous(dataset: Dataset) -> list[str]:
    """Faults. Without subjects, one person could be on both sides of a split."""
    if (dataset.subjects == "").all():
        return [
            "The data does not say who is who. Add a subject column or, if every row is a "
            "different person, set --config.data.one_row_per_subject=true."
        ]
    rows = np.flatnonzero((dataset.subjects == "") & ~np.isnan(dataset.ages))
    return [dataset.problem(row, "no subject. Fill in the cell.") for row in rows.tolist()]


def grouping_columns(dataset: Dataset, headings: str | Sequence[str] | None) -> list[str]:
    """The names of the manifest's further columns that results are to be grouped by."""
    names = list(map(column_name, [headings] if isinstance(headings, str) else headings or []))
    if missing := [name for name in names if name not in dataset.columns]:
        raise InputError(
            f"Results cannot be grouped by {', '.join(missing)}. Apart from the standard ones, "
            f"the data's columns are: {', '.join(sorted(dataset.columns)) or 'none'}."
        )
    return names


def _labelled(dataset: Dataset, needed: Sequence[str], problems: Sequence[str]) -> Dataset:
    either = " or ".join(needed)
    dataset = dataset.keep(dataset.has(*needed), f"no {either}")
    raise_if_any([*problems, *_repeated_ids(dataset)])
    dataset = dataset.keep(~np.isnan(dataset.ages), otherwise="no age")
    if not len(dataset):
        raise InputError(f"No sample has both an age and {either}.")
    return dataset


def _repeated_ids(dataset: Dataset) -> Iterator[str]:
    first: dict[str, int] = {}
    for row, name in enumerate(dataset.ids):
        if (earlier := first.setdefault(name, row)) != row:
            cause = f'id "{name}" is repeated from {dataset.origins[earlier]}.'
            yield dataset.problem(row, f"{cause} Remove or rename one.")
