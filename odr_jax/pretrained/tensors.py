"""Reads PyTorch's layers from a safetensors file, checked and laid out as Flax has them."""

from typing import Any

import numpy as np
from safetensors import safe_open

Params = dict[str, Any]


class MismatchError(Exception):
    """The file does not hold what the network needs."""


class Tensors:
    """An open file. A tensor is read only when it is asked for."""

    def __init__(self, file: safe_open, prefix: str) -> None:
        self._file = file
        # A model that was saved with an output layer has its own name before every other.
        self._names = {name.removeprefix(prefix): name for name in file.keys()}  # noqa: SIM118

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def size(self, name: str) -> int:
        return int(np.prod(self._shape(name)))

    def count(self, pattern: str) -> int:
        """How many numbers from 0 on give the name of a tensor when they fill the pattern."""
        return next(n for n in range(1, len(self._names) + 2) if pattern.format(n) not in self)

    def read(self, name: str, *shape: int) -> np.ndarray:
        if (found := self._shape(name)) != shape:
            raise MismatchError(f"{name} has the shape {list(found)}, not {list(shape)}")
        values = self._file.get_tensor(self._names[name]).astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            raise MismatchError(f"{name} has values that are not finite")
        return values

    def norm(self, name: str, width: int) -> Params:
        return {"scale": self.read(f"{name}.weight", width), **self.bias(name, width)}

    def bias(self, name: str, width: int) -> Params:
        return {"bias": self.read(f"{name}.bias", width)}

    def dense(self, name: str, outputs: int, *inputs: int) -> Params:
        weight = self.read(f"{name}.weight", outputs, *inputs).reshape(outputs, -1)
        return {"kernel": channels_last(weight), **self.bias(name, outputs)}

    def convolution(self, name: str, filters: int, *inputs: int) -> Params:
        weight = self.read(f"{name}.weight", filters, *inputs)
        return {"kernel": channels_last(weight), **self.bias(name, filters)}

    def _shape(self, name: str) -> tuple[int, ...]:
        if name not in self:
            raise MismatchError(f"it has no tensor {name}")
        return tuple(self._file.get_slice(self._names[name]).get_shape())


def channels_last(weight: np.ndarray) -> np.ndarray:
    """[outputs, inputs, *window] as [*window, inputs, outputs]."""
    return np.ascontiguousarray(np.moveaxis(weight, (1, 0), (-2, -1)))
