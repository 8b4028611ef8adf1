"""A network's variables as the flat, plain arrays of a saved model."""

from urllib.parse import quote, unquote

import jax
import numpy as np
from flax import traverse_util

from odr_jax.errors import InputError
from odr_jax.training.estimator import Variables


def count(variables: Variables) -> int:
    """The number of parameters."""
    return sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))


def to_arrays(variables: Variables) -> dict[str, np.ndarray]:
    """By path. NumPy's files cannot hold a type such as bfloat16, so it is widened."""
    flat = traverse_util.flatten_dict(jax.device_get(variables))
    return {
        "/".join(quote(name, safe="") for name in path): x.astype("f4")
        if x.dtype.kind == "V"
        else x
        for path, x in flat.items()
    }


def from_arrays(arrays: dict[str, np.ndarray], like: Variables | None = None) -> Variables:
    """`like` has the shapes and types that a user's module expects."""
    saved = {tuple(map(unquote, key.split("/"))): array for key, array in arrays.items()}
    if like is not None:
        built = traverse_util.flatten_dict(like)
        for path in sorted(built.keys() | saved.keys()):
            ours, theirs = (getattr(tree.get(path), "shape", None) for tree in (saved, built))
            if ours != theirs:
                raise InputError(
                    "The module and objective given are not those that were trained: "
                    f"{'/'.join(path)} has shape {theirs} in them and {ours} in the run."
                )
            saved[path] = saved[path].astype(built[path].dtype)
    return traverse_util.unflatten_dict(saved)
