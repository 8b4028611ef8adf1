"""From files and values of any modality to arrays. Nothing here sees a label."""

from odr_jax.inputs.modality import Input, Modality
from odr_jax.inputs.preprocessor import Preprocessor

__all__ = ["Input", "Modality", "Preprocessor"]
