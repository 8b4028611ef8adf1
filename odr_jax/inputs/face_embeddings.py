"""Faces as the hidden states of DINOv2 or SigLIP."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree, UInt8

from odr_jax.constants import IMAGENET_PIXELS, SIGLIP_PIXELS
from odr_jax.inputs.embeddings import Embedding, joined
from odr_jax.models import dinov2, siglip
from odr_jax.parallel import chunks, pad

_FACES_A_CALL = {"cpu": 4}


class FaceEmbedding(Embedding):
    side: int
    """In pixels."""
    framing: tuple[float, float]
    """The eyes' distance and height."""
    pixels: tuple[Any, Any]
    """The mean and the deviation that the network's pictures were scaled by."""

    def settings(self, alignment: str) -> dict[str, Any]:
        framing = None if alignment == "none" else self.framing
        return {"height": self.side, "width": self.side, "framing": framing}

    def __call__(self, faces: Sequence[UInt8[np.ndarray, "h w 3"]]) -> np.ndarray:
        size = 1 if len(faces) == 1 else _FACES_A_CALL.get(jax.default_backend(), 32)
        parts = [self.run(pad(part, size)) for part in chunks(np.array(faces), size)]
        return np.concatenate(parts)[: len(faces)]

    def states(self, params: PyTree, *inputs: UInt8[Array, "n h w 3"]) -> Any:
        mean, std = (np.array(x, np.float32, ndmin=4) for x in self.pixels)
        return super().states(params, (inputs[0] - mean) / std)


class DINOv2Embedding(FaceEmbedding):
    """The class token and the patches averaged over a grid, from two layers."""

    name, layers, width = "dinov2", (8, 12), dinov2.WIDTH
    side, framing, pixels = 11 * dinov2.PATCH, (0.38, 0.13), IMAGENET_PIXELS
    _CELLS = 5  # along each side
    _CELL_WEIGHT = 1.5  # of all the cells together, against the class token

    @property
    def length(self) -> int:  # type: ignore[override]
        return len(self.layers) * (1 + self._CELLS**2) * self.width

    def forward(self, params: PyTree, *inputs: Array) -> Float[Array, "n length"]:
        tokens = self.states(params, *inputs).swapaxes(0, 1)
        cells = _pooling(self.side // dinov2.PATCH, self._CELLS) * (self._CELL_WEIGHT / self._CELLS)
        pooled = jnp.concatenate([tokens[:, :, :1], cells[None, None] @ tokens[:, :, 1:]], axis=2)
        return joined(pooled.reshape(len(tokens), len(self.layers), -1))


class SigLIPEmbedding(FaceEmbedding):
    """The pooled state, which prompts can score, and then each quarter of the face in one layer.

    Hair and shoulders tell it more of age than finer pixels do, so the crop is loose and small.
    """

    name, layers, width = "siglip", (10, siglip.DEPTH), siglip.WIDTH
    side, framing, pixels = 10 * siglip.PATCH, (0.25, 0.065), SIGLIP_PIXELS
    softness = 1.5  # what a tight crop takes away is of use to it
    _CELLS, _MARGIN = 2, 2  # along each side, and the patches around them
    _CELL_WEIGHT = 0.7  # of all the cells together, against the pooled state

    @property
    def length(self) -> int:  # type: ignore[override]
        return (1 + self._CELLS**2) * self.width

    def forward(self, params: PyTree, *inputs: Array) -> Float[Array, "n length"]:
        (tokens, _), pooled = self.states(params, *inputs)
        pooling = _pooling(self.side // siglip.PATCH, self._CELLS, self._MARGIN)
        cells = (pooling[None] @ jax.nn.standardize(tokens)).reshape(len(pooled), 1, -1)
        return jnp.hstack([joined(pooled[:, None]), self._CELL_WEIGHT * joined(cells)])


def _pooling(side: int, cells: int, margin: int = 0) -> Float[np.ndarray, "cells patches"]:
    """The share of each cell that each patch covers."""
    edges, patches = np.linspace(margin, side - margin, cells + 1)[:, None], np.arange(side)
    overlaps = (np.minimum(edges[1:], patches + 1) - np.maximum(edges[:-1], patches)).clip(0)
    return np.kron(*[overlaps * cells / (side - 2 * margin)] * 2).astype(np.float32)
