"""Descriptors from the hidden states of pretrained encoders."""

import queue
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree, UInt8

from odr_jax import features, pretrained
from odr_jax.registry import ENCODERS
from odr_jax.constants import IMAGENET_MEAN, IMAGENET_SPREAD
from odr_jax.data.image_format import Crops, ImageFormat
from odr_jax.data.samples import FACE, Sound
from odr_jax.features.waveforms import standardise
from odr_jax.models.wav2vec2 import SAMPLE_RATE
from odr_jax.parallel import chunks

_FACE_SIDE = 154  # pixels: 11 patches
_FRAMING = Crops(0, 0, eye_distance=0.38, eye_height=0.13)
_CELLS = 5  # along each side of an aligned face
_CELL_WEIGHT = 1.5  # of all the cells together, against the class token
_FACES_A_CALL = {"cpu": 4}
_PIECE_SECONDS = 4  # attention's cost grows as the square of a piece's length


class _Shared:
    """A compiled function of weights, which each calling thread runs on a device that is free."""

    def __init__(self, function: Callable, params: PyTree) -> None:
        self._function, self._params = jax.jit(function), params
        self._free: queue.LifoQueue[list] = queue.LifoQueue()
        for device in reversed(jax.local_devices()):
            self._free.put([device, None])

    def __call__(self, *inputs: Any) -> np.ndarray:
        place = self._free.get()
        try:
            place[1] = place[1] or jax.device_put(self._params, place[0])
            return np.asarray(self._function(place[1], *inputs))
        finally:
            self._free.put(place)


class EncodedFaces:
    """DINOv2's class token and its patches averaged over a grid, from two layers."""

    layers = ENCODERS["dinov2"]

    def __init__(self, params: PyTree, digest: str, alignment: str) -> None:
        self.params, self._encoder = params, pretrained.encoder(params, self.layers)
        self.length = len(self.layers) * (1 + _CELLS**2) * self._encoder.width
        self.identity = (digest, self.layers, _CELLS, _CELL_WEIGHT)
        framing = None if alignment == "none" else _FRAMING
        self.image = ImageFormat(FACE, _FACE_SIDE, _FACE_SIDE, 3, alignment, framing)
        self._encode = _Shared(self._vectors, params)

    def __call__(self, faces: UInt8[np.ndarray, "n h w 3"]) -> Float[np.ndarray, "n length"]:
        size = _FACES_A_CALL.get(jax.default_backend(), 32)
        padded = (np.resize(part, (size, *faces.shape[1:])) for part in chunks(faces, size))
        return np.concatenate([self._encode(part) for part in padded])[: len(faces)]

    def _vectors(self, params: PyTree, faces: UInt8[Array, "n h w 3"]) -> Float[Array, "n length"]:
        mean, spread = (np.array(x, np.float32, ndmin=4) for x in (IMAGENET_MEAN, IMAGENET_SPREAD))
        tokens: Any = self._encoder.apply({"params": params}, (faces - mean) / spread)
        cells = _pooling(round((tokens.shape[2] - 1) ** 0.5)) * (_CELL_WEIGHT / _CELLS)
        pooled = jnp.concatenate([tokens[:, :, :1], cells[None, None] @ tokens[:, :, 1:]], axis=2)
        return _joined(pooled.swapaxes(0, 1).reshape(len(faces), len(self.layers), -1))


class EncodedVoices:
    """The mean and spread over time of wav2vec 2.0's first layer. Later ones keep the words."""

    layers, image = ENCODERS["wav2vec2"], None

    def __init__(self, params: PyTree, digest: str) -> None:
        self.params, self._encoder = params, pretrained.encoder(params, self.layers)
        self.length = len(self.layers) * 2 * self._encoder.width
        self.identity = (digest, self.layers, _PIECE_SECONDS)
        self._encode = _Shared(self._moments, params)

    def __call__(self, sound: Sound) -> Float[np.ndarray, " length"]:
        wave = features.resample(standardise(*sound), int(sound.rate), SAMPLE_RATE)
        pieces = np.array_split(wave, -(-len(wave) // (_PIECE_SECONDS * SAMPLE_RATE)))
        # Padded to whole seconds, so that there are few shapes to compile.
        padded = ((np.pad(x, (0, -len(x) % SAMPLE_RATE)), len(x)) for x in pieces)
        frames, sums, squares = np.sum([self._encode(*piece) for piece in padded], 0, float)
        mean = sums / frames
        spread = np.sqrt((squares / frames - mean**2).clip(0))
        return _joined(np.hstack([mean, spread])[None])[0]

    def _moments(self, params: PyTree, wave: Float[Array, " t"], length: Array) -> Array:
        """The sums over real frames of the states' powers 0, 1 and 2."""
        encoded: Any = self._encoder.apply({"params": params}, wave[None], length[None])
        states, real = encoded[0][:, 0], encoded[1][..., None]
        return jnp.stack([jnp.sum(real * states**power, axis=1) for power in range(3)])


def _pooling(side: int) -> Float[np.ndarray, "cells patches"]:
    """The share of each cell that each patch covers."""
    edges, patches = np.linspace(0, side, _CELLS + 1)[:, None], np.arange(side)
    overlaps = (np.minimum(edges[1:], patches + 1) - np.maximum(edges[:-1], patches)).clip(0)
    return np.kron(*[overlaps * _CELLS / side] * 2).astype(np.float32)


def _joined(layers: Any) -> Any:
    """[n, layers, width] as [n, layers × width], with every layer equally long."""
    return (layers / (layers**2).sum(axis=-1, keepdims=True) ** 0.5).reshape(len(layers), -1)
