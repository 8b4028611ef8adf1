"""A convolution followed by a 2×2 max-pool: the unit that has a plain and a fast form."""

from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float


def conv_pool(
    maps: Float[Array, "n h w c"], kernel: Float[Array, "k k c f"], *, fast: bool = True
) -> Float[Array, "n half_h half_w f"]:
    """A `SAME` convolution, then a 2×2 max-pool that rounds odd sizes up."""
    convolved = lax.conv_general_dilated(
        maps, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    return nn.max_pool(convolved, (2, 2), (2, 2), "SAME")
