"""split.csv: the part that each sample had in the fit of a run's saved model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from odr_jax.constants import TEST, TRAIN
from odr_jax.data import Dataset
from odr_jax.data.dataset import subject_key
from odr_jax.data.splits import Split
from odr_jax.spreadsheets import as_typed, read_table, write_csv
from odr_jax.storage import writing

SPLIT = "split.csv"
INHERITED = "init_from"
"""The part of a sample that was seen by the model which this one started from."""


class Entry(NamedTuple):
    id: str
    subject: str
    split: str
    digests: str


_UNKNOWN = Entry("", "", INHERITED, "")  # stands for all that a model with no split.csv saw


def write(run: Path, dataset: Dataset, split: Split, inherited: Sequence[Entry] = ()) -> None:
    own = (
        Entry(dataset.ids[row], dataset.subjects[row], part, " ".join(dataset.digests[row]))
        for part, rows in split.parts().items()
        for row in rows
    )
    with writing(run / SPLIT) as file:
        write_csv(file, [Entry._fields, *own, *inherited])


def write_digests(run: Path, dataset: Dataset) -> None:
    """For a model that is passed on: its training files can be known again, and name nobody."""
    entries = sorted({Entry("", "", TRAIN, " ".join(digests)) for digests in dataset.digests})
    with writing(run / SPLIT) as file:
        write_csv(file, [Entry._fields, *entries])


def read_seen(run: Path) -> list[Entry]:
    """The samples that trained or selected a model, as one that starts from it lists them."""
    if not (run / SPLIT).exists():
        return [_UNKNOWN]
    return list(dict.fromkeys(x._replace(split=INHERITED) for x in _read(run) if x.split != TEST))


def read(run: Path, dataset: Dataset) -> Split | None:
    if not (run / SPLIT).exists():
        return None
    parts = {_as_read(entry.id): entry.split for entry in _read(run) if entry.split != INHERITED}
    return Split.of(np.array([parts.get(_as_read(name)) for name in dataset.ids]))


def count_seen(seen: Sequence[Entry], dataset: Dataset) -> dict[str, int | None]:
    """How many samples share a file, or else a subject's name, with those that a fit saw.

    A count is None where none was found, but some of what the model saw is unknown.
    """
    files = {digest for entry in seen for digest in entry.digests.split()}
    subjects = {subject_key(entry.subject) for entry in seen} - {""}
    new = dataset.subjects[[files.isdisjoint(digests) for digests in dataset.digests]]
    nothing = None if _UNKNOWN in seen else 0
    return {
        "seen_in_training": len(dataset) - len(new) or nothing,
        "subject_seen_in_training": sum(subject_key(name) in subjects for name in new) or nothing,
    }


def _as_read(name: str) -> str:
    """The same for an id before and after its passage through the file."""
    return " ".join(as_typed(name).encode(errors="backslashreplace").decode().split())


def _read(run: Path) -> list[Entry]:
    rows = read_table(run / SPLIT, ["digests"])
    return [Entry(*(as_typed(row.cells.get(name, "")) for name in Entry._fields)) for row in rows]
