"""Checks on a network's variables."""

import jax
from flax import traverse_util

from odr_jax.errors import InputError
from odr_jax.training.estimator import Variables


def count(variables: Variables) -> int:
    """The number of parameters."""
    return sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))


def conformed(variables: Variables, like: Variables) -> Variables:
    """Saved variables with the types that a user's module expects, if it has their shapes."""
    saved, built = map(traverse_util.flatten_dict, (variables, like))
    for path in sorted(built.keys() | saved.keys()):
        ours, theirs = (getattr(tree.get(path), "shape", None) for tree in (saved, built))
        if ours != theirs:
            raise InputError(
                "The module and objective given are not those that were trained: "
                f"{'/'.join(path)} has shape {theirs} in them and {ours} in the run."
            )
        saved[path] = saved[path].astype(built[path].dtype)
    return traverse_util.unflatten_dict(saved)
