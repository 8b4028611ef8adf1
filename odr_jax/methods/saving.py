"""A saved model: a JSON description and a file of arrays. Loading one runs no code from it."""

import dataclasses
import functools
import os
import zipfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import numpy as np

from odr_jax import migration, registry
from odr_jax.constants import MODEL, RECORD
from odr_jax.errors import InputError
from odr_jax.scores import Variables
from odr_jax.storage import FORMAT_VERSION, read_versioned, replacing, write_json

if TYPE_CHECKING:
    from odr_jax.methods.model import Model

DESCRIPTION, ARRAYS = "model.json", "arrays.npz"
READY = "ready"
READY_FOLDER = Path(__file__).parents[1] / READY
READY_LAYOUTS = {"fairface": "FairFace", "common_voice": "Common Voice"}
"""The corpora that the package's own model was fitted on, by the layouts that tell them."""

_ENCODERS, _NOVELTY = "encoders", "novelty"  # collections, beside the method's own


def save(model: "Model", folder: Path) -> None:
    preprocessor, encoders = model.preprocessor.to_json()
    novelty = {name: x._asdict() for name, x in model.novelty.items()}
    tree = {**model.variables, _ENCODERS: encoders, _NOVELTY: novelty}
    # NumPy's files cannot hold a type such as bfloat16, so it is widened.
    arrays: Any = {
        path: np.asarray(array, "f4" if array.dtype.kind == "V" else None)
        for path, array in _flattened(tree)
    }
    folder.mkdir(exist_ok=True)
    with replacing(folder / ARRAYS) as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    description = {
        "format_version": FORMAT_VERSION,
        "method": model.method,
        "card": dataclasses.asdict(model.card),
        "spec": model.spec.to_json(model.variables),
        "preprocessor": preprocessor,
        "calibration": {name: dataclasses.asdict(x) for name, x in model.calibration.items()},
    }
    write_json(folder / DESCRIPTION, description)


def load(
    run: str | os.PathLike, module: Any = None, objective: Any = None, precision: str | None = None
) -> "Model":
    """The model of a finished run, or the package's own for "ready".

    Pass `module` and `objective` if it was trained with them.
    A network predicts in the precision that it was trained in, unless `precision` is "float32",
    "bfloat16", "int8" (on a CPU), or "auto" for the fastest that is safe on this machine.
    """
    folder = model_folder(run)
    saved = read_description(folder)
    if saved["method"] not in registry.METHODS:
        raise InputError(f'This release has no method "{saved["method"]}". Upgrade odr-jax.')
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_variables, folder)  # while JAX is imported, which takes as long
        from odr_jax.inputs import Preprocessor
        from odr_jax.methods.calibration import Calibration
        from odr_jax.methods.model import Card, Model
        from odr_jax.methods.novelty import Novelty

        kind = registry.resolve(registry.METHODS[saved["method"]].spec)
    variables = reading.result()
    preprocessor = Preprocessor.from_json(saved["preprocessor"], variables.pop(_ENCODERS, {}))
    novelty = {name: Novelty(**x) for name, x in variables.pop(_NOVELTY, {}).items()}
    spec, variables = kind.restore(saved["spec"], variables, module=module, objective=objective)
    spec = spec if precision is None else spec.in_precision(precision)
    calibration = {name: Calibration.from_json(x) for name, x in saved["calibration"].items()}
    card = Card(**saved["card"])
    return Model(saved["method"], spec, preprocessor, variables, calibration, card, novelty)


def run_folder(run: str | os.PathLike) -> Path:
    """A user's own run that is named "ready" prevails over the package's model."""
    path = Path(run).expanduser()
    taken = any((path / name).exists() for name in (RECORD, DESCRIPTION, Path(MODEL, DESCRIPTION)))
    return READY_FOLDER if path == Path(READY) and not taken else path


def model_folder(run: str | os.PathLike) -> Path:
    """The saved model: in a run folder, or that folder itself if it was copied out alone."""
    path = run_folder(run)
    if folder := next((x for x in (path / MODEL, path) if (x / DESCRIPTION).is_file()), None):
        return folder
    if (path / RECORD).exists():
        raise InputError(f"The run in {path} has not finished. Run its command again.")
    raise InputError(
        f"{path} is not a run folder. Give the --workdir of a finished run, or {READY}."
    )


def read_description(folder: Path) -> dict[str, Any]:
    """In the present format."""
    return migration.description(read_versioned(folder / DESCRIPTION))


def read_variables(folder: Path) -> Variables:
    """In the present format."""
    tree: Variables = {}
    try:
        with np.load(folder / ARRAYS, allow_pickle=False) as stored:
            # Flax's `unflatten_dict` would cost a command that has one picture a fifth of its time.
            for path, array in stored.items():
                *parents, name = map(unquote, path.split("/"))
                functools.reduce(lambda x, key: x.setdefault(key, {}), parents, tree)[name] = array
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder / ARRAYS} is damaged ({error}). Copy it again, or run the command that "
            "trained it, which writes it anew."
        ) from error
    return migration.variables(read_versioned(folder / DESCRIPTION), tree)


def is_whole(folder: Path) -> bool:
    """Whether both files can be read to their end."""
    try:
        read_variables(folder)
    except (InputError, OSError):
        return False
    return True


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Flax's `flatten_dict` would import JAX, which most methods do without."""
    for name, branch in tree.items():
        path = prefix + quote(name, safe="")
        if isinstance(branch, Mapping):
            yield from _flattened(branch, f"{path}/")
        else:
            yield path, branch
