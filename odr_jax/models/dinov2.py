"""DINOv2 (Oquab et al., 2023): a vision transformer on patches of 14×14 pixels."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from odr_jax.constants import DROPOUT
from odr_jax.errors import InputError
from odr_jax.models.layers import as_colour, dropout, output_layers
from odr_jax.models.transformer import (
    FeedForward,
    SelfAttention,
    check_layers,
    published_attention,
    published_feed_forward,
)
from odr_jax.pretrained import MismatchError, Params, Tensors

PATCH = 14
GRID = 37
"""Patches along each side of the images that the position embeddings were learnt on."""
_OUTPUT_GAIN = 30
"""Under Adam, the new output layers learn this much faster than the pretrained ones."""
_WIDTH, _DEPTH = 384, 12
_EPSILON = 1e-6
_CUBIC = -0.75  # PyTorch's coefficient; `jax.image.resize` has -0.5
_EMBEDDING_INIT = nn.initializers.normal(0.02)


class DINOv2Encoder(nn.Module):
    """Hidden states of images normalised as for ImageNet, each through the final LayerNorm.

    The class token comes first, then the patches row by row.

    Attributes:
        layers: The blocks, counted from 1, whose outputs are returned. No deeper block is run.
        width: The size of a token: 384 in DINOv2-small, 768 in base and 1024 in large.
    """

    layers: tuple[int, ...] = (_DEPTH,)
    width: int = _WIDTH

    @nn.compact
    def __call__(self, images: Float[ArrayLike, "..."]) -> Float[Array, "layers n tokens width"]:
        check_layers(self.layers)
        states = [self._embed(as_colour(images))]
        for number in range(1, max(self.layers) + 1):
            states.append(_Block(name=f"block{number}")(states[-1]))
        return nn.LayerNorm(_EPSILON, name="norm")(
            jnp.stack([states[layer] for layer in self.layers])
        )

    @nn.nowrap
    def _embed(self, images: Float[Array, "n h w 3"]) -> Float[Array, "n tokens width"]:
        n, height, width, _ = images.shape
        if height % PATCH or width % PATCH or not height * width:
            nearest = [max(1, round(side / PATCH)) * PATCH for side in (height, width)]
            raise InputError(
                f"DINOv2 takes images whose sides are multiples of {PATCH}, not {height}×{width}. "
                f"Resize them, as with --config.data.image_size={nearest[0]},{nearest[1]}."
            )
        rows, columns = height // PATCH, width // PATCH
        # Explicit sharding follows a reshape only if it splits or merges in one place.
        bands = images.reshape(n, rows, PATCH, width, 3)
        patches = bands.reshape(n, rows, PATCH, columns, PATCH, 3).swapaxes(2, 3)
        patches = lax.collapse(lax.collapse(patches, 3), 1, 3)
        tokens = nn.Dense(self.width, name="patches")(patches)

        grid = self.param("positions", _EMBEDDING_INIT, (GRID, GRID, self.width))
        down, across = (_bicubic(GRID, side).astype(grid.dtype) for side in (rows, columns))
        positions = jnp.einsum("yi,xj,ijc->yxc", down, across, grid, precision="highest")
        first = self.param("class_token", _EMBEDDING_INIT, (self.width,))
        first = first[None, None] + jnp.zeros_like(tokens[:, :1])  # sharded like the batch
        return jnp.concatenate([first, tokens + positions.reshape(1, -1, self.width)], axis=1)


class DINOv2(nn.Module):
    """The encoder with output layers on its class token and the mean of its patches.

    Those two, joined, are sown as `features` in the `intermediates` collection. Training draws
    from the `dropout` random stream.

    Attributes:
        num_outputs: The number of age logits.
        gender_head: Whether to append a gender logit as the last column.
        dropout: The share of the features dropped in training.
        depth: The number of transformer blocks.
        width: As in `DINOv2Encoder`.
    """

    num_outputs: int
    gender_head: bool = False
    dropout: float = DROPOUT
    depth: int = _DEPTH
    width: int = _WIDTH

    @nn.compact
    def __call__(
        self, images: Float[ArrayLike, "..."], train: bool = False
    ) -> Float[Array, "n outputs"]:
        """The logits for images of shape [n, height, width, 1 or 3]."""
        (tokens,) = DINOv2Encoder((self.depth,), self.width, name="encoder")(images)
        features = jnp.concatenate([tokens[:, 0], tokens[:, 1:].mean(axis=1)], axis=-1)
        self.sow("intermediates", "features", features)
        features = dropout(features, self.dropout, train)
        return output_layers(
            _OUTPUT_GAIN * features, self.num_outputs, self.gender_head, nn.initializers.zeros
        )


class _Block(nn.Module):
    @nn.compact
    def __call__(self, tokens: Float[Array, "n t width"]) -> Float[Array, "n t width"]:
        for name, layer in {"attention": SelfAttention, "feed_forward": FeedForward}.items():
            change = layer(name=name)(nn.LayerNorm(_EPSILON, name=f"{name}_norm")(tokens))
            scale = self.param(f"{name}_scale", nn.initializers.ones, tokens.shape[-1:])
            tokens += scale[None, None] * change
        return tokens


def _bicubic(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """The matrix of cubic interpolation between cell centres, with the edge cells repeated."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    cells = np.floor(places).astype(int) + np.arange(-1, 3)
    distance = abs(places - cells)
    near = ((_CUBIC + 2) * distance - _CUBIC - 3) * distance**2 + 1
    far = _CUBIC * (distance - 1) * (distance - 2) ** 2
    weights = np.where(distance <= 1, near, far)
    return np.einsum("nk,nko->no", weights, np.eye(old)[cells.clip(0, old - 1)])


def from_published(tensors: Tensors, depth: int | None) -> Params:
    """The parameters of `DINOv2Encoder` to that depth, from the tensors of transformers."""
    if "embeddings.register_tokens" in tensors:
        raise MismatchError("it is the variant with registers")
    width, side, grid = tensors.size("layernorm.weight"), PATCH, GRID
    patches = tensors.convolution("embeddings.patch_embeddings.projection", width, 3, side, side)
    (positions,) = tensors.read("embeddings.position_embeddings", 1, 1 + grid**2, width)
    tree = {
        "patches": patches | {"kernel": patches["kernel"].reshape(-1, width)},
        "class_token": tensors.read("embeddings.cls_token", 1, 1, width).ravel() + positions[0],
        "positions": positions[1:].reshape(grid, grid, width),
        "norm": tensors.norm("layernorm", width),
    }
    for number in range(depth or tensors.count("encoder.layer.{}.norm1.weight")):
        at = f"encoder.layer.{number}"
        qkv = [f"{at}.attention.attention.{part}" for part in ("query", "key", "value")]
        tree[f"block{number + 1}"] = {
            "attention_norm": tensors.norm(f"{at}.norm1", width),
            "attention": published_attention(tensors, qkv, f"{at}.attention.output.dense", width),
            "attention_scale": tensors.read(f"{at}.layer_scale1.lambda1", width),
            "feed_forward_norm": tensors.norm(f"{at}.norm2", width),
            "feed_forward": published_feed_forward(
                tensors, f"{at}.mlp.fc1", f"{at}.mlp.fc2", width
            ),
            "feed_forward_scale": tensors.read(f"{at}.layer_scale2.lambda1", width),
        }
    return tree


def encoder_for(params: Params, layers: tuple[int, ...]) -> DINOv2Encoder | None:
    return DINOv2Encoder(layers, len(params["norm"]["scale"])) if "patches" in params else None
