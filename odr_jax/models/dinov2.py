"""DINOv2 (Oquab et al., 2023): a vision transformer on patches of 14×14 pixels."""

from functools import partial

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Float

from odr_jax.constants import DROPOUT
from odr_jax.models.transformer import (
    Block,
    hidden_states,
    published_attention,
    published_feed_forward,
)
from odr_jax.models.vision import EMBEDDING_INIT, patch_tokens, published_patches, tuned_outputs
from odr_jax.pretrained import MismatchError, Params, Tensors

PATCH = 14
GRID = 37
"""Patches along each side of the images that the position embeddings were learnt on."""
WIDTH, DEPTH = 384, 12
_EPSILON = 1e-6


class DINOv2Encoder(nn.Module):
    """Hidden states of images normalised as for ImageNet, each through the final LayerNorm.

    The class token comes first, then the patches row by row.

    Attributes:
        layers: The blocks, counted from 1, whose outputs are returned. No deeper block is run.
        width: The size of a token: 384 in DINOv2-small, 768 in base and 1024 in large.
    """

    layers: tuple[int, ...] = (DEPTH,)
    width: int = WIDTH

    @nn.compact
    def __call__(self, images: Float[ArrayLike, "..."]) -> Float[Array, "layers n tokens width"]:
        patches = patch_tokens(self, images, PATCH, GRID, self.width)
        first = self.param("class_token", EMBEDDING_INIT, (self.width,))
        first = first[None, None] + jnp.zeros_like(patches[:, :1])  # sharded like the batch
        tokens = jnp.concatenate([first, patches], axis=1)
        states = hidden_states(partial(Block, _EPSILON, scaled=True), self.layers, tokens)
        return nn.LayerNorm(_EPSILON, name="norm")(states)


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
    depth: int = DEPTH
    width: int = WIDTH

    @nn.compact
    def __call__(
        self, images: Float[ArrayLike, "..."], train: bool = False
    ) -> Float[Array, "n outputs"]:
        """The logits for images of shape [n, height, width, 1 or 3]."""
        (tokens,) = DINOv2Encoder((self.depth,), self.width, name="encoder")(images)
        features = jnp.concatenate([tokens[:, 0], tokens[:, 1:].mean(axis=1)], axis=-1)
        return tuned_outputs(self, features, train)


def from_published(tensors: Tensors, depth: int | None) -> Params:
    """The parameters of `DINOv2Encoder` to that depth, from the tensors of transformers."""
    if "embeddings.register_tokens" in tensors:
        raise MismatchError("it is the variant with registers")
    width, grid = tensors.size("layernorm.weight"), GRID
    (positions,) = tensors.read("embeddings.position_embeddings", 1, 1 + grid**2, width)
    tree = {
        "patches": published_patches(
            tensors, "embeddings.patch_embeddings.projection", PATCH, width
        ),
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
    return DINOv2Encoder(layers, len(params["norm"]["scale"])) if "class_token" in params else None
