"""What the vision transformers share: a picture as tokens, and output layers to fine-tune under."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from odr_jax.errors import InputError
from odr_jax.models.layers import as_colour, dropout, output_layers
from odr_jax.pretrained import Params, Tensors

EMBEDDING_INIT = nn.initializers.normal(0.02)

_OUTPUT_GAIN = 30
"""Under Adam, the new output layers learn this much faster than the pretrained ones."""
_CUBIC = -0.75  # PyTorch's coefficient; `jax.image.resize` has -0.5


def patch_tokens(
    module: nn.Module, images: Float[ArrayLike, "..."], patch: int, grid: int, width: int
) -> Float[Array, "n patches width"]:
    """Row by row, with positions that were learnt on a `grid` and are stretched to the picture."""
    images = as_colour(images)
    n, height, breadth, _ = images.shape
    if height % patch or breadth % patch or not height * breadth:
        nearest = [max(1, round(side / patch)) * patch for side in (height, breadth)]
        raise InputError(
            f"{type(module).__name__} takes images whose sides are multiples of {patch}, not "
            f"{height}×{breadth}. Resize them, as with "
            f"--config.data.image_size={nearest[0]},{nearest[1]}."
        )
    rows, columns = height // patch, breadth // patch
    # Explicit sharding follows a reshape only if it splits or merges in one place.
    bands = images.reshape(n, rows, patch, breadth, 3)
    patches = bands.reshape(n, rows, patch, columns, patch, 3).swapaxes(2, 3)
    tokens = nn.Dense(width, name="patches")(lax.collapse(lax.collapse(patches, 3), 1, 3))

    learnt = module.param("positions", EMBEDDING_INIT, (grid, grid, width))
    down, across = (_bicubic(grid, side).astype(learnt.dtype) for side in (rows, columns))
    positions = jnp.einsum("yi,xj,ijc->yxc", down, across, learnt, precision="highest")
    return tokens + positions.reshape(1, -1, width)


def tuned_outputs(
    module: nn.Module, features: Float[Array, "n features"], train: bool
) -> Float[Array, "n outputs"]:
    """For a module that has `num_outputs`, `gender_head` and `dropout`. It sows the features."""
    module.sow("intermediates", "features", features)
    features = _OUTPUT_GAIN * dropout(features, module.dropout, train)
    return output_layers(features, module.num_outputs, module.gender_head, nn.initializers.zeros)


def published_patches(tensors: Tensors, name: str, patch: int, width: int) -> Params:
    layer = tensors.convolution(name, width, 3, patch, patch)
    return layer | {"kernel": layer["kernel"].reshape(-1, width)}


def _bicubic(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """The matrix of cubic interpolation between cell centres, with the edge cells repeated."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    cells = np.floor(places).astype(int) + np.arange(-1, 3)
    distance = abs(places - cells)
    near = ((_CUBIC + 2) * distance - _CUBIC - 3) * distance**2 + 1
    far = _CUBIC * (distance - 1) * (distance - 2) ** 2
    weights = np.where(distance <= 1, near, far)
    return np.einsum("nk,nko->no", weights, np.eye(old)[cells.clip(0, old - 1)])
