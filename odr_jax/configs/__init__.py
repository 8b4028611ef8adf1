"""The built-in experiments. A wheel holds them here; a checkout, in its top-level `configs`."""

import pkgutil
from pathlib import Path

_checkout = Path(__file__).parents[2]
if (_checkout / "launch.py").is_file():
    __path__.append(str(_checkout / "configs"))


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))
