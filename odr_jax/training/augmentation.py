"""Random changes to a training image, made on the device."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Real


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """Each amount is the largest change either way, as a fraction; zero turns it off."""

    mirror: bool = False
    shift: float = 0.0
    zoom: float = 0.0
    brightness: float = 0.0

    def __call__(self, key: PRNGKeyArray, image: Real[Array, "h w c"]) -> Float[Array, "h w c"]:
        draws = jax.random.uniform(key, (5,), minval=-1.0, maxval=1.0)
        mirror, down, right, zoom, brightness = draws
        image = image.astype(jnp.float32)
        if self.mirror:
            image = jnp.where(mirror > 0, image[:, ::-1], image)
        if self.shift or self.zoom:
            rows = _resampling(image.shape[0], self.shift * down, 1 + self.zoom * zoom)
            columns = _resampling(image.shape[1], self.shift * right, 1 + self.zoom * zoom)
            image = jnp.einsum("yh,hwc,xw->yxc", rows, image, columns)
        if self.brightness:
            image = jnp.clip(image * (1 + self.brightness * brightness), 0, 255)
        return image


def _resampling(size: int, shift: Array, zoom: Array) -> Float[Array, "size size"]:
    """Linear interpolation along one axis as a matrix, repeating the edge pixels."""
    pixels, centre = jnp.arange(size), (size - 1) / 2
    sources = jnp.clip((pixels - centre) / zoom + centre - shift * size, 0, size - 1)
    return jnp.maximum(0, 1 - jnp.abs(sources[:, None] - pixels[None, :]))
