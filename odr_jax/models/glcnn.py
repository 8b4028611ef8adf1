"""GL-CNN and its global branch alone (Zhu et al., Section 3.2)."""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from odr_jax.constants import DROPOUT, FILTERS, HIDDEN, KERNEL_SIZES, LEAKY_SLOPE, SMALLEST_SIDE
from odr_jax.errors import InputError
from odr_jax.models.fast_branch import Branch, Run, fast_branch, stage_name
from odr_jax.models.layers import ConvStage, dense

BAND_ROWS = {"head": 22, "body": 48, "feet": 58}


def split_bands(images: Float[Array, "n h w c"]) -> dict[str, Float[Array, "n _ w c"]]:
    """The head, body and feet, in the proportions that the paper gives for 128 rows."""
    scale = images.shape[1] / sum(BAND_ROWS.values())
    neck = round(scale * BAND_ROWS["head"])
    hips = round(scale * (BAND_ROWS["head"] + BAND_ROWS["body"]))
    return dict(zip(BAND_ROWS, jnp.split(images, [neck, hips], axis=1), strict=True))


class CNN(nn.Module):
    """Convolutional stages on the whole image, then dense layers.

    The last hidden layer is sown as `features` in the `intermediates` collection. Training draws
    from the `dropout` random stream.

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
        fast: Whether a CPU runs the tuned convolutions. The parameters are the same either way.
            Forward-mode differentiation, export and capturing a stage's maps need `False`.
    """

    num_outputs: int
    gender_head: bool = False
    filters: tuple[int, ...] = FILTERS
    kernel_sizes: tuple[int, ...] = KERNEL_SIZES
    hidden: tuple[int, ...] = HIDDEN
    dropout: float = DROPOUT
    slope: float = LEAKY_SLOPE
    activate_outputs: bool = False
    fast: bool = True

    @nn.compact
    def __call__(
        self, images: Float[ArrayLike, "..."], train: bool = False
    ) -> Float[Array, "n outputs"]:
        """The logits for images of shape [n, height, width, channels]."""
        images = jnp.asarray(images)
        self._check(images.shape)

        def activate(units: Float[Array, "n units"]) -> Float[Array, "n units"]:
            dropout = nn.Dropout(self.dropout, deterministic=not train)
            return dropout(nn.leaky_relu(units, self.slope))

        features = lax.collapse(self._feature_maps(images, train), 1)
        for number, width in enumerate(self.hidden, start=1):
            features = activate(dense(width, f"hidden{number}", self.fast)(features))
        self.sow("intermediates", "features", features)

        logits = dense(self.num_outputs, "age", self.fast)(features)
        if self.activate_outputs:
            logits = activate(logits)
        if self.gender_head:
            gender = dense(1, "gender", self.fast)(features)
            logits = jnp.concatenate([logits, gender], axis=-1)
        return logits

    @nn.nowrap
    def _branches(self) -> dict[Branch, tuple[str, ...]]:
        """Each branch, and the parts that it wires."""
        return {_global_branch: ("global",)}

    @nn.nowrap
    def _feature_maps(
        self, images: Float[Array, "n h w c"], train: bool
    ) -> Float[Array, "n rows columns f"]:
        stages, slope = range(len(self.filters)), float(self.slope)
        if self.fast and not self.is_mutable_collection("params"):
            maps = [
                fast_branch(branch, self._params_of(parts), images, stages, slope, train)
                for branch, parts in self._branches().items()
            ]
        else:
            maps = [branch(self._stages, images, stages) for branch in self._branches()]
        # Each band's pools round up, so the local maps can be taller than the global ones.
        return jnp.concatenate([one[:, : maps[0].shape[1]] for one in maps], axis=-1)

    @nn.nowrap
    def _stages(
        self, part: str, maps: Float[Array, "n h w c"], stages: range
    ) -> Float[Array, "n rows columns f"]:
        for stage in stages:
            filters, size = self.filters[stage], self.kernel_sizes[stage]
            maps = ConvStage(filters, size, self.slope, name=stage_name(part, stage))(maps)
        return maps

    @nn.nowrap
    def _params_of(self, parts: tuple[str, ...]) -> dict[str, Any]:
        names = {stage_name(part, stage) for part in parts for stage in range(len(self.filters))}
        return {name: layer for name, layer in self.variables["params"].items() if name in names}

    @nn.nowrap
    def _check(self, shape: tuple[int, ...]) -> None:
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
        first: Any = self.get_variable("params", stage_name("global", 0))
        if first is not None and first["kernel"].shape[2] != shape[3]:
            raise InputError(
                f"The images have {shape[3]} channels, and the weights were made for "
                f"{first['kernel'].shape[2]}. Convert the images."
            )
        if self.slope < 0:
            raise InputError(f"slope={self.slope} is negative. Use 0 for a ReLU, or more.")


class GLCNN(CNN):
    """The CNN with a local branch, which sees the head, the body and the feet apart.

    Each band has its own stages up to the last, which runs on the bands joined again. The local
    maps are then stacked with the global ones along the channels. The fields are those of `CNN`.
    """

    @nn.nowrap
    def _branches(self) -> dict[Branch, tuple[str, ...]]:
        return super()._branches() | {_local_branch: (*BAND_ROWS, "local")}


def _global_branch(run: Run, images: Float[Array, "n h w c"], stages: range) -> Array:
    return run("global", images, stages)


def _local_branch(run: Run, images: Float[Array, "n h w c"], stages: range) -> Array:
    bands = [run(name, band, stages[:-1]) for name, band in split_bands(images).items()]
    return run("local", jnp.concatenate(bands, axis=1), stages[-1:])
