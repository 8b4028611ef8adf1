"""Writes a model's answers as CSV, a few rows at a time."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax import console
from odr_jax.constants import FACE
from odr_jax.data import Dataset
from odr_jax.errors import InputError, raise_if_any
from odr_jax.evaluation.predictions import PROBLEM, is_predicted_column
from odr_jax.methods.model import Model
from odr_jax.spreadsheets import write_csv
from odr_jax.storage import require_replaceable, writing

_HEADER = ["id", "predicted_age", "predicted_gender"]


def stream_predictions(
    model: Model,
    dataset: Dataset,
    out: Path | None,
    over: Sequence[int] = (),
    draw: Path | None = None,
) -> None:
    """Answers every sample that it can, with a row for each face. The others get a row that says
    why, and an error. Into `draw` goes each photo, or a video's frame, with its boxes and ages."""
    if out:
        require_replaceable(out, _is_ours, "from `odr predict`")
        out.parent.mkdir(parents=True, exist_ok=True)
    dataset, drawings = _with_drawings(draw, model, dataset) if draw else (dataset, None)
    problems: list[str] = []
    uncalibrated = vague = partial = ageless = 0
    output = writing(out) if out else contextlib.nullcontext(sys.stdout)
    with console.silenced(not out):
        bar = console.progress(total=len(dataset))
    with output as file, bar:
        for number, answers in enumerate(model.stream(dataset, screened=True, all_faces=True)):
            columns: dict[str, Any] = {
                "id": dataset.ids[answers.input_index],
                **answers.columns(over),
                PROBLEM: answers.problem,
            }
            if number == 0:
                write_csv(file, [columns])
            write_csv(file, zip(*columns.values(), strict=True))
            if drawings:
                drawings.add(answers)
            failures = answers.failures()
            problems += [dataset.problem(row, cause) for row, cause in sorted(failures.items())]
            ageless += np.sum(
                ~answers.answered & ~np.isin(np.asarray(answers.input_index), list(failures))
            )
            partial += len(answers.problems(answered=True))
            uncalibrated += np.sum(answers.answered & ~answers.calibrated)
            vague += np.sum(answers.calibrated & ~answers.has_range)
            bar.update(len(np.unique(np.asarray(answers.input_index))))
        if len(problems) == len(dataset):
            raise_if_any(problems)  # from inside, so that an earlier file stays
    if ageless:
        console.say(f"{ageless:,} faces in photos or videos of several have no age: see {PROBLEM}.")
    if partial:
        console.say(f"{partial:,} answers come with a caution: see {PROBLEM}.")
    if uncalibrated and model.calibration:
        console.say(
            f"{uncalibrated:,} rows have no range: too few people had their modality in training."
        )
    if vague:
        console.say(f"{vague:,} rows have no range: it would rule out no age that the model knows.")
    raise_if_any(problems)


def _with_drawings(folder: Path, model: Model, dataset: Dataset) -> tuple[Dataset, Any]:
    from odr_jax.figures import photos  # brings Matplotlib, for its font

    if FACE not in model.modalities:
        raise InputError("--draw shows faces in their photos, and this model takes none.")
    dataset = photos.without_drawings(dataset, folder)
    return dataset, photos.Drawings(folder, dataset)


def _is_ours(path: Path) -> bool:
    with path.open(errors="replace") as file:
        names = file.readline(4096).strip().split(",")
    return names[:3] == _HEADER and all(map(is_predicted_column, names[1:]))
