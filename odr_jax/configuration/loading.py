"""Finds a config by name or file, and applies overrides typed on the command line."""

import contextlib
import importlib
import re
import runpy
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from odr_jax import configs
from odr_jax.configuration.checking import checked, require_field
from odr_jax.configuration.fields import FIELDS, default_config, field_type
from odr_jax.configuration.names import flatten
from odr_jax.errors import InputError, suggest
from odr_jax.storage import read_json

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a number"}
_TIMES = r"(?<=\d)[x× ](?=\d)"  # as in 128x88


def config(name_or_file: str | Path | None = None) -> ConfigDict:
    """A built-in experiment, a file that defines `get_config()`, or a run's config.json.

    Without an argument, the defaults. The result is locked: a misspelt field is an error.
    """
    if name_or_file is None:
        return default_config()
    if name_or_file in configs.names():
        return importlib.import_module(f"{configs.__name__}.{name_or_file}").get_config()
    path = Path(name_or_file).expanduser()
    if path.suffix not in (".py", ".json"):
        raise InputError(f'There is no config "{path}". {suggest(str(path), configs.names())}')
    if not path.is_file():
        raise InputError(f"The config file {path} does not exist.")
    found = read_json(path) if path.suffix == ".json" else _run_file(path)
    if not isinstance(found, ConfigDict | Mapping):
        raise InputError(f"{path} gives a {type(found).__name__}, where a config is needed.")
    return checked(found)


def overridden(base: ConfigDict, overrides: Mapping[str, str]) -> ConfigDict:
    """A checked copy of `base`, with each named field read from text."""
    return checked(flatten(base) | {name: _parse(name, text) for name, text in overrides.items()})


def _parse(name: str, text: str) -> Any:
    require_field(name)
    kind = field_type(name)
    if text.lower() in ("", "none") and isinstance(FIELDS[name].default, type):
        return None
    try:
        if kind is bool:
            return _BOOLEANS[text.lower()]
        if kind is tuple:
            return tuple(map(_item, re.findall(r"[^,()\[\]]+", re.sub(_TIMES, ",", text))))
        return kind(text) if kind in (int, float) else text
    except (KeyError, ValueError) as error:
        raise InputError(f'Config field {name} takes {_TYPE_WORDS[kind]}, not "{text}".') from error


def _item(text: str) -> Any:
    text = text.strip(" '\"")
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


def _run_file(path: Path) -> Any:
    # As for a script, the modules that lie beside the file can be imported.
    sys.path.insert(0, folder := str(path.parent.absolute()))
    try:
        get_config = runpy.run_path(str(path)).get("get_config")
        found = get_config() if callable(get_config) else None
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path}, line {frames[-1].lineno}" if frames else path
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
    if found is None:
        raise InputError(f"{path} must define get_config(), which returns the config.")
    return found
