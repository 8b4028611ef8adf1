"""The networks, as Flax Linen modules: NHWC images in, logits out."""

from odr_jax.models.glcnn import CNN, GLCNN

__all__ = ["CNN", "GLCNN"]
