"""The product of a dense layer with a tall kernel, which takes as long to read as to use."""

import math
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Num

_BLOCK_ROWS = 256
_TERMS = 8  # rows of the kernel that are added in registers
_MOST_LANES = 128  # rows of running totals: enough for XLA to share them among the cores
_LARGEST_INT8 = 127


type Packed = tuple[Num[Array, "inputs outputs"], Float[Array, "1 #outputs"]]
"""A kernel as values of a narrow type, and the scales that they are multiplied by."""


def is_tall(kernel: Array) -> bool:
    """Whether the products of this file take it."""
    return kernel.ndim == 2 and len(kernel) % _BLOCK_ROWS == 0 and kernel.dtype == jnp.float32


@partial(jax.jit, static_argnames="dtype")
def pack(kernel: Float[Array, "inputs outputs"], dtype: Any) -> Packed:
    """In int8, each output's largest weight takes the whole range."""
    if jnp.dtype(dtype) != jnp.int8:
        return kernel.astype(dtype), jnp.ones((1, 1), kernel.dtype)
    scales = jnp.abs(kernel).max(axis=0, keepdims=True) / _LARGEST_INT8
    return jnp.round(kernel / jnp.where(scales > 0, scales, 1)).astype(dtype), scales


def packed_product(inputs: Float[Array, "n inputs"], kernel: Packed) -> Float[Array, "n outputs"]:
    """`inputs @ kernel`. The inputs stay wide, so that no answer depends on its batch."""
    weights, scales = kernel
    return (_product_by_blocks(inputs.astype(jnp.float32), weights) * scales).astype(inputs.dtype)


def dot_general(inputs: Array, kernel: Array, *args: Any, **kwargs: Any) -> Array:
    """For the `dot_general` field of `nn.Dense`."""
    if inputs.ndim == 2 and is_tall(kernel):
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
    inputs: Float[Array, "n inputs"], kernel: Num[Array, "inputs outputs"]
) -> Float[Array, "n outputs"]:
    """`inputs @ kernel`, which XLA would start by rearranging a copy of the whole kernel."""
    if len(inputs) == 1:
        return _row_product(inputs[0], kernel)[None]
    blocks = kernel.reshape(-1, _BLOCK_ROWS, kernel.shape[1])

    def product(block: Array | int) -> Array:
        columns = lax.dynamic_slice_in_dim(inputs, block * _BLOCK_ROWS, _BLOCK_ROWS, axis=1)
        return columns @ blocks[block].astype(inputs.dtype)

    return lax.fori_loop(1, len(blocks), lambda block, total: total + product(block), product(0))


def _row_product(
    row: Float[Array, " inputs"], kernel: Num[Array, "inputs outputs"]
) -> Float[Array, " outputs"]:
    """Sums that widen each weight as they read it. XLA's products would widen a copy first."""
    lanes = math.gcd(_MOST_LANES, len(kernel) // (2 * _TERMS))
    values = row.reshape(-1, 2, _TERMS, lanes, 1)
    weights = kernel.reshape(*values.shape[:-1], -1)

    def add_block(block: Array, totals: Array) -> Array:
        # XLA does not vectorise a sum in place that it shares among the cores. Reversing the
        # totals sends them to a second buffer and back.
        for half in range(2):
            places = [(block, half, term) for term in range(_TERMS)]
            terms = (values[at] * weights[at].astype(row.dtype) for at in places)
            totals = lax.optimization_barrier(reduce(jnp.add, terms, totals[::-1]))
        return totals

    zeros = jnp.zeros_like(row, shape=weights.shape[-2:])
    return lax.fori_loop(0, len(weights), add_block, zeros).sum(axis=0)
