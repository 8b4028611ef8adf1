"""Turns away inputs that a model would give an age for, though it would mean nothing."""

import numpy as np
from jaxtyping import Float, UInt8

from odr_jax.inputs.framing import BLACK, LEAST_BACKGROUND
from odr_jax.data.image_format import Picture
from odr_jax.data.samples import Sound
from odr_jax.errors import InputError
from odr_jax.features.waveforms import full_scale

_QUIET = 0.01  # of full scale: -40 dB
_STEADY = 2.0  # ratio of powers, which in speech is in the hundreds
_FRAME_SECONDS = 0.05


def looks_like_gei(image: UInt8[np.ndarray, "h w c"]) -> bool:
    """Whether a picture shows a bright body that is flanked by black above the waist."""
    height, width, _ = image.shape
    upper, side = image[: height // 3], max(1, width // 6)
    flanks = np.concatenate([upper[:, :side], upper[:, -side:]]) <= BLACK
    background = np.count_nonzero(image <= BLACK) / image.size
    return bool(flanks.mean() > 0.9 and background > LEAST_BACKGROUND and upper.max() > 127)


def screen_picture(picture: Picture, expects_gei: bool) -> None:
    """Raises an `InputError` for a blank picture, a photo in place of a GEI, or no face."""
    pixels = picture.pixels
    if (pixels[0, 0] == pixels).all():
        raise InputError("the picture is blank.")
    if picture.faceless:
        raise InputError("no face was found. Use a frontal photo, or give its landmarks.")
    if expects_gei and not looks_like_gei(pixels):
        raise InputError(
            "this does not look like a gait energy image (a white walker on black), "
            "which is what the model was trained on."
        )


def screen_sound(sound: Sound) -> None:
    """Raises an `InputError` for a steady hiss, hum or tone, such as recorded silence."""
    size, samples = round(_FRAME_SECONDS * sound.rate), sound.samples
    frames = samples[: len(samples) // size * size].reshape(-1, size) / full_scale(samples)
    # Neither a recorder's padding nor the frames that it ends in belong to the sound.
    frames = frames[np.convolve(np.ptp(frames, axis=1) == 0, [1, 1, 1], "same") == 0]
    # Differences leave out the rumble, whose power wanders, but also speech under a loud hiss.
    if (
        len(frames)
        and _is_steady(np.diff(frames))
        and (frames.std() < _QUIET or _is_steady(frames))
    ):
        raise InputError("the recording has no speech, only a steady noise.")


def _is_steady(frames: Float[np.ndarray, "frames samples"]) -> bool:
    low, high = np.percentile(frames.var(axis=1), [5, 95])
    return bool(high < _STEADY * low)
