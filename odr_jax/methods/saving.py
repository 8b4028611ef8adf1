"""A saved model: a JSON card and a file of arrays. Loading one runs no code from it."""

import dataclasses
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax.errors import InputError
from odr_jax.methods.interface import Model
from odr_jax.methods.registry import NAMES, model_class
from odr_jax.storage import FORMAT_VERSION, read_versioned, replacing, write_json

MODEL, CARD, ARRAYS = "model", "model.json", "arrays.npz"


@dataclasses.dataclass(frozen=True)
class Card:
    """What is known of any saved model, whatever its method."""

    method: str
    layout: str
    median_age: float
    """Of the training samples. Always answering it is the baseline."""
    simulated: bool
    age_intervals: Sequence[float] | None
    model: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The method's own description."""
    learnt_ages: Sequence[float] | None = None
    """The youngest and the oldest that were trained on. Format 1 does not have them."""


def save_model(folder: Path, model: Model, card: Card) -> None:
    fields, arrays = model.export()
    folder.mkdir(exist_ok=True)
    with replacing(folder / ARRAYS) as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    card = dataclasses.replace(card, model=fields)
    write_json(folder / CARD, {"format_version": FORMAT_VERSION, **dataclasses.asdict(card)})


def read_card(folder: Path) -> Card:
    return Card(**read_versioned(folder / CARD))


def find_model(run: Path) -> Path | None:
    """The saved model: in a run folder, or that folder itself if it was copied out alone."""
    return next((folder for folder in (run / MODEL, run) if (folder / CARD).is_file()), None)


def read_arrays(folder: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(folder / ARRAYS, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder / ARRAYS} is damaged ({error}). Copy it again.") from error


def load_model(
    folder: Path, module: Any = None, objective: Any = None, one_use: bool = False
) -> Model:
    """With `one_use`, a model that starts sooner, and has only the interface of `Model`."""
    card = read_card(folder)
    if card.method not in NAMES:
        raise InputError(f'This release has no method "{card.method}". Upgrade odr-jax.')
    built_in = module is None and objective is None and "probe" not in card.model
    with ThreadPoolExecutor(1) as pool:
        arrays = pool.submit(read_arrays, folder)  # while the method's libraries are imported
        kind = model_class(card.method, quick=one_use and built_in)
    return kind.restore(card.model, arrays.result(), module=module, objective=objective)
