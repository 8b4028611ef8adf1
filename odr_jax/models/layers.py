"""The layers that the networks share."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax.linen.dtypes import promote_dtype
from jax import lax
from jaxtyping import Array, Float

from odr_jax.models.plain_stage import plain_stage

# Uniform, because drawing 46 M truncated normals is slow.
_KERNEL_INIT = nn.initializers.lecun_uniform()
# With a bias of zero, a GEI's whole background would start on the kink of the LeakyReLU, where
# rounding decides the gradient.
_CONV_BIAS_INIT = nn.initializers.constant(0.01)
_BLOCK_ROWS = 256


class ConvStage(nn.Module):
    """Convolution, LeakyReLU and 2×2 max-pool: halves the height and the width, rounding up."""

    filters: int
    kernel_size: int
    slope: float

    @nn.compact
    def __call__(self, maps: Float[Array, "n h w c"]) -> Float[Array, "n (h+1)//2 (w+1)//2 f"]:
        shape = (self.kernel_size, self.kernel_size, maps.shape[-1], self.filters)
        kernel = self.param("kernel", _KERNEL_INIT, shape, jnp.float32)
        bias = self.param("bias", _CONV_BIAS_INIT, (self.filters,), jnp.float32)
        maps, kernel, bias = promote_dtype(maps, kernel, bias)
        return plain_stage(maps, kernel, bias, self.slope)


def dense(width: int, name: str, fast: bool) -> nn.Dense:
    """A dense layer; on a CPU, a `fast` one reads a tall kernel in blocks of rows."""
    product = _best_product if fast else lax.dot_general
    return nn.Dense(width, kernel_init=_KERNEL_INIT, dot_general=product, name=name)


def _best_product(inputs: Array, kernel: Array, *args: Any, **kwargs: Any) -> Array:
    if inputs.ndim == 2 and len(kernel) % _BLOCK_ROWS == 0 and kernel.dtype == jnp.float32:
        return _tall_product(inputs, kernel)
    return lax.dot_general(inputs, kernel, *args, **kwargs)


@jax.custom_jvp
@jax.jit
def _tall_product(inputs: Array, kernel: Array) -> Array:
    return lax.platform_dependent(inputs, kernel, cpu=_product_by_blocks, default=jnp.matmul)


_tall_product.defjvps(
    lambda change, _, inputs, kernel: change @ kernel,
    lambda change, _, inputs, kernel: inputs @ change,
)


def _product_by_blocks(
    inputs: Float[Array, "n inputs"], kernel: Float[Array, "inputs outputs"]
) -> Float[Array, "n outputs"]:
    """`inputs @ kernel`, which XLA would start by rearranging a copy of the whole kernel."""
    blocks = kernel.reshape(-1, _BLOCK_ROWS, kernel.shape[1])
    if len(inputs) == 1:  # no copy is made for one row, but blocks are read twice as fast
        return (inputs.reshape(-1, 1, _BLOCK_ROWS) @ blocks).sum(axis=0)

    def add_block(block: Array, total: Array) -> Array:
        columns = lax.dynamic_slice_in_dim(inputs, block * _BLOCK_ROWS, _BLOCK_ROWS, axis=1)
        return total + columns @ blocks[block]

    return lax.fori_loop(1, len(blocks), add_block, inputs[:, :_BLOCK_ROWS] @ blocks[0])
