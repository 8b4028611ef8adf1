"""Mixed precision: products take a narrow type. Sums, norms, softmax and weights stay float32."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import flax.linen as nn
import jax
from jax import lax
from jaxtyping import Array

from odr_jax import kernels
from odr_jax.constants import NARROW_PRODUCTS
from odr_jax.models.layers import mixed_convolution
from odr_jax.training.precision import PACKED, resolved


@contextlib.contextmanager
def autocast(precision: str, packed: bool) -> Iterator[None]:
    """For modules that are traced in this block. A product that names its precision keeps it."""
    precision = resolved(precision, packed)
    with contextlib.ExitStack() as stack:
        if precision == "bfloat16":
            stack.enter_context(jax.default_matmul_precision(NARROW_PRODUCTS))
        if precision != "float32":
            stack.enter_context(nn.intercept_methods(partial(_narrow_layers, precision)))
        yield


def _narrow_layers(precision: str, call: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
    """JAX's setting reaches neither convolutions nor packed kernels."""
    layer, changes = context.module, {}
    if context.method_name != "__call__":
        return call(*args, **kwargs)
    if type(layer) is nn.Conv and precision == "bfloat16" and not layer.conv_general_dilated:
        changes = {"conv_general_dilated": mixed_convolution}
    elif type(layer) is nn.Dense and _awaits_packed(layer):
        changes = {"dot_general": partial(_packed_product, layer.get_variable(PACKED, "kernel"))}
    if not changes:
        return call(*args, **kwargs)
    return layer.clone(**changes, parent=None).apply(layer.variables, *args, **kwargs)


def _awaits_packed(layer: nn.Dense) -> bool:
    """Not so the copy that has been given its packed kernel."""
    return layer.has_variable(PACKED, "kernel") and layer.dot_general in (None, kernels.dot_general)


def _packed_product(form: kernels.Packed, inputs: Array, *args: Any, **kwargs: Any) -> Array:
    if inputs.ndim != 2:  # many tokens share each reading of the kernel
        return lax.dot_general(inputs, *args, **kwargs)
    return kernels.packed_product(inputs, form)
