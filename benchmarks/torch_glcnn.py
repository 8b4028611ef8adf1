"""GL-CNN and the ordinal distribution loss in PyTorch: the peer, with the Flax weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn
from torch.nn import functional

from odr_jax.constants import DROPOUT, EMD_WEIGHT, LEAKY_SLOPE

_BAND_ROWS = {"head": 22, "body": 48, "feet": 58}


class TorchGLCNN(nn.Module):
    """The default `GLCNN` for images of 128 rows, channels-last, built from its `params`."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({name: _layer(**layer) for name, layer in params.items()})
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: UInt8[Tensor, "n h w c"]) -> Float[Tensor, "n outputs"]:
        images = pixels.permute(0, 3, 1, 2) / 255
        whole = self._stages("global", images, 1, 2, 3)
        bands = zip(_BAND_ROWS, images.split(list(_BAND_ROWS.values()), dim=2), strict=True)
        joined = torch.cat([self._stages(name, band, 1, 2) for name, band in bands], dim=2)
        local = self._stages("local", joined, 3)[:, :, : whole.shape[2]]
        features = torch.cat([whole, local], dim=1).permute(0, 2, 3, 1).flatten(1)
        for name in ("hidden1", "hidden2"):
            features = functional.leaky_relu(self.layers[name](features), LEAKY_SLOPE)
            features = functional.dropout(features, DROPOUT, self.training)
        return self.layers["age"](features)

    def _stages(self, branch: str, maps: Tensor, *numbers: int) -> Tensor:
        for number in numbers:
            maps = self.layers[f"{branch}_conv{number}"](maps)
            # The peer also pools first, which leaves a quarter of the values to activate.
            maps = functional.max_pool2d(maps, 2, ceil_mode=True)
            maps = functional.leaky_relu(maps, LEAKY_SLOPE)
        return maps


def odl(
    logits: Float[Tensor, "n thresholds"], targets: Float[Tensor, "n thresholds"]
) -> Float[Tensor, " n"]:
    """Cross-entropy plus λ times EMD², one value a sample."""
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    gap = logits.sigmoid().softmax(-1) - targets.softmax(-1)
    return cross_entropy.sum(-1) + EMD_WEIGHT * gap.cumsum(-1).square().sum(-1)


def _layer(kernel: np.ndarray, bias: np.ndarray) -> nn.Module:
    layer: nn.Module
    if kernel.ndim == 4:
        size, _, channels, filters = kernel.shape
        layer = nn.Conv2d(channels, filters, size, padding=size // 2)
        weight = kernel.transpose(3, 2, 0, 1)
    else:
        layer, weight = nn.Linear(*kernel.shape), kernel.T
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return layer
