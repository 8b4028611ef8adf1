"""Decides which samples can be trained on or scored, and lists every fault at once."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from odr_jax.inputs.audio import read_audio
from odr_jax.data.digests import sample_digests
from odr_jax.inputs.images import open_image
from odr_jax.inputs.landmarks import read_eyes
from odr_jax.data.samples import FACE, MODALITIES, SPEECH, Dataset, Sample
from odr_jax.data.tables import column_name
from odr_jax.errors import InputError, raise_if_any


def modalities_in(dataset: Dataset, wanted: Sequence[str] | None = None) -> tuple[str, ...]:
    """The modalities that the data has: all of them, or the wanted ones, which it must have."""
    present = [name for name in MODALITIES if any(name in s.inputs for s in dataset.samples)]
    if not present:
        raise_if_any(dataset.problems)
        raise InputError("The data holds no samples. Check its path and layout.")
    if missing := [name for name in wanted or () if name not in present]:
        raise InputError(
            f"The config's data.modalities asks for {' and '.join(missing)}, "
            f"but the data has only {' and '.join(present)}."
        )
    return tuple(name for name in present if not wanted or name in wanted)


def select_labelled(dataset: Dataset, used: Sequence[str], needed: Sequence[str]) -> None:
    """Keeps the samples with an age and any `needed` modality, and digests the `used` ones."""
    either = " or ".join(needed)
    dataset.keep(lambda sample: any(name in sample.inputs for name in needed), f"no {either}")
    problems = [*dataset.problems, *_repeated_ids(dataset.samples)]
    dataset.keep(lambda sample: sample.age is not None, otherwise="no age")
    for sample in dataset.samples:
        sample.inputs = {name: sample.inputs[name] for name in used if name in sample.inputs}
        sample.digests = sample_digests(sample)
    if problems or any("" in sample.digests.values() for sample in dataset.samples):
        # The run will stop here, before the decoding that would have found damaged files.
        raise_if_any([*problems, *_unreadable(dataset.samples)])
    if not dataset.samples:
        raise InputError(f"No sample has both an age and {either}.")


def require_subjects(dataset: Dataset, one_row_per_subject: bool) -> None:
    """Without subjects, one person could be on both sides of a split."""
    anonymous = [s for s in dataset.samples if s.subject is None and s.age is not None]
    if one_row_per_subject:
        for sample in anonymous:
            sample.subject = sample.id
    elif not any(sample.subject for sample in dataset.samples):
        dataset.problems.append(
            "The data does not say who is who. Add a subject column or, if every row is a "
            "different person, set --config.data.one_row_per_subject=true."
        )
    else:
        dataset.problems += [s.problem("no subject. Fill in the cell.") for s in anonymous]


def grouping_columns(dataset: Dataset, headings: str | Sequence[str] | None) -> list[str]:
    """The names of the manifest's further columns that results are to be grouped by."""
    names = list(map(column_name, [headings] if isinstance(headings, str) else headings or []))
    present = sorted({name for sample in dataset.samples for name in sample.columns})
    if missing := [name for name in names if name not in present]:
        raise InputError(
            f"Results cannot be grouped by {', '.join(missing)}. Apart from the standard ones, "
            f"the data's columns are: {', '.join(present) or 'none'}."
        )
    return names


def _repeated_ids(samples: Sequence[Sample]) -> Iterator[str]:
    first: dict[str, Sample] = {}
    for sample in samples:
        if (earlier := first.setdefault(sample.id, sample)) is not sample:
            yield sample.problem(
                f'id "{sample.id}" is repeated from {earlier.origin}. Remove or rename one.'
            )


def _unreadable(samples: Sequence[Sample]) -> Iterator[str]:
    for sample in samples:
        for modality, source in sample.inputs.items():
            try:
                if modality != SPEECH:
                    open_image(source)
                elif isinstance(source, Path):
                    read_audio(source, sample.channel)
                if modality == FACE and sample.landmarks:
                    read_eyes(sample.landmarks)
            except InputError as error:
                yield sample.problem(error)
