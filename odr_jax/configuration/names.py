"""A config as nested sections, and as values by dotted name."""

from collections.abc import Mapping
from typing import Any

from odr_jax.custom import name_of

SWEPT, SEEDS = "sweep.grid", "sweep.seeds"


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        if hasattr(value, "items") and key != "custom":  # a user's object may have any attribute
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        section, _, key = name.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[key] = value
    return tree


def swept_field(name: str) -> str | None:
    """The field that a name such as "sweep.train.epochs" lists values for."""
    if name.startswith("sweep.") and name not in (SWEPT, SEEDS):
        return name.removeprefix("sweep.")
    return None


def spelt(value: Any) -> str:
    """A field's value as it would be typed on the command line."""
    if isinstance(value, tuple):
        return ",".join(map(spelt, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, int | float) else str(name_of(value))
