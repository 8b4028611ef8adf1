"""VGG16 (Simonyan and Zisserman, 2015), the backbone of Zhu et al. on faces."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.linen.dtypes import promote_dtype
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from odr_jax.errors import InputError
from odr_jax.models.backbones import as_colour, output_layers
from odr_jax.models.vgg_convolution import best_convolution, convolution

CONVOLUTIONS = (2, 2, 3, 3, 3)
"""In each stage. A 2×2 max-pool, which rounds odd sizes down, ends the stage."""
POOLED_SIDE = 7
_SMALLEST_SIDE = 2 ** len(CONVOLUTIONS)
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
            Forward-mode differentiation and export need `False`.
        stage_filters: The number of filters in each of the five stages.
        width: The size of the two hidden layers.
    """

    num_outputs: int
    gender_head: bool = False
    dropout: float = 0.5
    fast: bool = True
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
            features = nn.Dropout(self.dropout, deterministic=not train)(features)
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
        return (best_convolution if self.fast else convolution)(maps, kernel) + bias[
            None, None, None
        ]


def _pool(maps: Float[Array, "n h w c"]) -> Float[Array, "n h//2 w//2 c"]:
    """As a reshape, since the gradient of `nn.max_pool` takes a CPU five times as long."""
    n, height, width, channels = maps.shape
    rows, columns = height // 2, width // 2
    windows = maps[:, : 2 * rows, : 2 * columns].reshape(n, rows, 2, columns, 2, channels)
    return windows.max(axis=(2, 4))


def _averaging(side: int) -> Float[np.ndarray, "pooled side"]:
    """Adaptive pooling as a matrix: each output is the mean of the cells that its span touches."""
    span, cell = np.ix_(range(POOLED_SIDE), range(side))
    touches = (cell * POOLED_SIDE < (span + 1) * side) & ((cell + 1) * POOLED_SIDE > span * side)
    return touches / touches.sum(axis=1, keepdims=True)
