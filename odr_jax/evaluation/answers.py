"""Reads answers back from CSV: a run's predictions, or what people said of the same samples."""

import dataclasses
import math
import re
from collections.abc import Callable
from pathlib import Path

from odr_jax.data import labels
from odr_jax.data.tables import read_table
from odr_jax.errors import InputError, raise_if_any
from odr_jax.spreadsheets import as_typed

Interval = tuple[float, float]
"""From the first age up to, but without, the second."""

_ANSWERS = ("predicted_age", "predicted_interval", "predicted_gender")
_AGE = r"(\d+(?:\.\d+)?|inf)"


@dataclasses.dataclass(frozen=True)
class Answer:
    """One row. The truth is there if the file has it."""

    id: str
    subject: str | None = None
    modality: str = ""
    """What the person who answered was shown."""
    age: float | None = None
    gender: str | None = None
    interval_cuts: tuple[float, ...] | None = None
    predicted_age: float | None = None
    predicted_gender: str | None = None
    predicted_interval: Interval | None = None


def read_answers(path: Path) -> list[Answer]:
    rows = read_table(path, any_of=_ANSWERS)
    if not rows or "id" not in rows[0].cells:
        raise InputError(f"{path} needs an id column, and at least one row.")
    parsers: dict[str, Callable] = {
        **dict.fromkeys(["id", "subject"], as_typed),
        **dict.fromkeys(["gender", "predicted_gender"], labels.Labels().gender),
        "age": labels.age,
        "predicted_age": labels.number,  # a regression may stray below zero
        "predicted_interval": interval,
        "interval_cuts": lambda text: tuple(map(float, re.findall(_AGE, text))),
        "modality": str.lower,
    }
    answers, problems = [], []
    for origin, cells in rows:
        given = {n: cell for n, cell in cells.items() if n in parsers and (cell or n == "id")}
        known = {
            n: c for n, c in given.items() if n in ("id", "subject") or not labels.is_missing(c)
        }
        try:
            answers.append(Answer(**{name: parsers[name](cell) for name, cell in known.items()}))
        except InputError as error:
            problems.append(f"{origin}: {error}")
    raise_if_any(problems)
    return answers


def interval(text: str) -> Interval:
    """Reads "[20, 30)" as odr-jax writes it, or "20-29", "60+" and "<25" as people do."""
    low, high = _bounds(text)
    if low >= high:
        raise InputError(f'The interval "{text}" ends before it starts.')
    return low, high


def _bounds(text: str) -> Interval:
    if match := re.fullmatch(rf"\[\s*{_AGE}\s*,\s*{_AGE}\s*\)", text):
        return float(match[1]), float(match[2])
    if match := re.fullmatch(rf"\[?\s*{_AGE}\s*(?:-|–|to|,)\s*{_AGE}\s*\]?", text):
        return float(match[1]), float(match[2]) + 1
    if match := re.fullmatch(rf"{_AGE}\s*\+", text):
        return float(match[1]), math.inf
    if match := re.fullmatch(rf"<\s*{_AGE}", text):
        return 0.0, float(match[1])
    raise InputError(
        f'"{text}" is not an age interval. Write it as "[20, 30)", "20 to 29", "60+" or "<25".'
    )
