"""Scores a saved model on labelled data."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from odr_jax.constants import OLDEST_AGE, THRESHOLD
from odr_jax.data import layouts, selection
from odr_jax.data.labels import Labels
from odr_jax.data.samples import TEST
from odr_jax.errors import InputError
from odr_jax.evaluation.metrics import score
from odr_jax.evaluation.outcome import Outcome
from odr_jax.experiments.results import FIGURES, Results, write_results
from odr_jax.experiments.run_folder import METRICS, RECORD, RESULTS, SPLIT, RunFolder
from odr_jax.experiments.split_file import count_seen
from odr_jax.methods import saving
from odr_jax.storage import read_json, read_versioned

_MARK = "evaluated_run"  # the key by which metrics.json is known to be an evaluation's


def evaluate(
    run: str | os.PathLike,
    data: str | os.PathLike,
    out: str | os.PathLike,
    *,
    layout: str | None = None,
    gender_codes: str | None = None,
    views: Sequence[int] | None = None,
    all_rows: bool = False,
    group_by: Sequence[str] = (),
    faces: bool = False,
    threshold: int = THRESHOLD,
    module: Any = None,
    objective: Any = None,
) -> Results:
    """Writes metrics.json, predictions.csv and report.html for a run's model on other data.

    `data` is a manifest, or a folder in `layout`, which defaults to the run's. If it marks a
    test part, only that is scored, unless `all_rows` is set. `views`, for OU-MVLP, default to the
    run's. `group_by`, `faces` and `threshold` do what the config's `report` fields do.
    """
    if threshold not in range(1, OLDEST_AGE + 1):
        raise InputError(
            f"The threshold must be a whole age from 1 to {OLDEST_AGE}, not {threshold}."
        )
    source, folder = RunFolder(run), Path(out).expanduser()
    card = saving.read_card(source.model_folder())
    _require_free(folder)
    model = saving.load_model(source.model_folder(), module, objective)

    layout = layout or card.layout
    if not views and layout == "ou_mvlp" and Path(data).expanduser().is_dir():
        views = _trained_views(source.path / RECORD)
    dataset = layouts.read(Path(data), layout, Labels(gender_codes), views)
    if not all_rows and any(sample.split == TEST for sample in dataset.samples):
        dataset.keep(lambda sample: sample.split == TEST, otherwise="not in the test part")
    selection.modalities_in(dataset)
    columns = selection.grouping_columns(dataset, group_by)
    selection.select_labelled(dataset, model.modalities, model.modalities)

    answered = model.answer(dataset.samples, labelled=True)
    predictions = answered.predictions.with_cuts(card.age_intervals)
    outcome = Outcome(dataset.samples, predictions, card.median_age)
    metrics = score(outcome, columns) | {
        "simulated": dataset.simulated,
        "trained_on_simulated": card.simulated,
        "left_out": dict(dataset.left_out),
        _MARK: str(run),
        **count_seen(source.path / SPLIT, dataset.samples),
        "faces_not_found": answered.faceless,
    }
    settings = {
        "run": run,
        "data": data,
        "data.views": views,
        "range.coverage": model.coverage,
        "report.faces": faces,
        "report.threshold": int(threshold),
    }
    folder.mkdir(parents=True, exist_ok=True)
    return write_results(folder, outcome, metrics, settings, model, dataset.samples)


def _trained_views(record: Path) -> Sequence[int] | None:
    """A model that was copied out of its run has no record."""
    return read_versioned(record)["settings"].get("data.views") if record.exists() else None


def _require_free(folder: Path) -> None:
    """An earlier evaluation may be replaced. A run's results, or anyone else's files, may not."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    taken = [name for name in (RECORD, FIGURES, *RESULTS) if (folder / name).exists()]
    if taken and not (METRICS in taken and _MARK in read_json(folder / METRICS)):
        raise InputError(f"{folder} already holds {', '.join(taken)}. Name another folder.")
