"""One convolutional stage in XLA's own operations: the definition, and what accelerators run."""

from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float


def plain_stage(
    maps: Float[Array, "n h w c"],
    kernel: Float[Array, "k k c f"],
    bias: Float[Array, " f"],
    slope: float,
) -> Float[Array, "n (h+1)//2 (w+1)//2 f"]:
    """A `SAME` convolution, a bias, LeakyReLU, and a 2×2 max-pool that rounds odd sizes up."""
    layout = ("NHWC", "HWIO", "NHWC")
    convolved = lax.conv_general_dilated(maps, kernel, (1, 1), "SAME", dimension_numbers=layout)
    # Bias and LeakyReLU keep order, so they can follow the pool, on a quarter of the values.
    pooled = nn.max_pool(convolved, (2, 2), (2, 2), "SAME")
    return nn.leaky_relu(pooled + bias[None, None, None], slope)
