"""The layers that the networks share."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax.linen.dtypes import promote_dtype
from jax import lax
from jaxtyping import Array, Float

from odr_jax.models.fast_stage import fast_stage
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
    fast: bool

    @nn.compact
    def __call__(self, maps: Float[Array, "n h w c"]) -> Float[Array, "n (h+1)//2 (w+1)//2 f"]:
        shape = (self.kernel_size, self.kernel_size, maps.shape[-1], self.filters)
        kernel = self.param("kernel", _KERNEL_INIT, shape, jnp.float32)
        bias = self.param("bias", _CONV_BIAS_INIT, (self.filters,), jnp.float32)
        maps, kernel, bias = promote_dtype(maps, kernel, bias)
        stage = _best_stage if self.fast else plain_stage
        return stage(maps, kernel, bias, float(self.slope))


def dense(width: int, name: str, fast: bool) -> nn.Dense:
    """A dense layer; a `fast` one answers a single sample sooner on a CPU."""
    product = _best_product if fast else lax.dot_general
    return nn.Dense(width, kernel_init=_KERNEL_INIT, dot_general=product, name=name)


@partial(jax.jit, static_argnames="slope")
def _best_stage(maps: Array, kernel: Array, bias: Array, slope: float) -> Array:
    fast, plain = partial(fast_stage, slope=slope), partial(plain_stage, slope=slope)
    return lax.platform_dependent(maps, kernel, bias, cpu=fast, default=plain)


def _best_product(inputs: Array, kernel: Array, *args: Any, **kwargs: Any) -> Array:
    if len(inputs) == 1 and len(kernel) % _BLOCK_ROWS == 0:
        return lax.platform_dependent(inputs, kernel, cpu=_product_by_blocks, default=jnp.matmul)
    return lax.dot_general(inputs, kernel, *args, **kwargs)


def _product_by_blocks(
    row: Float[Array, "1 inputs"], kernel: Float[Array, "inputs outputs"]
) -> Float[Array, "1 outputs"]:
    """`row @ kernel`. XLA reads a tall kernel twice as fast when it comes in blocks of rows."""
    blocks = kernel.reshape(-1, _BLOCK_ROWS, kernel.shape[1])
    return (row.reshape(-1, 1, _BLOCK_ROWS) @ blocks).sum(axis=0)
