"""The layers that the networks share."""

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from odr_jax.models.conv_pool import conv_pool

# Uniform, because drawing 46 M truncated normals takes seconds.
kernel_init = nn.initializers.lecun_uniform()

# With a bias of zero, a GEI's whole background would start on the kink of the LeakyReLU, where
# rounding decides the gradient.
_bias_init = nn.initializers.constant(0.01)


class ConvStage(nn.Module):
    """Convolution, LeakyReLU and 2×2 max-pool: halves the height and the width, rounding up."""

    filters: int
    kernel_size: int
    slope: float
    fast: bool

    @nn.compact
    def __call__(self, maps: Float[Array, "n h w c"]) -> Float[Array, "n half_h half_w filters"]:
        shape = (self.kernel_size, self.kernel_size, maps.shape[-1], self.filters)
        kernel = self.param("kernel", kernel_init, shape, jnp.float32)
        bias = self.param("bias", _bias_init, (self.filters,), jnp.float32)
        dtype = jnp.result_type(maps, kernel)
        pooled = conv_pool(maps.astype(dtype), kernel.astype(dtype), fast=self.fast)
        # Bias and LeakyReLU keep order, so they can follow the pool, on a quarter of the values.
        return nn.leaky_relu(pooled + bias[None, None, None], self.slope)
