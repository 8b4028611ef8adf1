"""Forms of the networks' layers that are tuned for CPUs. `fast=True` on a module chooses them.

Each takes the plain layer's parameters and gives its values up to rounding. The convolutions of
images have reverse-mode derivatives only.
"""

from odr_jax.kernels.block import Stages, conv_block, has_tuned_form
from odr_jax.kernels.dense import Packed, dot_general, is_tall, pack, packed_product
from odr_jax.kernels.temporal import grouped_convolution, strided_convolution
from odr_jax.kernels.winograd import convolution

__all__ = [
    "Packed",
    "Stages",
    "conv_block",
    "convolution",
    "dot_general",
    "grouped_convolution",
    "has_tuned_form",
    "is_tall",
    "pack",
    "packed_product",
    "strided_convolution",
]
