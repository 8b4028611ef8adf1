"""VGG16 (Simonyan and Zisserman, 2015), the backbone of Zhu et al. on faces."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.linen.dtypes import promote_dtype
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from odr_jax import kernels
from odr_jax.errors import InputError
from odr_jax.models.layers import as_colour, convolution, dropout, output_layers
from odr_jax.pretrained import Params, Tensors

CONVOLUTIONS = (2, 2, 3, 3, 3)
"""In each stage. A 2×2 max-pool, which rounds odd sizes down, ends the stage."""
POOLED_SIDE = 7
_SMALLEST_SIDE = 2 ** len(CONVOLUTIONS)
_FEWEST_TUNED_CHANNELS = 16  # with fewer, Winograd's transforms cost more than they save
# Uniform, because drawing 134 M truncated normals is slow.
_KERNEL_INIT = nn.initializers.he_uniform()


class VGG16(nn.Module):
    """Thirteen convolutions and two dense layers, on images normalised as for ImageNet.

    The last maps are averaged or repeated to 7×7, as in torchvision, so any size from 32×32 works.
    The last hidden layer is sown as `features` in the `intermediates` collection. Training draws
    from the `dropout` random stream.

    Attributes:
        num_outputs: The number of age logits.
        gender_head: Whether to append a gender logit as the last column.
        dropout: The share of hidden units dropped in training.
        fast: Whether a CPU runs the tuned convolutions. The parameters are the same either way.
            Forward-mode differentiation and explicit sharding need `False`.
        stage_filters: The number of filters in each of the five stages.
        width: The size of the two hidden layers.
    """

    num_outputs: int
    gender_head: bool = False
    dropout: float = 0.5
    fast: bool = False
    stage_filters: tuple[int, ...] = (64, 128, 256, 512, 512)
    width: int = 4096

    @nn.compact
    def __call__(
        self, images: Float[ArrayLike, "..."], train: bool = False
    ) -> Float[Array, "n outputs"]:
        """The logits for images of shape [n, height, width, 1 or 3]."""
        maps = as_colour(images)
        if min(maps.shape[1:3]) < _SMALLEST_SIDE:
            raise InputError(
                f"Images of {maps.shape[1]}×{maps.shape[2]} are too small for VGG16. Resize them "
                f"to at least {_SMALLEST_SIDE}×{_SMALLEST_SIDE}, as with --config.data.image_size."
            )
        stages = zip(self.stage_filters, CONVOLUTIONS, strict=True)
        for stage, (filters, count) in enumerate(stages, start=1):
            for number in range(1, count + 1):
                maps = nn.relu(_Conv(filters, self.fast, name=f"conv{stage}_{number}")(maps))
            maps = _pool(maps)

        down, across = (_averaging(side).astype(maps.dtype) for side in maps.shape[1:3])
        features = lax.collapse(jnp.einsum("yi,xj,nijc->ncyx", down, across, maps), 1)
        for name in ("hidden1", "hidden2"):
            features = nn.relu(nn.Dense(self.width, kernel_init=_KERNEL_INIT, name=name)(features))
            features = dropout(features, self.dropout, train)
        self.sow("intermediates", "features", features)
        return output_layers(features, self.num_outputs, self.gender_head)


class _Conv(nn.Module):
    filters: int
    fast: bool

    @nn.compact
    def __call__(self, maps: Float[Array, "n h w c"]) -> Float[Array, "n h w f"]:
        kernel = self.param("kernel", _KERNEL_INIT, (3, 3, maps.shape[-1], self.filters))
        bias = self.param("bias", nn.initializers.zeros, (self.filters,))
        maps, kernel, bias = promote_dtype(maps, kernel, bias)
        convolve = _tuned_on_a_cpu if self.fast else convolution
        return convolve(maps, kernel) + bias[None, None, None]


@jax.jit
def _tuned_on_a_cpu(
    maps: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c f"]
) -> Float[Array, "n h w f"]:
    # In half precision, Winograd's rounding error would swamp the result.
    if maps.shape[-1] < _FEWEST_TUNED_CHANNELS or jnp.finfo(maps.dtype).bits < 32:
        return convolution(maps, kernel)
    return lax.platform_dependent(maps, kernel, cpu=kernels.convolution, default=convolution)


def _pool(maps: Float[Array, "n h w c"]) -> Float[Array, "n h//2 w//2 c"]:
    """As a reshape, since the gradient of `nn.max_pool` takes a CPU five times as long."""
    n, height, width, channels = maps.shape
    rows, columns = height // 2, width // 2
    # Explicit sharding follows a reshape only if it splits one axis.
    pairs = maps[:, : 2 * rows, : 2 * columns].reshape(n, rows, 2, 2 * columns, channels)
    return pairs.reshape(n, rows, 2, columns, 2, channels).max(axis=(2, 4))


def _averaging(side: int) -> Float[np.ndarray, "pooled side"]:
    """Adaptive pooling as a matrix: each output is the mean of the cells that its span touches."""
    span, cell = np.ix_(range(POOLED_SIDE), range(side))
    touches = (cell * POOLED_SIDE < (span + 1) * side) & ((cell + 1) * POOLED_SIDE > span * side)
    return touches / touches.sum(axis=1, keepdims=True)


def from_published(tensors: Tensors, depth: int | None) -> Params:
    """The parameters of `VGG16`, less its output layers, from timm's tensors."""
    tree, place, channels = {}, 0, 3
    for stage, filters in enumerate(VGG16.stage_filters):
        for number in range(CONVOLUTIONS[stage]):
            layer = tensors.convolution(f"features.{place}", filters, channels, 3, 3)
            tree[f"conv{stage + 1}_{number + 1}"] = layer
            place, channels = place + 2, filters  # activations and pools are numbered too
        place += 1
    width, side = VGG16.width, POOLED_SIDE
    return tree | {
        "hidden1": tensors.dense("pre_logits.fc1", width, channels, side, side),
        "hidden2": tensors.dense("pre_logits.fc2", width, width, 1, 1),
    }
