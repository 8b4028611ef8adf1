"""The pretrained networks in PyTorch, on the same files of weights: references and peers."""

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from torch.nn import functional

from odr_jax.pretrained import locate


def dinov2() -> torch.nn.Module:
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    return _load(transformers.Dinov2Model, "dinov2", config)


def wav2vec2(depth: int) -> torch.nn.Module:
    config = transformers.Wav2Vec2Config(num_hidden_layers=depth)
    return _load(transformers.Wav2Vec2Model, "wav2vec2", config)


def siglip() -> torch.nn.Module:
    return _load(transformers.SiglipVisionModel, "siglip", transformers.SiglipVisionConfig())


def whisper(depth: int) -> torch.nn.Module:
    sizes = {"d_model": 768, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
    config = transformers.WhisperConfig(encoder_layers=depth, decoder_layers=0, **sizes)
    return _load(transformers.WhisperModel, "whisper", config).encoder


@torch.inference_mode()
def siglip_states(model: torch.nn.Module, images: np.ndarray, layers: tuple) -> tuple:
    """And the pooled output."""
    pixels = torch.from_numpy(images).permute(0, 3, 1, 2)
    found = model(pixels, output_hidden_states=True, interpolate_pos_encoding=True)
    return np.stack([found.hidden_states[layer] for layer in layers]), found.pooler_output.numpy()


@torch.inference_mode()
def whisper_states(model: torch.nn.Module, samples: np.ndarray, layers: tuple) -> np.ndarray:
    """Of 30 s. The model's last layer would come normalised, so it must have a deeper one."""
    spectra = transformers.WhisperFeatureExtractor()(samples, sampling_rate=16_000).input_features
    states = model(torch.tensor(np.array(spectra)), output_hidden_states=True).hidden_states
    return np.stack([states[layer] for layer in layers])


@torch.inference_mode()
def dinov2_states(model: torch.nn.Module, images: np.ndarray, layers: tuple) -> np.ndarray:
    pixels = torch.from_numpy(images).permute(0, 3, 1, 2)
    states = model(pixels, output_hidden_states=True).hidden_states
    return np.stack([model.layernorm(states[layer]) for layer in layers])


@torch.inference_mode()
def wav2vec2_states(model: torch.nn.Module, samples: np.ndarray, layers: tuple) -> np.ndarray:
    extractor = transformers.Wav2Vec2FeatureExtractor()
    values = extractor(list(samples), sampling_rate=16_000, return_tensors="pt").input_values
    states = model(values, output_hidden_states=True).hidden_states
    return np.stack([states[layer] for layer in layers])


def vgg16_weights() -> dict[str, torch.Tensor]:
    return load_file(locate("vgg16"))


def vgg16_features(weights: dict[str, torch.Tensor], images: np.ndarray) -> torch.Tensor:
    def layer(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    maps = torch.from_numpy(images).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)
    for stage in [(0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)]:
        for place in stage:
            maps = functional.conv2d(maps, *layer(f"features.{place}"), padding=1).relu_()
        maps = functional.max_pool2d(maps, 2)
    features = functional.adaptive_avg_pool2d(maps, 7).flatten(1)
    for weight, bias in map(layer, ["pre_logits.fc1", "pre_logits.fc2"]):
        features = functional.linear(features, weight.flatten(1), bias).relu_()
    return features


def _load(kind: type, name: str, config: transformers.PretrainedConfig) -> torch.nn.Module:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(locate(name).parent, config=config).eval()
