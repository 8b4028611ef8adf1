"""Which published tensor becomes which parameter."""

from collections.abc import Callable, Sequence

import numpy as np
from safetensors import SafetensorError, safe_open

from odr_jax.errors import InputError
from odr_jax.models import dinov2, vgg, wav2vec2
from odr_jax.models.transformer import EXPANSION
from odr_jax.pretrained.files import Source, cure, locate
from odr_jax.pretrained.tensors import MismatchError, Params, Tensors, channels_last


def params(name: str, source: Source = None, depth: int | None = None) -> Params:
    """NumPy parameters for `VGG16` less its output layers, `DINOv2Encoder` or `Wav2Vec2Encoder`.

    `depth` reads only that many of an encoder's blocks. An encoder ignores any deeper ones.
    """
    path = locate(name, source)
    try:
        with safe_open(path, "numpy") as file:
            return _TREES[name](Tensors(file, prefix=f"{name}."), depth)
    except (SafetensorError, MismatchError) as error:
        raise InputError(
            f"{path} is damaged or does not hold the {name} weights: {error}. {cure(name)}"
        ) from error


def encoder(tree: Params, layers: Sequence[int]) -> dinov2.DINOv2Encoder | wav2vec2.Wav2Vec2Encoder:
    """The encoder that an encoder's `params` fit, such as those of a local DINOv2-base."""
    if missing := [layer for layer in layers if f"block{layer}" not in tree]:
        depth = sum(name.startswith("block") for name in tree)
        raise InputError(f"The weights have no layer {missing[0]}. Choose from 1 to {depth}.")
    kind = dinov2.DINOv2Encoder if "patches" in tree else wav2vec2.Wav2Vec2Encoder
    return kind(tuple(layers), width=len(tree["norm"]["scale"]))


def _vgg16(file: Tensors, depth: int | None) -> Params:
    tree, place, channels = {}, 0, 3
    for stage, filters in enumerate(vgg.VGG16.stage_filters):
        for number in range(vgg.CONVOLUTIONS[stage]):
            layer = file.convolution(f"features.{place}", filters, channels, 3, 3)
            tree[f"conv{stage + 1}_{number + 1}"] = layer
            place, channels = place + 2, filters  # activations and pools are numbered too
        place += 1
    width, side = vgg.VGG16.width, vgg.POOLED_SIDE
    return tree | {
        "hidden1": file.dense("pre_logits.fc1", width, channels, side, side),
        "hidden2": file.dense("pre_logits.fc2", width, width, 1, 1),
    }


def _dinov2(file: Tensors, depth: int | None) -> Params:
    if "embeddings.register_tokens" in file:
        raise MismatchError("it is the variant with registers")
    width, side, grid = file.size("layernorm.weight"), dinov2.PATCH, dinov2.GRID
    patches = file.convolution("embeddings.patch_embeddings.projection", width, 3, side, side)
    (positions,) = file.read("embeddings.position_embeddings", 1, 1 + grid**2, width)
    tree = {
        "patches": patches | {"kernel": patches["kernel"].reshape(-1, width)},
        "class_token": file.read("embeddings.cls_token", 1, 1, width).ravel() + positions[0],
        "positions": positions[1:].reshape(grid, grid, width),
        "norm": file.norm("layernorm", width),
    }
    for number in range(depth or file.count("encoder.layer.{}.norm1.weight")):
        at = f"encoder.layer.{number}"
        qkv = [f"{at}.attention.attention.{part}" for part in ("query", "key", "value")]
        tree[f"block{number + 1}"] = {
            "attention_norm": file.norm(f"{at}.norm1", width),
            "attention": _attention(file, qkv, f"{at}.attention.output.dense", width),
            "attention_scale": file.read(f"{at}.layer_scale1.lambda1", width),
            "feed_forward_norm": file.norm(f"{at}.norm2", width),
            "feed_forward": _feed_forward(file, f"{at}.mlp.fc1", f"{at}.mlp.fc2", width),
            "feed_forward_scale": file.read(f"{at}.layer_scale2.lambda1", width),
        }
    return tree


def _wav2vec2(file: Tensors, depth: int | None) -> Params:
    width, channels = wav2vec2.Wav2Vec2Encoder.width, wav2vec2.Wav2Vec2Encoder.channels
    first_norm = file.norm("feature_extractor.conv_layers.0.layer_norm", channels)
    tree = {f"conv1_{name}": values for name, values in first_norm.items()} | {
        "frame_norm": file.norm("feature_projection.layer_norm", channels),
        "projection": file.dense("feature_projection.projection", width, channels),
        **_positions(file, "encoder.pos_conv_embed.conv", width),
        "norm": file.norm("encoder.layer_norm", width),
    }
    for number, (size, _) in enumerate(wav2vec2.CONVOLUTIONS):
        name = f"feature_extractor.conv_layers.{number}.conv.weight"
        weight = file.read(name, channels, channels if number else 1, size)
        tree[f"conv{number + 1}"] = channels_last(weight)
    for number in range(depth or file.count("encoder.layers.{}.layer_norm.weight")):
        at = f"encoder.layers.{number}"
        qkv = [f"{at}.attention.{part}_proj" for part in "qkv"]
        hidden, out = (f"{at}.feed_forward.{part}_dense" for part in ("intermediate", "output"))
        tree[f"block{number + 1}"] = {
            "attention": _attention(file, qkv, f"{at}.attention.out_proj", width),
            "attention_norm": file.norm(f"{at}.layer_norm", width),
            "feed_forward": _feed_forward(file, hidden, out, width),
            "feed_forward_norm": file.norm(f"{at}.final_layer_norm", width),
        }
    return tree


def _attention(file: Tensors, qkv: list[str], out: str, width: int) -> Params:
    parts = [file.dense(name, width, width) for name in qkv]
    joined = {key: np.concatenate([part[key] for part in parts], axis=-1) for key in parts[0]}
    return {"qkv": joined, "out": file.dense(out, width, width)}


def _feed_forward(file: Tensors, hidden: str, out: str, width: int) -> Params:
    wide = EXPANSION * width
    return {"hidden": file.dense(hidden, wide, width), "out": file.dense(out, width, wide)}


def _positions(file: Tensors, name: str, width: int) -> Params:
    """A convolution stored as a length and a direction for each tap, under either of two names."""
    taps, groups = wav2vec2.POSITION_TAPS, wav2vec2.POSITION_GROUPS
    parts = ["weight_g", "weight_v"]
    if f"{name}.weight_g" not in file:
        parts = ["parametrizations.weight.original0", "parametrizations.weight.original1"]
    length = file.read(f"{name}.{parts[0]}", 1, 1, taps)
    direction = file.read(f"{name}.{parts[1]}", width, width // groups, taps)
    norm = np.sqrt(np.square(direction).sum(axis=(0, 1), dtype=float)).astype(np.float32)
    kernel = np.ascontiguousarray((direction * (length / norm)).swapaxes(1, 2))
    return {"positions": kernel, "positions_bias": file.read(f"{name}.bias", width)}


_TREES: dict[str, Callable[[Tensors, int | None], Params]] = {
    "vgg16": _vgg16,
    "dinov2": _dinov2,
    "wav2vec2": _wav2vec2,
}
