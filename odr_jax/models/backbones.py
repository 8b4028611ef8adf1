"""What the networks with pretrained backbones share: colour images in, age and gender out."""

import jax.numpy as jnp
from flax import linen as nn
from jax.nn.initializers import Initializer
from jaxtyping import Array, ArrayLike, Float

from odr_jax.errors import InputError

# Small, so that the first gradients of fine-tuning do not undo the pretrained layers.
_OUTPUT_INIT = nn.initializers.normal(0.01)


def as_colour(images: Float[ArrayLike, "..."]) -> Float[Array, "n h w 3"]:
    """Repeats grey images to three channels."""
    images = jnp.asarray(images)
    if images.ndim != 4 or images.shape[-1] not in (1, 3):
        raise InputError(
            f"Images must have the shape [n, height, width, 1 or 3], not {list(images.shape)}. "
            "Put the channels last, and add an axis of length 1 for a single image or channel."
        )
    return jnp.broadcast_to(images, (*images.shape[:3], 3))


def output_layers(
    features: Float[Array, "n features"],
    num_outputs: int,
    gender_head: bool,
    init: Initializer = _OUTPUT_INIT,
) -> Float[Array, "n outputs"]:
    """The age logits, then the gender logit if there is one, as layers of the calling module."""
    widths = {"age": num_outputs} | ({"gender": 1} if gender_head else {})
    layers = [nn.Dense(n, kernel_init=init, name=name) for name, n in widths.items()]
    return jnp.concatenate([layer(features) for layer in layers], axis=-1)
