"""The encoder of Whisper (Radford et al., 2023), on spectrograms of any length up to 30 s."""

from functools import partial

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Bool, Float, Integer

from odr_jax.errors import InputError
from odr_jax.kernels import strided_convolution
from odr_jax.models.transformer import (
    Block,
    gelu,
    hidden_states,
    published_attention,
    published_feed_forward,
)
from odr_jax.pretrained import Params, Tensors

BANDS = 80
POSITIONS = 1500
"""The most states, each of which stands for two frames of the spectrogram."""
WIDTH = 768
_TAPS = 3
_EPSILON = 1e-5


class WhisperEncoder(nn.Module):
    """Hidden states of `features.log_mel` spectrograms, 50 a second, without the final LayerNorm.

    Whisper was trained on sound that was padded to 30 s. Here padding has no effect on the result,
    so a short recording costs little, and those of many lengths can share one compiled shape.

    Attributes:
        layers: The blocks, counted from 1, whose outputs are returned. No deeper block is run.
        width: The size of a hidden state: 384 in Whisper-tiny, 512 in base and 768 in small.
    """

    layers: tuple[int, ...] = (12,)
    width: int = WIDTH

    @nn.compact
    def __call__(
        self, spectra: Float[ArrayLike, "..."], lengths: Integer[ArrayLike, "..."] | None = None
    ) -> tuple[Float[Array, "layers n states width"], Bool[Array, "n states"]]:
        """The states, zero in the padding, and which of them are real.

        `spectra` has the shape [n, frames, 80], and `lengths` counts the real frames of each row.
        """
        signal = jnp.asarray(spectra)
        if signal.ndim != 3 or signal.shape[2] != BANDS or not 0 < signal.shape[1] <= 2 * POSITIONS:
            raise InputError(
                f"Spectrograms must have the shape [n, 1 to {2 * POSITIONS} frames, {BANDS}], not "
                f"{list(signal.shape)}. Make them with features.log_mel, from at most 30 s each."
            )
        ends = jnp.full(len(signal), signal.shape[1]) if lengths is None else jnp.asarray(lengths)
        real = jnp.arange(signal.shape[1])[None] < ends[:, None]
        for stride in 1, 2:
            shape = (_TAPS, signal.shape[2], self.width)
            kernel = self.param(f"conv{stride}", nn.initializers.he_uniform(), shape)
            bias = self.param(f"conv{stride}_bias", nn.initializers.zeros, (self.width,))
            padded = jnp.pad(jnp.where(real[..., None], signal, 0), [(0, 0), (1, 1), (0, 0)])
            signal = gelu(strided_convolution(padded, kernel, stride) + bias[None, None])
        positions = self.param("positions", nn.initializers.normal(), (POSITIONS, self.width))
        tokens, mask = signal + positions[None, : signal.shape[1]], real[:, ::2]
        states = hidden_states(partial(Block, _EPSILON), self.layers, tokens, mask)
        return jnp.where(mask[None, ..., None], states, 0), mask


def from_published(tensors: Tensors, depth: int | None) -> Params:
    """The parameters of `WhisperEncoder` to that depth, from the tensors of transformers."""
    tensors = tensors.within("model.").within("encoder.")
    width = tensors.size("conv1.bias")
    tree: Params = {"positions": tensors.read("embed_positions.weight", POSITIONS, width)}
    for name, channels in {"conv1": BANDS, "conv2": width}.items():
        layer = tensors.convolution(name, width, channels, _TAPS)
        tree |= {name: layer["kernel"], f"{name}_bias": layer["bias"]}
    for number in range(depth or tensors.count("layers.{}.fc1.weight")):
        at = f"layers.{number}"
        qkv = [f"{at}.self_attn.{part}_proj" for part in "qkv"]
        tree[f"block{number + 1}"] = {
            "attention_norm": tensors.norm(f"{at}.self_attn_layer_norm", width),
            "attention": published_attention(tensors, qkv, f"{at}.self_attn.out_proj", width),
            "feed_forward_norm": tensors.norm(f"{at}.final_layer_norm", width),
            "feed_forward": published_feed_forward(tensors, f"{at}.fc1", f"{at}.fc2", width),
        }
    return tree


def encoder_for(params: Params, layers: tuple[int, ...]) -> WhisperEncoder | None:
    return WhisperEncoder(layers, len(params["conv2_bias"])) if "conv2_bias" in params else None
