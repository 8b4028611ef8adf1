"""GL-CNN and its global branch alone (Zhu et al., Section 3.2)."""

from typing import Any, ClassVar

import jax.numpy as jnp
from flax import linen as nn
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from odr_jax.constants import DROPOUT, FILTERS, HIDDEN, KERNEL_SIZES, LEAKY_SLOPE, SMALLEST_SIDE
from odr_jax.errors import InputError
from odr_jax.models.layers import ConvStage, conv_block, dense, dropout

HEAD_ROWS, BODY_ROWS, FEET_ROWS = 22, 48, 58


class GLCNN(nn.Module):
    """A global branch on the whole image and a local one on its head, body and feet.

    A stage is a convolution, LeakyReLU and a 2×2 max-pool; `capture_intermediates` shows its maps
    under a name such as `head_conv2`. The last hidden layer is sown as `features` in the
    `intermediates` collection. Training draws from the `dropout` random stream.

    Attributes:
        num_outputs: The number of age logits: K − 1 for K ranks.
        gender_head: Whether to append a gender logit as the last column.
        filters: The number of filters in each stage.
        kernel_sizes: The side of the square kernel in each stage.
        hidden: The width of each hidden dense layer.
        dropout: The share of hidden units dropped in training.
        slope: The slope of LeakyReLU below zero.
        activate_outputs: Whether LeakyReLU and dropout also follow the age logits, as the paper's
            text has it.
        fast: Whether a CPU runs the tuned kernels. The parameters are the same either way.
            Forward-mode differentiation, explicit sharding and capturing maps need `False`.
    """

    num_outputs: int
    gender_head: bool = False
    filters: tuple[int, ...] = FILTERS
    kernel_sizes: tuple[int, ...] = KERNEL_SIZES
    hidden: tuple[int, ...] = HIDDEN
    dropout: float = DROPOUT
    slope: float = LEAKY_SLOPE
    activate_outputs: bool = False
    fast: bool = False
    local_branch: ClassVar[bool] = True

    @nn.compact
    def __call__(
        self, images: Float[ArrayLike, "..."], train: bool = False
    ) -> Float[Array, "n outputs"]:
        """The logits for images of shape [n, height, width, channels]."""
        images = self._checked(images)
        stages = range(len(self.filters))

        maps = self._convolve("global", images, stages, train)
        if self.local_branch:
            head, body, feet = split_bands(images)
            head = self._convolve("head", head, stages[:-1], train)
            body = self._convolve("body", body, stages[:-1], train)
            feet = self._convolve("feet", feet, stages[:-1], train)
            local = jnp.concatenate([head, body, feet], axis=1)  # along the height
            local = self._convolve("local", local, stages[-1:], train)
            # Each band's pools round up, so the local maps can be taller than the global ones.
            maps = jnp.concatenate([maps, local[:, : maps.shape[1]]], axis=3)  # along the channels

        features = lax.collapse(maps, 1)
        for number, width in enumerate(self.hidden, start=1):
            features = dense(width, f"hidden{number}", self.fast)(features)
            features = nn.leaky_relu(features, self.slope)
            features = dropout(features, self.dropout, train)
        self.sow("intermediates", "features", features)

        logits = dense(self.num_outputs, "age", self.fast)(features)
        if self.activate_outputs:
            logits = nn.leaky_relu(logits, self.slope)
            logits = dropout(logits, self.dropout, train)
        if self.gender_head:
            logits = jnp.concatenate([logits, dense(1, "gender", self.fast)(features)], axis=1)
        return logits

    @nn.nowrap
    def _convolve(
        self, part: str, maps: Float[Array, "n h w c"], stages: range, train: bool
    ) -> Float[Array, "n rows columns f"]:
        """The maps after the given stages, with weights that belong to this part alone."""
        layers, channels = [], maps.shape[3]
        for stage in stages:
            size, filters = self.kernel_sizes[stage], self.filters[stage]
            name = f"{part}_conv{stage + 1}"
            layers.append(ConvStage(size, channels, filters, float(self.slope), name=name))
            channels = filters
        return conv_block(layers, maps, self.fast, train)

    @nn.nowrap
    def _checked(self, images: Float[ArrayLike, "..."]) -> Float[Array, "n h w c"]:
        images = jnp.asarray(images)
        shape = images.shape
        if len(shape) != 4:
            raise InputError(
                f"Images must have the shape [n, height, width, channels], not {list(shape)}. "
                "Add an axis of length 1 for a single image or a single channel."
            )
        if min(shape[1:3]) < SMALLEST_SIDE:
            raise InputError(
                f"Images of {shape[1]}×{shape[2]} are too small. Resize them to at least "
                f"{SMALLEST_SIDE}×{SMALLEST_SIDE}, and put the channels last."
            )
        if not self.filters or len(self.filters) != len(self.kernel_sizes):
            raise InputError(
                f"filters={self.filters} and kernel_sizes={self.kernel_sizes} need one entry "
                "each for every stage, and at least one stage."
            )
        first: Any = self.get_variable("params", "global_conv1")
        if first is not None and first["kernel"].shape[2] != shape[3]:
            raise InputError(
                f"The images have {shape[3]} channels, and the weights were made for "
                f"{first['kernel'].shape[2]}. Convert the images."
            )
        if self.slope < 0:
            raise InputError(f"slope={self.slope} is negative. Use 0 for a ReLU, or more.")
        return images


class CNN(GLCNN):
    """GL-CNN's global branch alone, with the same fields."""

    local_branch: ClassVar[bool] = False


def split_bands(images: Float[Array, "n h w c"]) -> list[Array]:
    """The head, body and feet, in the proportions that the paper gives for 128 rows."""
    scale = images.shape[1] / (HEAD_ROWS + BODY_ROWS + FEET_ROWS)
    neck, hips = round(scale * HEAD_ROWS), round(scale * (HEAD_ROWS + BODY_ROWS))
    return jnp.split(images, [neck, hips], axis=1)
