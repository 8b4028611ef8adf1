"""Nested dictionaries of arrays as the flat, plain arrays of a saved model."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import numpy as np


def to_arrays(tree: Mapping[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    """By path. NumPy's files cannot hold a type such as bfloat16, so it is widened."""
    arrays: dict[str, np.ndarray] = {}
    for name, value in tree.items():
        path = prefix + quote(name, safe="")
        if isinstance(value, Mapping):
            arrays |= to_arrays(value, f"{path}/")
        else:
            arrays[path] = np.asarray(value, "f4" if value.dtype.kind == "V" else None)
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, array in arrays.items():
        *parents, name = map(unquote, path.split("/"))
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array
    return tree
