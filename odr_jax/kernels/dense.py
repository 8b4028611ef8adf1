"""The product of a dense layer, reading a tall kernel in blocks of rows."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

_BLOCK_ROWS = 256


def dot_general(inputs: Array, kernel: Array, *args: Any, **kwargs: Any) -> Array:
    """For the `dot_general` field of `nn.Dense`."""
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
