"""The Gabor filters of the biologically inspired features, applied in the cosine basis.

An image with reflecting borders is a sum of cosines, and a filter only scales each of them. The
part of the filter that is even in both axes gives cosines back, and the part that is odd in both
gives sines. Mirroring the filter flips the sign of the odd part alone, so the orientations θ and
π − θ share all their arithmetic.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

SIDE = 60  # pixels
ORIENTATIONS = 12

_SIZES = range(5, 37, 2)
_SIGMAS = (2.0, 2.8, 3.6, 4.5, 5.4, 6.3, 7.3, 8.2, 9.2, 10.2, 11.3, 12.3, 13.4, 14.6, 15.8, 17.0)
_WAVELENGTHS = (
    *(2.5, 3.5, 4.6, 5.6, 6.8, 7.9, 9.1, 10.3),
    *(11.5, 12.7, 14.1, 15.4, 16.8, 18.2, 19.7, 21.2),
)
_ASPECT = 0.3
_FREQUENCIES = np.pi * np.arange(SIDE) / (SIDE - 1)
_COSINES = np.cos(np.outer(np.arange(SIDE), _FREQUENCIES))
_SINES = np.sin(np.outer(np.arange(SIDE), _FREQUENCIES))


def sandwich(
    matrix: Float[np.ndarray, "new old"], maps: Float[Array, "old k old"]
) -> Float[Array, "new k new"]:
    """M X Mᵀ for each map X. With the maps on the middle axis, neither product transposes."""
    product = functools.partial(jnp.tensordot, axes=1, precision=jax.lax.Precision.HIGHEST)
    matrix = matrix.astype(np.float32)
    return product(product(matrix, maps), matrix.T)


def cosine_spectrum(image: Float[Array, "60 60"]) -> Float[Array, "60 1 60"]:
    return sandwich(np.linalg.inv(_COSINES), image[:, None, :])


def band_response(spectrum: Float[Array, "60 1 60"], band: int) -> Float[Array, "60 12 60"]:
    """The greater response to the two filters of a band, as [row, orientation, column]."""
    even_gains, odd_gains = map(np.hstack, zip(_gains(2 * band), _gains(2 * band + 1), strict=True))
    evens = jnp.hsplit(sandwich(_COSINES, spectrum * even_gains), 2)
    odds = jnp.hsplit(sandwich(_SINES, spectrum * odd_gains), 2)
    return jnp.maximum(*map(_all_orientations, evens, odds))


def _all_orientations(
    even: Float[Array, "60 7 60"], odd: Float[Array, "60 5 60"]
) -> Float[Array, "60 12 60"]:
    oblique = even[:, 1:-1]
    return jnp.hstack([even[:, :1], oblique + odd, even[:, -1:], (oblique - odd)[:, ::-1]])


def _gains(scale: int) -> tuple[Float[np.ndarray, "60 7 60"], Float[np.ndarray, "60 5 60"]]:
    """Of the even parts from 0 to π/2, and of the odd parts, which vanish at those two angles."""
    sigma, wavelength, radius = _SIGMAS[scale], _WAVELENGTHS[scale], _SIZES[scale] // 2
    offsets = np.arange(-radius, radius + 1)
    angles = np.linspace(0, np.pi / 2, ORIENTATIONS // 2 + 1)
    angle, y, x = np.meshgrid(angles, offsets, offsets, indexing="ij")
    across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    envelope = np.exp(-(across**2 + (_ASPECT * along) ** 2) / (2 * sigma**2))
    filters = _ASPECT / (2 * sigma**2) * envelope * np.cos(2 * np.pi * across / wavelength)

    phases = np.outer(_FREQUENCIES, offsets)
    even = np.cos(phases) @ filters @ np.cos(phases).T
    odd = np.sin(phases) @ filters[1:-1] @ np.sin(phases).T
    return even.swapaxes(0, 1).astype(np.float32), odd.swapaxes(0, 1).astype(np.float32)
