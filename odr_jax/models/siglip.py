"""The image tower of SigLIP (Zhai et al., 2023): a vision transformer taught by captions."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Float

from odr_jax.constants import DROPOUT
from odr_jax.models.transformer import (
    Block,
    FeedForward,
    Tokens,
    head_width,
    hidden_states,
    published_attention,
    published_feed_forward,
)
from odr_jax.models.vision import EMBEDDING_INIT, patch_tokens, published_patches, tuned_outputs
from odr_jax.pretrained import Params, Tensors

PATCH = 16
GRID = 14
"""Patches along each side of the images that the position embeddings were learnt on."""
WIDTH, DEPTH = 768, 12
_EPSILON = 1e-6
_ACTIVATION = partial(nn.gelu, approximate=True)


class SigLIPEncoder(nn.Module):
    """Hidden states of images with values in -1..1, patch by patch and row by row.

    Attributes:
        layers: The blocks, counted from 1, whose outputs are returned. No deeper block is run.
        width: The size of a token.
    """

    layers: tuple[int, ...] = (DEPTH,)
    width: int = WIDTH

    @nn.compact
    def __call__(
        self, images: Float[ArrayLike, "..."]
    ) -> tuple[Float[Array, "layers n patches width"], Float[Array, "n width"]]:
        """The states, and the deepest pooled. The last block's can be compared with text."""
        tokens = patch_tokens(self, images, PATCH, GRID, self.width)
        states = hidden_states(partial(Block, _EPSILON, _ACTIVATION), self.layers, tokens)
        deepest = states[self.layers.index(max(self.layers))]
        return states, _Pool(name="pool")(nn.LayerNorm(_EPSILON, name="norm")(deepest))


class SigLIP(nn.Module):
    """The encoder with output layers on its pooled state.

    That is sown as `features` in the `intermediates` collection. Training draws from the `dropout`
    random stream.

    Attributes:
        num_outputs: The number of age logits.
        gender_head: Whether to append a gender logit as the last column.
        dropout: The share of the features dropped in training.
        depth: The number of transformer blocks.
        width: The size of a token.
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
        _, pooled = SigLIPEncoder((self.depth,), self.width, name="encoder")(images)
        return tuned_outputs(self, pooled, train)


class _Pool(nn.Module):
    """Attention of one learnt query to the patches.

    The query is taken back through the keys' kernel, and the patches are mixed before the values'
    kernel, so neither kernel meets every patch.
    """

    @nn.compact
    def __call__(self, tokens: Tokens) -> Float[Array, "n width"]:
        width = tokens.shape[-1]
        heads = (width // head_width(width), head_width(width))
        query = self.param("query", EMBEDDING_INIT, heads)
        keys, values = (self.param(x, EMBEDDING_INIT, (*heads, width)) for x in ("keys", "values"))
        bias = self.param("values_bias", nn.initializers.zeros, (width,))
        sought = jnp.einsum("hd,hdc->hc", query * heads[1] ** -0.5, keys)
        mixed = nn.softmax(jnp.einsum("hc,ntc->nht", sought, tokens)) @ tokens
        attended = jnp.einsum("nhc,hdc->nhd", mixed, values).reshape(len(tokens), width)
        pooled = nn.Dense(width, name="out")(attended + bias[None])
        normal = nn.LayerNorm(_EPSILON, name="norm")(pooled)
        return pooled + FeedForward(_ACTIVATION, name="feed_forward")(normal)


def from_published(tensors: Tensors, depth: int | None) -> Params:
    """The parameters of `SigLIPEncoder` to that depth, from the tensors of transformers."""
    tensors = tensors.within("vision_model.")
    width = tensors.size("post_layernorm.weight")
    positions = tensors.read("embeddings.position_embedding.weight", GRID**2, width)
    tree = {
        "patches": published_patches(tensors, "embeddings.patch_embedding", PATCH, width),
        "positions": positions.reshape(GRID, GRID, width),
        "norm": tensors.norm("post_layernorm", width),
        "pool": _published_pool(tensors, width),
    }
    for number in range(depth or tensors.count("encoder.layers.{}.layer_norm1.weight")):
        at = f"encoder.layers.{number}"
        qkv = [f"{at}.self_attn.{part}_proj" for part in "qkv"]
        hidden, out = f"{at}.mlp.fc1", f"{at}.mlp.fc2"
        tree[f"block{number + 1}"] = {
            "attention_norm": tensors.norm(f"{at}.layer_norm1", width),
            "attention": published_attention(tensors, qkv, f"{at}.self_attn.out_proj", width),
            "feed_forward_norm": tensors.norm(f"{at}.layer_norm2", width),
            "feed_forward": published_feed_forward(tensors, hidden, out, width),
        }
    return tree


def _published_pool(tensors: Tensors, width: int) -> Params:
    kernels = tensors.read("head.attention.in_proj_weight", 3 * width, width)
    queries, keys, values = kernels.reshape(3, -1, head_width(width), width)
    query_bias, _, values_bias = np.split(tensors.read("head.attention.in_proj_bias", 3 * width), 3)
    probe = tensors.read("head.probe", 1, 1, width).ravel()
    return {
        "query": queries @ probe + query_bias.reshape(len(queries), -1),
        "keys": keys,
        "values": values,
        "values_bias": values_bias,
        "out": tensors.dense("head.attention.out_proj", width, width),
        "norm": tensors.norm("head.layernorm", width),
        "feed_forward": published_feed_forward(tensors, "head.mlp.fc1", "head.mlp.fc2", width),
    }


def encoder_for(params: Params, layers: tuple[int, ...]) -> SigLIPEncoder | None:
    return SigLIPEncoder(layers, len(params["norm"]["scale"])) if "pool" in params else None
