"""What each precision means on this machine. It needs no Flax, so loading a model can ask."""

from collections.abc import Mapping
from typing import Any

import jax

from odr_jax import kernels
from odr_jax.constants import PRECISIONS
from odr_jax.errors import InputError, require_one_of
from odr_jax.scores import Variables

PACKED = "packed"
"""The collection that holds the narrow forms of the kernels."""

_FEWEST_PACKED = 2**18  # weights: a smaller kernel is read from the cache
_FIRST_NATIVE_CAPABILITY = 8.0  # NVIDIA's Ampere is the first with bfloat16


def resolved(precision: str, packed: bool = False) -> str:
    """What a precision means on this machine, with or without `packed` kernels to predict from."""
    require_one_of("precision", precision, PRECISIONS)
    device = jax.local_devices()[0]
    if packed and device.platform == "cpu" and precision in ("auto", "int8"):
        return "int8"  # the kernels are widened as they are read, so any processor gains
    if precision == "int8":
        raise InputError(
            "int8 is only for a built-in network that is loaded to predict, on a CPU. "
            'Choose "bfloat16" or "auto".'
        )
    if precision == "auto":
        return "bfloat16" if has_native_bfloat16(device) else "float32"
    return precision


def has_native_bfloat16(device: Any) -> bool:
    if device.platform == "gpu" and "cuda" in device.client.platform_version.lower():
        return float(device.compute_capability) >= _FIRST_NATIVE_CAPABILITY
    return device.platform == "tpu"


def packed(variables: Variables, precision: str) -> Variables:
    """On a CPU, with each large dense kernel also in a narrow precision, to predict from.

    Only for the built-in networks: a user's module may change a kernel before it uses it.
    """
    narrow = precision in ("bfloat16", "int8")
    if not narrow or jax.default_backend() != "cpu":
        return variables

    def forms(tree: Mapping[str, Any]) -> dict[str, Any]:
        found = {name: forms(x) for name, x in tree.items() if isinstance(x, Mapping)}
        kernel: Any = tree.get("kernel")
        if getattr(kernel, "size", 0) >= _FEWEST_PACKED and kernels.is_tall(kernel):
            found["kernel"] = kernels.pack(kernel, precision)
        return found

    return {**variables, PACKED: forms(variables["params"])}
