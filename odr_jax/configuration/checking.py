"""Checks a config before any work starts."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from odr_jax.configuration.fields import FIELDS, default_config, field_type
from odr_jax.configuration.names import flatten
from odr_jax.errors import InputError, raise_if_any, suggest


def require_field(name: str) -> None:
    if name not in FIELDS:
        same_key = [field for field in FIELDS if field.endswith("." + name.rpartition(".")[2])]
        hint = f"Did you mean {' or '.join(same_key)}?" if same_key else suggest(name, FIELDS)
        raise InputError(f"The config has no field {name}. {hint}")


def checked(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A complete copy of a config, or one error that lists everything wrong with it."""
    complete, problems = default_config(), []
    for name, value in flatten(config).items():
        try:
            require_field(name)
            complete.update_from_flattened_dict({name: _checked_value(name, value)})
        except InputError as error:
            problems.append(str(error))
    raise_if_any(problems)
    return complete


def _checked_value(name: str, value: Any) -> Any:
    (default, rule), kind = FIELDS[name], field_type(name)
    if value is None and isinstance(default, type):
        return None
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        value = tuple(value)
    if kind is float and type(value) is int:
        value = float(value)
    if not isinstance(value, kind):
        raise InputError(f"Config field {name} must be of type {kind.__name__}, not {value!r}.")
    if not rule.allows(value):
        raise InputError(f"Config field {name} must be {rule.wants}, not {value!r}.")
    return os.fspath(value) if isinstance(value, os.PathLike) else value
