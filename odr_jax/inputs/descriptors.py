"""Encoders turn signals into vectors. These are the papers' own, with nothing learnt."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

from odr_jax import features
from odr_jax.constants import GEI_SIZE


class Encoder(abc.ABC):
    """It is made on the calling thread, which imports its libraries, and then called on several."""

    length: int
    magnitudes = False
    """Whether its values are magnitudes of many sizes, which a root can even out."""
    grid: tuple[int, int, int] | None = None
    """The picture's shape, if its vector is one laid flat."""
    softness = 0.15
    """How far a ridge may use what a signal's `variant` changes: `ridge.nuisance`'s c."""
    rows_a_part = 256
    """How many vectors the cache writes together. An interruption loses up to so many."""

    def __init__(self, params: Any = None) -> None:
        self.params = params
        """Its pretrained weights, which a saved model holds. None stands for the published ones."""

    def settings(self, alignment: str) -> dict[str, Any]:
        """Those of its modality that it depends on, such as a picture's size."""
        return {}

    def fetch(self) -> None:  # noqa: B027
        """Gets the weights that it lacks. A call does too, but on a thread that Ctrl-C misses."""

    @abc.abstractmethod
    def __call__(self, signals: Sequence[Any]) -> Float[np.ndarray, "n length"]: ...


class Pixels(Encoder):
    length, rows_a_part = GEI_SIZE[0] * GEI_SIZE[1], 2048
    grid = (*GEI_SIZE, 1)

    def settings(self, alignment: str) -> dict[str, Any]:
        return {"height": GEI_SIZE[0], "width": GEI_SIZE[1]}

    def __call__(self, geis: Sequence[UInt8[np.ndarray, "h w 1"]]) -> np.ndarray:
        return np.reshape(geis, (len(geis), -1)) / np.float32(255)


class Bif(Encoder):
    """As in Pantraki et al. Faces are equalised first, or the lighting would outweigh the age."""

    length, magnitudes, rows_a_part = 13_188, True, 1024

    def __init__(self, params: None = None) -> None:
        super().__init__()
        self._bif = features.bif

    def settings(self, alignment: str) -> dict[str, Any]:
        return {"height": features.BIF_SHAPE[0], "width": features.BIF_SHAPE[1], "channels": 1}

    def __call__(self, faces: Sequence[UInt8[np.ndarray, "60 60 1"]]) -> np.ndarray:
        equalised = np.array([ImageOps.equalize(Image.fromarray(face[..., 0])) for face in faces])
        return np.asarray(self._bif(equalised / np.float32(255)))


class Cortical(Encoder):
    length, magnitudes = 7680, True

    def __init__(self, params: None = None) -> None:
        super().__init__()
        self._cortical = features.cortical

    def __call__(self, sounds: Sequence[Any]) -> np.ndarray:
        return np.array([self._cortical(*sound) for sound in sounds])
