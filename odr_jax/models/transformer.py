"""The layers that the image encoder and the speech encoder share."""

import math

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Bool, Float

from odr_jax.errors import InputError
from odr_jax.pretrained import Params, Tensors

_EXPANSION = 4  # how much wider than the tokens the hidden layer of `FeedForward` is
_HEAD_WIDTH = 64  # in every published size of both encoders


class SelfAttention(nn.Module):
    """Multi-head attention of every token to the tokens that `mask` marks."""

    @nn.compact
    def __call__(
        self, tokens: Float[Array, "n t width"], mask: Bool[Array, "n t"] | None = None
    ) -> Float[Array, "n t width"]:
        n, count, width = tokens.shape
        head_width = math.gcd(width, _HEAD_WIDTH)
        packed = nn.Dense(3 * width, name="qkv")(tokens)
        packed = packed.reshape(n, count, 3, width // head_width, head_width)
        queries, keys, values = jnp.einsum("ntphd->pnhtd", packed)
        scores = (queries * head_width**-0.5) @ keys.mT
        if mask is not None:
            scores = jnp.where(mask[:, None, None], scores, jnp.finfo(scores.dtype).min)
        mixed = nn.softmax(scores) @ values
        return nn.Dense(width, name="out")(mixed.swapaxes(1, 2).reshape(tokens.shape))


class FeedForward(nn.Module):
    """Two dense layers on each token."""

    @nn.compact
    def __call__(self, tokens: Float[Array, "n t width"]) -> Float[Array, "n t width"]:
        width = tokens.shape[-1]
        hidden = gelu(nn.Dense(_EXPANSION * width, name="hidden")(tokens))
        return nn.Dense(width, name="out")(hidden)


def gelu(units: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU. JAX's own goes through `erfc`, which costs a CPU several times more."""
    return 0.5 * units * (1 + lax.erf(units * 0.5**0.5))


def check_layers(layers: tuple[int, ...]) -> None:
    if not layers or min(layers) < 1:
        raise InputError(f"layers={layers} must name at least one layer, counting from 1.")


def published_attention(tensors: Tensors, qkv: list[str], out: str, width: int) -> Params:
    parts = [tensors.dense(name, width, width) for name in qkv]
    joined = {key: np.concatenate([part[key] for part in parts], axis=-1) for key in parts[0]}
    return {"qkv": joined, "out": tensors.dense(out, width, width)}


def published_feed_forward(tensors: Tensors, hidden: str, out: str, width: int) -> Params:
    wide = _EXPANSION * width
    return {"hidden": tensors.dense(hidden, wide, width), "out": tensors.dense(out, width, wide)}
