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
from odr_jax.configuration.checking import changed, require_field
from odr_jax.configuration.fields import FIELDS, default_config, field_type
from odr_jax.configuration.names import SEEDS, SWEPT, swept_field
from odr_jax.errors import InputError, suggest
from odr_jax.storage import read_json

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a number"}
_TIMES = r"(?<=\d)[x× ](?=\d)"  # as in 128x88
_ITEM = r"\s*([(\[][^)\]]*[)\]]|[^,]+)"  # a list in brackets, or whatever lies between commas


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
    return changed(found, {})


def overridden(base: ConfigDict, overrides: Mapping[str, str]) -> ConfigDict:
    """A checked copy of `base`, with each named field read from text.

    "sweep.FIELD" lists values for a field, and a plain value takes a field out of the sweep.
    A protocol that is asked for by name is run, even if the data has a split of its own.
    """
    values = {name: _parse(name, text) for name, text in overrides.items() if not swept_field(name)}
    lists = {
        field: _parse_list(field, text)
        for name, text in overrides.items()
        if (field := swept_field(name))
    }
    if "protocol.name" in values | lists:
        values = {"protocol.own_split": False} | values
    config = changed(base, {SEEDS: None} | values if "seed" in values else values)
    kept = {name: listed for name, listed in config[SWEPT] or () if name not in overrides}
    return changed(config, {SWEPT: tuple((kept | lists).items()) or None})


def _parse_list(name: str, text: str) -> tuple:
    require_field(name)
    one_list = field_type(name) is tuple and not re.search(r"[(\[]", _opened(text))
    items = re.findall(_ITEM, text if one_list else _opened(text))
    return tuple(_parse(name, item.strip(" '\"")) for item in items)


def _opened(text: str) -> str:
    """Without the brackets around a whole list, but with those around each of its items."""
    inner = re.fullmatch(r"[(\[](.*)[)\]]", text.strip())
    return inner[1] if inner and not re.match(r"[^(\[]*[)\]]", inner[1]) else text


def _parse(name: str, text: str) -> Any:
    require_field(name)
    kind = field_type(name)
    if text.lower() in ("", "none") and isinstance(FIELDS[name].default, type):
        return None
    if name == SWEPT:
        raise InputError("List a field's values as in --config.sweep.train.epochs=5,10.")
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
        raise InputError(f"{place}: {_cause(error)}") from error
    finally:
        sys.path.remove(folder)
    if found is None:
        raise InputError(f"{path} must define get_config(), which returns the config.")
    return found


def _cause(error: Exception) -> str:
    """ml-collections wraps a misspelt field in two errors, and prints its whole section."""
    if isinstance(error, AttributeError) and error.args and isinstance(error.args[0], KeyError):
        key, _, hint = str(error.args[0].args[0]).partition("\n")
        if name := re.match(r"""(?:Key )?["'](\w+)""", key):
            return f"The config has no field {name[1]} there. {hint}".strip()
    return f"{type(error).__name__}: {error}"
