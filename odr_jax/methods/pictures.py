"""What the methods that take pixels ask of their preprocessor."""

from collections.abc import Sequence
from typing import Any

from odr_jax.errors import InputError
from odr_jax.inputs import Modality, Preprocessor


def picture_preprocessor(config: Any, modalities: Sequence[str]) -> Preprocessor:
    """For the one modality of the data whose signals all have one shape."""
    size, alignment = config.data.image_size, config.data.alignment
    pictures = [
        name for name in modalities if Modality.named(name).of(height=size[0], width=size[1]).shape
    ]
    if len(pictures) != 1:
        taker = "A network" if config.method == "network" else f"The {config.method} method"
        raise InputError(
            f"{taker} takes either gei or face, and the data has {' and '.join(modalities)}. "
            "Choose with data.modalities, or use a config such as bimodal_parafac2."
        )
    return Preprocessor.for_pictures(pictures[0], size, alignment)
