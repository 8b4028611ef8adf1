"""Scores a saved model on labelled data."""

import collections
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax.constants import OLDEST_AGE, RECORD, TEST, THRESHOLD
from odr_jax.data import layouts, selection
from odr_jax.errors import InputError
from odr_jax.evaluation.report_data import FIGURES, METRICS, PREDICTIONS, REPORT
from odr_jax.experiments import split_file
from odr_jax.experiments.results import Results, write_results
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

    `data` is a manifest, or a folder, which needs a `layout` only if none is recognised. If it
    marks a test part, only that is scored, unless `all_rows` is set. `views`, for OU-MVLP, default
    to the run's. `group_by`, `faces` and `threshold` do what the config's `report` fields do.
    """
    if threshold not in range(1, OLDEST_AGE + 1):
        raise InputError(
            f"The threshold must be a whole age from 1 to {OLDEST_AGE}, not {threshold}."
        )
    source, folder = saving.run_folder(run), Path(out).expanduser()
    _require_free(folder)
    model = saving.load(source, module, objective)
    layout = layouts.of(Path(data), layout or "manifest", otherwise=model.card.layout)
    if not views and layout == "ou_mvlp":
        views = _trained_views(source / RECORD)

    dataset, problems = layouts.read(Path(data), layout, gender_codes, views)
    if not all_rows and TEST in dataset.parts:
        dataset = dataset.keep(dataset.parts == TEST, otherwise="not in the test part")
    selection.modalities_in(dataset, problems=problems)
    columns = selection.grouping_columns(dataset, group_by)
    dataset = selection.usable(dataset, model.modalities, model.modalities, problems)

    answers = model.answer(dataset).with_cuts(model.card.age_intervals)
    dataset.raise_for(answers.failures())
    facts = {
        "simulated": dataset.simulated,
        "trained_on_simulated": model.card.simulated,
        "left_out": dict(dataset.left_out),
        _MARK: os.fspath(run),
        **split_file.count_seen(split_file.read_seen(source), dataset),
        "faces_not_found": 0,
        **collections.Counter(filter(None, np.asarray(answers.doubt).tolist())),
    }
    if source == saving.READY_FOLDER and layout in saving.READY_LAYOUTS:
        facts["fitted_on_corpus"] = saving.READY_LAYOUTS[layout]
    settings = {
        "run": os.fspath(run),
        "data": data,
        "data.views": views,
        "range.coverage": model.coverage,
        "report.faces": faces,
        "report.threshold": int(threshold),
    }
    folder.mkdir(parents=True, exist_ok=True)
    return write_results(
        folder,
        dataset,
        answers,
        model.card.median_age,
        facts,
        settings,
        population=dataset,
        embed=functools.partial(model.layer, "features"),
        group_by=columns,
        faces=faces,
        threshold=int(threshold),
        coverage=model.coverage,
    )


def _trained_views(record: Path) -> Sequence[int] | None:
    """A model that was copied out of its run has no record."""
    return read_versioned(record)["settings"].get("data.views") if record.exists() else None


def _require_free(folder: Path) -> None:
    """An earlier evaluation may be replaced. A run's results, or anyone else's files, may not."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    taken = [
        name for name in (RECORD, FIGURES, METRICS, PREDICTIONS, REPORT) if (folder / name).exists()
    ]
    if taken and not (METRICS in taken and _MARK in read_json(folder / METRICS)):
        raise InputError(f"{folder} already holds {', '.join(taken)}. Name another folder.")
