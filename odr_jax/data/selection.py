"""Decides which samples can be trained on or scored, and lists every fault at once."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from odr_jax.data.images import open_image
from odr_jax.data.samples import MODALITIES, Dataset, Sample, Source
from odr_jax.errors import InputError, raise_if_any


def choose_modality(dataset: Dataset, wanted: str | None) -> str:
    """The modality asked for, or else the only one that the data has."""
    present = [name for name in MODALITIES if any(name in s.inputs for s in dataset.samples)]
    if not present:
        raise_if_any(dataset.problems)
        raise InputError("The data holds no pictures. Check its path and layout.")
    if wanted is None and len(present) > 1:
        raise InputError(f"The data has {' and '.join(present)}. Choose one with data.modality.")
    if wanted is not None and wanted not in present:
        raise InputError(f"The model needs {wanted} pictures, but the data has only {present[0]}.")
    return wanted or present[0]


def select_labelled(dataset: Dataset, modality: str) -> None:
    """Keeps the samples that have an age and the modality, and gives each its digest."""
    dataset.keep(lambda sample: modality in sample.inputs, otherwise=f"no {modality}")
    problems = [*dataset.problems, *_repeated_ids(dataset.samples)]
    dataset.keep(lambda sample: sample.age is not None, otherwise="no age")
    for sample in dataset.samples:
        sample.inputs = {modality: sample.inputs[modality]}
        sample.digest = _digest(sample.inputs[modality])
    if problems or not all(sample.digest for sample in dataset.samples):
        # The run will stop here, before the decoding that would have found damaged files.
        raise_if_any([*problems, *_unreadable(dataset.samples, modality)])
    if not dataset.samples:
        raise InputError(f"No sample has both an age and a {modality} picture.")


def require_subjects(dataset: Dataset, one_row_per_subject: bool) -> None:
    """Without subjects, one person could be on both sides of a split."""
    anonymous = [sample for sample in dataset.samples if sample.subject is None]
    if one_row_per_subject:
        for sample in anonymous:
            sample.subject = sample.id
    elif len(anonymous) == len(dataset.samples):
        dataset.problems.append(
            "The data does not say who is who. Add a subject column or, if every row is a "
            "different person, set --config.data.one_row_per_subject=true."
        )
    else:
        dataset.problems += [s.problem("no subject. Fill in the cell.") for s in anonymous]


def combined_digest(parts: Iterable[object]) -> str:
    """A short hash of the parts' text, in their order."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:32]


def _digest(source: Source) -> str:
    """A hash of the content, or nothing if it cannot be read."""
    try:
        if isinstance(source, Path):
            content = source.read_bytes()
        else:
            pixels = np.asarray(source() if callable(source) else source)
            content = f"{pixels.shape}{pixels.dtype}".encode() + pixels.tobytes()
    except (OSError, ValueError):
        return ""
    return hashlib.sha256(content).hexdigest()[:32]


def _repeated_ids(samples: Sequence[Sample]) -> Iterator[str]:
    first: dict[str, Sample] = {}
    for sample in samples:
        if (earlier := first.setdefault(sample.id, sample)) is not sample:
            yield sample.problem(
                f'id "{sample.id}" is repeated from {earlier.origin}. Remove or rename one.'
            )


def _unreadable(samples: Sequence[Sample], modality: str) -> Iterator[str]:
    for sample in samples:
        try:
            open_image(sample.inputs[modality])
        except InputError as error:
            yield sample.problem(error)
