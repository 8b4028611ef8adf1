"""What the encoders that pool a pretrained network's hidden states have in common."""

import abc
import queue
import threading
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Array, PyTree

from odr_jax import pretrained
from odr_jax.inputs.descriptors import Encoder


class Embedding(Encoder):
    """Each calling thread runs `forward` on a device that is free."""

    name: ClassVar[str]
    """In `registry.ENCODERS`."""
    layers: tuple[int, ...]
    """The blocks that it reads, counted from 1. The weights of deeper ones are left out."""
    width: int
    """Of a hidden state: the published network's, unless `params` are another's."""

    def __init__(self, params: PyTree = None) -> None:
        super().__init__(params)
        if params:
            self.width = pretrained.encoder(params, self.layers).width
        self._compiled, self._placing = jax.jit(self.forward), threading.Lock()
        self._placed: dict[Any, PyTree] = {}
        self._free: queue.LifoQueue[Any] = queue.LifoQueue()
        for device in reversed(jax.local_devices()):
            self._free.put(device)

    @abc.abstractmethod
    def forward(self, params: PyTree, *inputs: Any) -> Array:
        """A pure function, which is compiled for each shape of its inputs."""

    def fetch(self) -> None:
        self._params_on(jax.local_devices()[0])

    def states(self, params: PyTree, *inputs: Any) -> Any:
        return pretrained.encoder(params, self.layers).apply({"params": params}, *inputs)

    def run(self, *inputs: Any) -> np.ndarray:
        device = self._free.get()
        try:
            return np.asarray(self._compiled(self._params_on(device), *inputs))
        finally:
            self._free.put(device)

    def _params_on(self, device: Any) -> PyTree:
        with self._placing:
            if device not in self._placed:
                self._placed[device] = jax.device_put(self._on_host(), device)
            return self._placed[device]

    def _on_host(self) -> PyTree:
        if self._placed:  # JAX's own arrays are aligned as XLA needs, so CPU devices share them
            return jax.device_get(next(iter(self._placed.values())))
        return self.params or pretrained.params(self.name, depth=max(self.layers))


def joined(parts: Any) -> Any:
    """[n, parts, width] as [n, parts × width], with every part equally long."""
    return (parts / (parts**2).sum(axis=-1, keepdims=True) ** 0.5).reshape(len(parts), -1)
