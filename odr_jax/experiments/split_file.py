"""split.csv: the part that each sample had in the fit of a run's saved model."""

from collections.abc import Sequence
from pathlib import Path

from odr_jax.data.digests import recordings
from odr_jax.data.samples import TEST, Sample
from odr_jax.data.tables import read_table
from odr_jax.evaluation.protocols import Split
from odr_jax.spreadsheets import as_typed, write_csv
from odr_jax.storage import writing


def write_split(path: Path, samples: Sequence[Sample], split: Split) -> None:
    rows = (
        (samples[row].id, samples[row].subject, part, " ".join(recordings(samples[row])))
        for part, indices in split.parts().items()
        for row in indices
    )
    with writing(path) as file:
        write_csv(file, [("id", "subject", "split", "digests"), *rows])


def count_seen(path: Path, samples: Sequence[Sample]) -> dict[str, int | None]:
    """How many samples share a file, or else a subject's name, with those that a fit saw."""
    if not path.exists():
        return {"seen_in_training": None, "subject_seen_in_training": None}
    seen = [row.cells for row in read_table(path, ["digests"]) if row.cells.get("split") != TEST]
    files = {digest for cells in seen for digest in cells["digests"].split()}
    subjects = {as_typed(cells.get("subject", "")) for cells in seen}
    new = [sample for sample in samples if files.isdisjoint(recordings(sample))]
    return {
        "seen_in_training": len(samples) - len(new),
        "subject_seen_in_training": sum(sample.subject in subjects for sample in new),
    }
