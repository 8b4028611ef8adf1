"""The angles of a simulated walker's limbs through one gait cycle, seen from the side."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.interpolate import CubicSpline

from odr_jax.data.walkers.traits import Gait

_FRAMES = 16  # in a cycle of two steps
_SIDE_SPREAD = (0.03, 0.2)  # of the stride and of the arm swing: nobody is quite symmetric
_TRUNK_ROCK = 0.8  # degrees each way, once a step
_SWAY = 0.7  # degrees, from frame to frame
_ARM_REST = -3.0  # degrees

# Per cent of the cycle from heel strike, then degrees: the thigh ahead of the vertical, the
# knee's bend and the toes' rise. The foot leaves the ground at 60%.
_LEG_KEYS = np.array(
    [
        (0, 23, 4, 21),
        (8, 22, 14, 3),
        (16, 17, 18, 0),
        (30, 2, 10, -1),
        (40, -9, 5, -6),
        (50, -17, 11, -21),
        (60, -13, 35, -56),
        (70, 6, 60, -62),
        (80, 21, 52, -28),
        (90, 26, 19, 8),
        (96, 24, 3, 22),
        (100, 23, 4, 21),
    ]
)
_LEG_CURVES = CubicSpline(_LEG_KEYS[:, 0] / 100, _LEG_KEYS[:, 1:].T, axis=1, bc_type="periodic")


class Poses(NamedTuple):
    """Degrees by which each part is turned from standing, for the near and the far side.

    A positive turn swings a limb forward, lifts the toes, and tips the trunk or the head back.
    """

    thigh: Float[np.ndarray, "2 t"]
    shank: Float[np.ndarray, "2 t"]
    foot: Float[np.ndarray, "2 t"]
    upper_arm: Float[np.ndarray, "2 t"]
    forearm: Float[np.ndarray, "2 t"]
    trunk: Float[np.ndarray, " t"]
    head: Float[np.ndarray, " t"]


def walk(gait: Gait, rng: np.random.Generator) -> Poses:
    """One cycle, filmed from a random moment."""
    near = rng.random() + np.arange(_FRAMES) / _FRAMES
    phase = np.stack([near, near + 0.5])
    leg_side, arm_side = rng.normal(1, _SIDE_SPREAD, (2, 2)).T[..., None]
    trunk_sway, head_sway = rng.normal(0, _SWAY, (2, _FRAMES))

    thigh, knee, foot = _LEG_CURVES(phase)
    thigh = gait.stride * leg_side * thigh + gait.crouch / 2
    # An arm swings against the leg of its own side, and bends most when it is ahead.
    reach = -gait.arm_swing * arm_side * np.cos(2 * np.pi * phase)
    return Poses(
        thigh=thigh,
        shank=thigh - gait.knee_lift * knee - gait.crouch,
        foot=gait.foot_roll * foot,
        upper_arm=_ARM_REST + reach,
        forearm=_ARM_REST + gait.elbow_bend + 1.7 * reach,
        trunk=trunk_sway - gait.lean - _TRUNK_ROCK * np.cos(4 * np.pi * near),
        head=2 * head_sway - gait.head_tilt,
    )
