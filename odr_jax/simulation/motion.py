"""The angles of a simulated walker's limbs through one gait cycle, seen from the side."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.interpolate import CubicSpline

from odr_jax.simulation.traits import Gait

_FRAMES = 17  # in a cycle; odd, so that the second step fills the gaps between the first's poses
_SIDE_SPREAD = (0.03, 0.2)  # of the stride and of the arm swing: nobody is quite symmetric
_TRUNK_ROCK = 0.8  # degrees each way, once a step
_SWAY = 1.0  # degrees, from frame to frame
_ARM_REST = -5.0  # degrees

# Per cent of the cycle from heel strike, then degrees: the thigh ahead of the vertical, the
# knee's bend and the toes' rise. The foot leaves the ground at 60%.
_LEG_KEYS = np.array(
    [
        (0, 24, 2, 21),
        (8, 22, 10, 3),
        (16, 16, 14, 0),
        (30, 1, 7, -1),
        (40, -10, 3, -5),
        (50, -18, 8, -18),
        (60, -14, 30, -50),
        (70, 4, 54, -58),
        (80, 19, 47, -26),
        (90, 25, 16, 8),
        (96, 25, 2, 22),
        (100, 24, 2, 21),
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
        forearm=_ARM_REST + gait.elbow_bend + 1.6 * reach,
        trunk=trunk_sway - gait.lean - _TRUNK_ROCK * np.cos(4 * np.pi * near),
        head=2 * head_sway - gait.head_tilt,
    )
