"""Writes a model's answers as CSV, a few rows at a time."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from odr_jax import console
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError, raise_if_any
from odr_jax.evaluation.predictions import is_predicted_column
from odr_jax.methods.interface import Model
from odr_jax.spreadsheets import write_csv
from odr_jax.storage import writing

_HEADER = ["id", "predicted_age", "predicted_gender"]


def write_predictions(
    model: Model, samples: Sequence[Sample], out: Path | None, over: Sequence[int] = ()
) -> None:
    """Answers every sample that it can. The others get an empty row, and an error at the end."""
    problems: list[str] = []
    rangeless = 0
    output = writing(out) if out else contextlib.nullcontext(sys.stdout)
    with console.silenced(not out):
        bar = console.progress(total=len(samples))
    with output as file, bar:
        for number, part in enumerate(model.stream(samples)):
            columns = part.predictions.columns(over)
            if number == 0:
                write_csv(file, [("id", *columns)])
            for place, answer in enumerate(zip(*columns.values(), strict=True)):
                cells = [None] * len(answer) if place in part.problems else answer
                write_csv(file, [(part.samples[place].id, *cells)])
            lows = enumerate(columns.get("age_low", ()))
            rangeless += sum(low is None and place not in part.problems for place, low in lows)
            problems += part.problems.values()
            bar.update(len(part.samples))
        if len(problems) == len(samples):
            raise_if_any(problems)  # from inside, so that an earlier file stays
    if rangeless:
        console.say(
            f"{rangeless:,} rows have no range: too few people had their modality in training."
        )
    raise_if_any(problems)


def require_replaceable(out: Path) -> None:
    """Only an earlier file of predictions may be written over."""
    if out.exists():
        if not out.is_file():
            raise InputError(f"{out} is not a file. Name a file for the predictions.")
        with out.open(errors="replace") as file:
            names = file.readline(4096).strip().split(",")
        ours = names[:3] == _HEADER and all(map(is_predicted_column, names[1:]))
        if out.stat().st_size and not ours:
            raise InputError(f"{out} exists, and is not from `odr predict`. Name another file.")
    out.parent.mkdir(parents=True, exist_ok=True)
