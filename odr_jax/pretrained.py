"""Published weights for the networks in `odr_jax.models`, read without PyTorch.

The names are those of `registry.WEIGHTS`: "vgg16", "dinov2", "siglip", "wav2vec2" and "whisper". A
`source` is a .safetensors file or a folder that holds model.safetensors. Without one, the file is
downloaded from the Hugging Face hub, once, and must have the entry's checksum.

Each entry names a `from_published(tensors, depth)`. An encoder's module also has
`encoder_for(params, layers)`, which gives None for the parameters of any other network.
"""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from odr_jax import hub, registry
from odr_jax.errors import InputError, require_one_of

Params = dict[str, Any]
Source = str | Path | None


def params(name: str, source: Source = None, depth: int | None = None) -> Params:
    """NumPy parameters for `VGG16` less its output layers, or for an encoder of `odr_jax.models`.

    `depth` reads only that many of an encoder's blocks. An encoder ignores any deeper ones.
    """
    path = locate(name, source)
    convert = registry.resolve(registry.WEIGHTS[name].convert)
    try:
        with safe_open(path, "numpy") as file:
            return convert(Tensors(file).within(f"{name}."), depth)
    except (SafetensorError, MismatchError) as error:
        raise InputError(
            f"{path} is damaged or does not hold the {name} weights: {error}. {_cure(name)}"
        ) from error


def encoder(tree: Params, layers: Sequence[int]) -> Any:
    """The Flax module that an encoder's `params` fit, such as those of a local DINOv2-base."""
    if missing := [layer for layer in layers if f"block{layer}" not in tree]:
        depth = sum(name.startswith("block") for name in tree)
        raise InputError(f"The weights have no layer {missing[0]}. Choose from 1 to {depth}.")
    for entry in registry.WEIGHTS.values():
        module = inspect.getmodule(registry.resolve(entry.convert))
        build = getattr(module, "encoder_for", None)
        if build and (found := build(tree, tuple(layers))) is not None:
            return found
    raise InputError("These are not an encoder's weights. Read them with pretrained.params.")


def digest(name: str, source: Source = None) -> str:
    """The SHA-256 of the weights' file, which stays the same wherever the file is kept."""
    path = locate(name, source)
    return hub.sha256(path) if source else registry.WEIGHTS[name].file.sha256


def locate(name: str, source: Source = None) -> Path:
    require_one_of("pretrained network", name, registry.WEIGHTS)
    published = registry.WEIGHTS[name].file
    if not source:
        return hub.fetch(name, published, _cure(name))
    path = Path(source).expanduser()
    file = path / published.name if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"weights.{name}: there is no file {file}. {_cure(name)}")
    return file


def _cure(name: str) -> str:
    file = registry.WEIGHTS[name].file
    return (
        f"Download {file.url}, and save it as {file.by_hand}. "
        f"To train, you can also put it in any folder, and pass --config.weights.{name}=FOLDER."
    )


class MismatchError(Exception):
    """The file does not hold what the network needs."""


class Tensors:
    """PyTorch's layers in an open file: read on demand, checked, and laid out as Flax has them."""

    def __init__(self, file: safe_open, names: Mapping[str, str] | None = None) -> None:
        self._file, self._names = file, names or {x: x for x in file.keys()}  # noqa: SIM118

    def within(self, prefix: str) -> "Tensors":
        """A network that was saved as part of a larger one has a prefix before every name."""
        return Tensors(self._file, {x.removeprefix(prefix): y for x, y in self._names.items()})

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
