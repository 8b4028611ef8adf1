"""Checks a config before any work starts."""

import copy
import math
import os
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from ml_collections import ConfigDict

from odr_jax.configuration.fields import FIELDS, default_config, field_type
from odr_jax.configuration.names import SEEDS, SWEPT, flatten, spelt
from odr_jax.errors import InputError, at, raise_if_any, suggest

_MOST_RUNS = 1000
_NOT_SWEPT = ("seed", "protocol.seed", SWEPT, SEEDS)


def require_field(name: str) -> None:
    if name not in FIELDS:
        same_key = [field for field in FIELDS if field.endswith("." + name.rpartition(".")[2])]
        hint = f"Did you mean {' or '.join(same_key)}?" if same_key else suggest(name, FIELDS)
        raise InputError(f"The config has no field {name}. {hint}")


def checked(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A complete copy of a config, or one error that lists everything wrong with it."""
    complete = default_config()
    complete.update_from_flattened_dict(_checked_values(flatten(config)))
    counts = [len(values) for _, values in complete[SWEPT] or ()]
    if (runs := math.prod(counts) * len(complete[SEEDS] or [0])) > _MOST_RUNS:
        raise InputError(f"The sweep has {runs:,} runs, and the limit is {_MOST_RUNS:,}.")
    return complete


def changed(config: ConfigDict | Mapping[str, Any], values: Mapping[str, Any]) -> ConfigDict:
    """A checked copy with new values. Fields that were tied to them with `get_ref` follow."""
    complete = checked(flatten(config) | dict(values))
    if not isinstance(config, ConfigDict) or flatten(config).keys() != FIELDS.keys():
        return complete
    # ConfigDict(config) would share the references, and a plain deepcopy copy the user's objects.
    tied = copy.deepcopy(config, {id(value): value for value in flatten(config).values()})
    with tied.ignore_type():
        tied.update_from_flattened_dict({name: complete[name] for name in values})
    checked(tied)
    return tied.lock()


def _checked_values(values: Mapping[str, Any]) -> dict[str, Any]:
    good: dict[str, Any] = {}
    problems: list[str] = []
    for name, value in values.items():
        with at("", problems):
            require_field(name)
            good[name] = _checked_value(name, value)
    raise_if_any(problems)
    return good


def _checked_value(name: str, value: Any) -> Any:
    (default, rule, _), kind = FIELDS[name], field_type(name)
    if value is None and isinstance(default, type):
        return None
    value = value if name.endswith(".custom") else _plain(value)
    if kind is float and type(value) is int:
        value = float(value)
    if not isinstance(value, kind):
        raise InputError(f"Config field {name} must be of type {kind.__name__}, not {value!r}.")
    if not rule.allows(value):
        raise InputError(f"Config field {name} must be {rule.wants}, not {value!r}.")
    if name == SEEDS:
        _require_distinct(name, cast(tuple, value))
    return _checked_grid(value) if name == SWEPT else value


def _checked_grid(pairs: Any) -> tuple[tuple[str, tuple], ...]:
    grid = []
    for pair in pairs:
        match pair:
            case (str(name), tuple(values)) if name in _NOT_SWEPT:
                raise InputError(f"{name} cannot be swept. To repeat each run, set {SEEDS}.")
            case (str(name), tuple(values)) if values:
                require_field(name)
                grid.append((name, tuple(_checked_value(name, value) for value in values)))
                _require_distinct(f"The sweep of {name}", grid[-1][1])
            case _:
                raise InputError(
                    f"{SWEPT} takes pairs of a field and its values, such as "
                    f'[("train.epochs", [5, 10])], and holds {pair!r}.'
                )
    _require_distinct(SWEPT, tuple(name for name, _ in grid))
    return tuple(grid)


def _require_distinct(place: str, values: tuple) -> None:
    seen = set()
    for text in map(spelt, values):
        if text in seen:
            raise InputError(f"{place} lists {text} twice. Remove or rename one.")
        seen.add(text)


def _plain(value: Any) -> Any:
    """NumPy's numbers, paths and any kind of list, as JSON can hold them."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if type(value) in (list, tuple, range):
        return tuple(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
