"""The layers that the image encoders and the speech encoders share."""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Bool, Float

from odr_jax.errors import InputError
from odr_jax.pretrained import Params, Tensors

Tokens = Float[Array, "n t width"]

_EXPANSION = 4  # how much wider than the tokens the hidden layer of `FeedForward` is
_HEAD_WIDTH = 64  # in the published sizes that are read here


def gelu(units: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU. JAX's own goes through `erfc`, which costs a CPU several times more."""
    return 0.5 * units * (1 + lax.erf(units * 0.5**0.5))


class SelfAttention(nn.Module):
    """Multi-head attention of every token to the tokens that `mask` marks."""

    @nn.compact
    def __call__(self, tokens: Tokens, mask: Bool[Array, "n t"] | None = None) -> Tokens:
        n, count, width = tokens.shape
        packed = nn.Dense(3 * width, name="qkv")(tokens)
        packed = packed.reshape(n, count, 3, -1, head_width(width))
        queries, keys, values = jnp.einsum("ntphd->pnhtd", packed)
        scores = (queries * head_width(width) ** -0.5) @ keys.mT
        if mask is not None:
            scores = jnp.where(mask[:, None, None], scores, jnp.finfo(scores.dtype).min)
        mixed = nn.softmax(scores) @ values
        return nn.Dense(width, name="out")(mixed.swapaxes(1, 2).reshape(tokens.shape))


class FeedForward(nn.Module):
    """Two dense layers on each token."""

    activation: Callable[[Array], Array] = gelu

    @nn.compact
    def __call__(self, tokens: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        width = tokens.shape[-1]
        hidden = self.activation(nn.Dense(_EXPANSION * width, name="hidden")(tokens))
        return nn.Dense(width, name="out")(hidden)


class Block(nn.Module):
    """Attention and then a feed-forward layer, each of which adds to tokens that it normalises.

    Attributes:
        scaled: Whether each channel of what they add has a learnt factor.
    """

    epsilon: float
    activation: Callable[[Array], Array] = gelu
    scaled: bool = False

    @nn.compact
    def __call__(self, tokens: Tokens, mask: Bool[Array, "n t"] | None = None) -> Tokens:
        attention = SelfAttention(name="attention")
        tokens = self._add("attention", lambda normal: attention(normal, mask), tokens)
        return self._add("feed_forward", FeedForward(self.activation, name="feed_forward"), tokens)

    @nn.nowrap
    def _add(self, name: str, layer: Callable[[Tokens], Tokens], tokens: Tokens) -> Tokens:
        change = layer(nn.LayerNorm(self.epsilon, name=f"{name}_norm")(tokens))
        if self.scaled:
            scale = self.param(f"{name}_scale", nn.initializers.ones, tokens.shape[-1:])
            change = scale[None, None] * change
        return tokens + change


def hidden_states(
    block: Callable[..., nn.Module], layers: tuple[int, ...], tokens: Tokens, *mask: Array
) -> Float[Array, "layers n t width"]:
    """The outputs of those blocks, counted from 1, as layers of the calling module."""
    if not layers or min(layers) < 1:
        raise InputError(f"layers={layers} must name at least one layer, counting from 1.")
    states = [tokens]
    for number in range(1, max(layers) + 1):
        states.append(block(name=f"block{number}")(states[-1], *mask))
    return jnp.stack([states[layer] for layer in layers])


def head_width(width: int) -> int:
    return math.gcd(width, _HEAD_WIDTH)


def published_attention(tensors: Tensors, qkv: list[str], out: str, width: int) -> Params:
    """Keys may lack a bias, which the softmax would cancel."""
    kernels = [tensors.read(f"{name}.weight", width, width).T for name in qkv]
    biases = [
        np.zeros(width, np.float32)
        if name == qkv[1] and f"{name}.bias" not in tensors
        else tensors.read(f"{name}.bias", width)
        for name in qkv
    ]
    joined = {"kernel": np.ascontiguousarray(np.hstack(kernels)), "bias": np.hstack(biases)}
    return {"qkv": joined, "out": tensors.dense(out, width, width)}


def published_feed_forward(tensors: Tensors, hidden: str, out: str, width: int) -> Params:
    wide = _EXPANSION * width
    return {"hidden": tensors.dense(hidden, wide, width), "out": tensors.dense(out, width, wide)}
