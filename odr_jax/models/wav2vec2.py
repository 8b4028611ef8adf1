"""The first layers of wav2vec 2.0 base (Baevski et al., 2020), on padded recordings."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Bool, Float, Integer

from odr_jax.errors import InputError
from odr_jax.kernels import grouped_convolution, strided_convolution
from odr_jax.models.transformer import (
    FeedForward,
    SelfAttention,
    gelu,
    hidden_states,
    published_attention,
    published_feed_forward,
)
from odr_jax.pretrained import Params, Tensors, channels_last

SAMPLE_RATE = 16_000
SHORTEST, HOP = 400, 320
"""The samples that one frame sees, and those from its start to the next frame's."""
CONVOLUTIONS = ((10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2))
"""The size and the stride of each."""
POSITION_TAPS, POSITION_GROUPS = 128, 16
_EPSILON, _SAMPLE_EPSILON = 1e-5, 1e-7


class Wav2Vec2Encoder(nn.Module):
    """Hidden states of 16 kHz recordings, 50 frames a second.

    Each recording is first brought to zero mean and unit variance, as in pretraining. Padding has
    no effect on the result, so recordings of many lengths can share one compiled shape. Attention
    takes memory as the square of that length: cut long recordings into pieces.

    Attributes:
        layers: The blocks, counted from 1, whose outputs are returned. No deeper block is run.
        width: The size of a hidden state.
        channels: The number of filters in each convolution of the waveform.
    """

    layers: tuple[int, ...] = (1, 3)
    width: int = 768
    channels: int = 512

    @nn.compact
    def __call__(
        self, samples: Float[ArrayLike, "..."], lengths: Integer[ArrayLike, "..."] | None = None
    ) -> tuple[Float[Array, "layers n frames width"], Bool[Array, "n frames"]]:
        """The states, zero in the padding, and which frames are real.

        `samples` has the shape [n, time], and `lengths` counts the real samples of each row.
        """
        samples = jnp.asarray(samples)
        if samples.ndim != 2 or samples.shape[1] < SHORTEST:
            raise InputError(
                f"Recordings must have the shape [n, at least {SHORTEST} samples], not "
                f"{list(samples.shape)}. Pad them, and add an axis of length 1 for a single one."
            )
        if lengths is None:
            lengths = jnp.full(len(samples), samples.shape[1])
        frames, mask = self._frames(samples[..., None], jnp.asarray(lengths))
        states = hidden_states(_Block, self.layers, self._embed(frames, mask), mask)
        return jnp.where(mask[None, ..., None], states, 0), mask

    @nn.nowrap
    def _frames(
        self, signal: Float[Array, "n time 1"], lengths: Integer[Array, " n"]
    ) -> tuple[Float[Array, "n frames channels"], Bool[Array, "n frames"]]:
        signal = _standardise(signal, _real(signal, lengths, 1, 1), _SAMPLE_EPSILON)
        for number, (size, stride) in enumerate(CONVOLUTIONS, start=1):
            shape = (size, signal.shape[2], self.channels)
            kernel = self.param(f"conv{number}", nn.initializers.he_uniform(), shape)
            signal = strided_convolution(signal, kernel, stride)
            if number == 1:
                scale = self.param("conv1_scale", nn.initializers.ones, (self.channels,))
                bias = self.param("conv1_bias", nn.initializers.zeros, (self.channels,))
                signal = _standardise(signal, _real(signal, lengths, size, stride), _EPSILON)
                signal = signal * scale[None, None] + bias[None, None]
            signal = gelu(signal)
        return signal, _real(signal, lengths, SHORTEST, HOP)

    @nn.nowrap
    def _embed(
        self, frames: Float[Array, "n frames channels"], mask: Bool[Array, "n frames"]
    ) -> Float[Array, "n frames width"]:
        frames = nn.LayerNorm(_EPSILON, name="frame_norm")(frames)
        tokens = jnp.where(mask[..., None], nn.Dense(self.width, name="projection")(frames), 0)
        shape = (self.width, POSITION_TAPS, self.width // POSITION_GROUPS)
        kernel = self.param("positions", nn.initializers.lecun_uniform((1, 2), 0), shape)
        bias = self.param("positions_bias", nn.initializers.zeros, (self.width,))
        positions = gelu(grouped_convolution(tokens, kernel) + bias[None, None])
        return nn.LayerNorm(_EPSILON, name="norm")(tokens + positions)


class _Block(nn.Module):
    @nn.compact
    def __call__(
        self, tokens: Float[Array, "n t width"], mask: Bool[Array, "n t"]
    ) -> Float[Array, "n t width"]:
        tokens += SelfAttention(name="attention")(tokens, mask)
        tokens = nn.LayerNorm(_EPSILON, name="attention_norm")(tokens)
        tokens += FeedForward(name="feed_forward")(tokens)
        return nn.LayerNorm(_EPSILON, name="feed_forward_norm")(tokens)


def _real(
    signal: Float[Array, "n t c"], lengths: Integer[Array, " n"], size: int, stride: int
) -> Bool[Array, "n t"]:
    """Whether each step's window of samples ends within the recording."""
    return jnp.arange(signal.shape[1])[None] * stride + size <= lengths[:, None]


def _standardise(
    signal: Float[Array, "n t c"], real: Bool[Array, "n t"], epsilon: float
) -> Float[Array, "n t c"]:
    """Each channel with zero mean and unit variance over its real steps, and zero elsewhere."""
    real = real[..., None]
    count = jnp.maximum(real.sum(axis=1, keepdims=True), 1)
    signal = jnp.where(real, signal, 0)
    centred = jnp.where(real, signal - signal.sum(axis=1, keepdims=True) / count, 0)
    return centred / jnp.sqrt((centred**2).sum(axis=1, keepdims=True) / count + epsilon)


def from_published(tensors: Tensors, depth: int | None) -> Params:
    """The parameters of `Wav2Vec2Encoder` to that depth, from the tensors of transformers."""
    width, channels = Wav2Vec2Encoder.width, Wav2Vec2Encoder.channels
    first_norm = tensors.norm("feature_extractor.conv_layers.0.layer_norm", channels)
    tree = {f"conv1_{name}": values for name, values in first_norm.items()} | {
        "frame_norm": tensors.norm("feature_projection.layer_norm", channels),
        "projection": tensors.dense("feature_projection.projection", width, channels),
        **_published_positions(tensors, "encoder.pos_conv_embed.conv", width),
        "norm": tensors.norm("encoder.layer_norm", width),
    }
    for number, (size, _) in enumerate(CONVOLUTIONS):
        name = f"feature_extractor.conv_layers.{number}.conv.weight"
        weight = tensors.read(name, channels, channels if number else 1, size)
        tree[f"conv{number + 1}"] = channels_last(weight)
    for number in range(depth or tensors.count("encoder.layers.{}.layer_norm.weight")):
        at = f"encoder.layers.{number}"
        qkv = [f"{at}.attention.{part}_proj" for part in "qkv"]
        hidden, out = (f"{at}.feed_forward.{part}_dense" for part in ("intermediate", "output"))
        tree[f"block{number + 1}"] = {
            "attention": published_attention(tensors, qkv, f"{at}.attention.out_proj", width),
            "attention_norm": tensors.norm(f"{at}.layer_norm", width),
            "feed_forward": published_feed_forward(tensors, hidden, out, width),
            "feed_forward_norm": tensors.norm(f"{at}.final_layer_norm", width),
        }
    return tree


def _published_positions(tensors: Tensors, name: str, width: int) -> Params:
    """A convolution stored as a length and a direction for each tap, under either of two names."""
    taps, groups = POSITION_TAPS, POSITION_GROUPS
    parts = ["weight_g", "weight_v"]
    if f"{name}.weight_g" not in tensors:
        parts = ["parametrizations.weight.original0", "parametrizations.weight.original1"]
    length = tensors.read(f"{name}.{parts[0]}", 1, 1, taps)
    direction = tensors.read(f"{name}.{parts[1]}", width, width // groups, taps)
    norm = np.sqrt(np.square(direction).sum(axis=(0, 1), dtype=float)).astype(np.float32)
    kernel = np.ascontiguousarray((direction * (length / norm)).swapaxes(1, 2))
    return {"positions": kernel, "positions_bias": tensors.read(f"{name}.bias", width)}


def encoder_for(params: Params, layers: tuple[int, ...]) -> Wav2Vec2Encoder | None:
    return Wav2Vec2Encoder(layers, len(params["norm"]["scale"])) if "projection" in params else None
