"""Mixed precision: a module's arithmetic in bfloat16, around weights that stay float32."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PyTree

_FIRST_NATIVE_CAPABILITY = 8.0  # NVIDIA's Ampere


def has_native_bfloat16(device: Any) -> bool:
    if device.platform == "gpu" and "cuda" in device.client.platform_version.lower():
        return float(device.compute_capability) >= _FIRST_NATIVE_CAPABILITY
    return device.platform == "tpu"


def resolved(precision: str) -> str:
    """What "auto" means on this machine."""
    if precision != "auto":
        return precision
    return "bfloat16" if has_native_bfloat16(jax.local_devices()[0]) else "float32"


def narrowed(tree: PyTree, precision: str) -> PyTree:
    """The float32 leaves in that precision. Their gradients come back in float32."""
    dtype = jnp.dtype(resolved(precision))
    return jax.tree.map(lambda x: x.astype(dtype) if x.dtype == jnp.float32 else x, tree)
