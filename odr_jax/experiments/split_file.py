"""split.csv: the part that each sample had in the fit of a run's saved model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from odr_jax.data.digests import recordings
from odr_jax.data.samples import TEST, Sample
from odr_jax.data.tables import read_table
from odr_jax.data.splits import Split
from odr_jax.spreadsheets import as_typed, write_csv
from odr_jax.storage import writing

INHERITED = "init_from"
"""The part of a sample that was seen by the model which this one started from."""


class Entry(NamedTuple):
    id: str
    subject: str | None
    split: str
    digests: str


_UNKNOWN = Entry("", "", INHERITED, "")  # stands for all that a model with no split.csv saw


def write_split(
    path: Path, samples: Sequence[Sample], split: Split, inherited: Sequence[Entry] = ()
) -> None:
    own = (
        Entry(samples[row].id, samples[row].subject, part, " ".join(recordings(samples[row])))
        for part, indices in split.parts().items()
        for row in indices
    )
    with writing(path) as file:
        write_csv(file, [Entry._fields, *own, *inherited])


def read_seen(path: Path) -> list[Entry]:
    """The samples that trained or selected a model, as one that starts from it lists them."""
    if not path.exists():
        return [_UNKNOWN]
    rows = (row.cells for row in read_table(path, ["digests"]) if row.cells.get("split") != TEST)
    names = ((as_typed(c.get("id", "")), as_typed(c.get("subject", "")), c) for c in rows)
    return list(dict.fromkeys(Entry(id, who, INHERITED, c["digests"]) for id, who, c in names))


def count_seen(path: Path, samples: Sequence[Sample]) -> dict[str, int | None]:
    """How many samples share a file, or else a subject's name, with those that a fit saw."""
    return count_among(read_seen(path), samples)


def count_among(seen: Sequence[Entry], samples: Sequence[Sample]) -> dict[str, int | None]:
    """A count is None where none was found, but some of what the model saw is unknown."""
    files = {digest for entry in seen for digest in entry.digests.split()}
    subjects = {entry.subject for entry in seen}
    new = [sample for sample in samples if files.isdisjoint(recordings(sample))]
    nothing = None if _UNKNOWN in seen else 0
    return {
        "seen_in_training": len(samples) - len(new) or nothing,
        "subject_seen_in_training": sum(sample.subject in subjects for sample in new) or nothing,
    }
