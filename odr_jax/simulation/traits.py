"""What sets one simulated person apart: build, gait and outfit, drawn by age and gender.

Lengths are shares of the stature, angles are degrees, and a factor is 1 for a young adult. The
values are set by eye to resemble real silhouettes; they are not fitted to measurements.
"""

from typing import NamedTuple

import numpy as np

_PUBERTY = (9, 16)  # years over which the bodies of girls and boys part
_AGEING_SPREAD = 0.12  # of log age: some people look older than they are, in every trait at once
_FARTHEST_DRAW = 2.5  # standard deviations


class Build(NamedTuple):
    head: float  # from chin to crown
    neck: float  # from the top of the trunk to the chin
    hip_height: float
    trunk_girth: float  # factor
    limb_girth: float  # factor
    foot: float  # factor
    belly: float
    bust: float
    seat: float
    upper_back: float


class Gait(NamedTuple):
    stride: float  # factor
    knee_lift: float  # factor
    crouch: float  # bend that never leaves the knees
    foot_roll: float  # factor
    arm_swing: float  # of the upper arm, each way
    elbow_bend: float
    lean: float  # of the whole trunk, forward
    stoop: float  # added to the lean at the shoulders
    head_tilt: float  # downward


class Outfit(NamedTuple):
    top_slack: float
    trouser_slack: float
    hem: float  # of a coat or skirt, in thigh lengths below the hip; 0 for neither
    flare: float  # of that hem
    hair_volume: float  # head heights
    hair_length: float  # head heights below the ear


class Person(NamedTuple):
    build: Build
    gait: Gait
    outfit: Outfit


def draw_person(age: float, gender: str, rng: np.random.Generator) -> Person:
    """One of the many people of this age and gender."""
    draw = _Draw(age * np.exp(rng.normal(0, _AGEING_SPREAD)), gender == "male", rng)
    return Person(_build(draw), _gait(draw), _outfit(draw))


class _Draw:
    """Draws the traits of one person around the means for their apparent age and gender."""

    def __init__(self, age: float, male: bool, rng: np.random.Generator) -> None:
        self.age, self.male, self.rng = age, male, rng
        self.maturity = float(np.interp(age, _PUBERTY, (0, 1)))

    def __call__(self, means: dict[int, int | float], spread: float, gap: float = 0.0) -> float:
        """A trait with these means by age, in which men exceed women by `gap`."""
        mean = float(np.interp(self.age, list(means), list(means.values())))
        return mean + self.maturity * (gap if self.male else -gap) / 2 + spread * self.deviate()

    def deviate(self) -> float:
        return min(max(self.rng.standard_normal(), -_FARTHEST_DRAW), _FARTHEST_DRAW)

    def chance(self, female: float, male: float) -> bool:
        return self.rng.random() < (male if self.male else female)


def _build(draw: _Draw) -> Build:
    weight = draw.deviate() * (0.6 + 0.4 * draw.maturity)
    bust = draw({9: 0.0, 18: 0.018, 60: 0.021}, 0.004 * draw.maturity)
    return Build(
        head=draw({1: 0.205, 3: 0.183, 7: 0.154, 11: 0.138, 16: 0.126}, 0.0035),
        neck=draw({2: 0.012, 10: 0.028, 20: 0.036, 45: 0.026, 80: 0.012}, 0.003),
        hip_height=draw({2: 0.43, 7: 0.49, 13: 0.525, 20: 0.52, 60: 0.505}, 0.008, gap=0.006),
        trunk_girth=0.06 * weight
        + draw({2: 1.3, 7: 1.06, 13: 0.94, 20: 1.0, 45: 1.12, 70: 1.17}, 0.025, gap=0.05),
        limb_girth=0.055 * weight
        + draw({2: 1.28, 7: 1.04, 13: 0.97, 22: 1.03, 50: 1.02, 85: 0.94}, 0.025),
        foot=draw({2: 1.08, 11: 1.06, 18: 1.0}, 0.035, gap=0.08),
        belly=0.004 * weight
        + draw({2: 0.016, 10: 0.001, 20: -0.002, 45: 0.014, 70: 0.024}, 0.003, gap=0.003),
        bust=0.0 if draw.male else bust,
        seat=draw({2: 0.0, 22: 0.004, 70: -0.004}, 0.003, gap=-0.01),
        upper_back=draw({12: -0.004, 20: 0.0, 50: 0.01, 85: 0.022}, 0.003, gap=0.007),
    )


def _gait(draw: _Draw) -> Gait:
    return Gait(
        stride=draw({2: 0.92, 7: 1.08, 18: 1.04, 50: 0.98, 70: 0.86, 90: 0.66}, 0.07, gap=0.04),
        knee_lift=draw({2: 1.08, 20: 1.0, 55: 0.95, 90: 0.76}, 0.05),
        crouch=draw({2: 4, 10: 0, 45: 1, 65: 4, 90: 11}, 2.0, gap=1.5),
        foot_roll=draw({2: 0.75, 8: 1.0, 45: 0.97, 90: 0.6}, 0.08),
        arm_swing=draw({2: 17, 9: 19, 18: 13, 55: 14, 90: 8}, 4.0),
        elbow_bend=draw({2: 30, 8: 18, 20: 15, 55: 20, 90: 30}, 5.0, gap=-3.0),
        lean=draw({2: 1.5, 10: 0.5, 50: 1, 90: 5}, 1.8, gap=1.0),
        stoop=draw({10: 0, 20: 2, 45: 5, 65: 9, 90: 18}, 2.5, gap=1.5),
        head_tilt=draw({2: 3, 50: 1, 90: 7}, 5.0),
    )


def _outfit(draw: _Draw) -> Outfit:
    uniform = draw.rng.uniform
    skirt, coat = draw.chance(female=0.25, male=0.0), draw.chance(female=0.12, male=0.14)
    long_hair = draw.chance(female=float(np.interp(draw.age, (30, 65), (0.92, 0.6))), male=0.02)
    return Outfit(
        top_slack=uniform(0.005, 0.013) if coat else uniform(0.0, 0.007),
        trouser_slack=0.0 if skirt else uniform(0.002, 0.013) + 0.003 * draw.male,
        hem=uniform(0.6, 1.25) if skirt else uniform(0.25, 0.7) if coat else 0.0,
        flare=uniform(0.002, 0.018),
        hair_volume=uniform(0.0, 0.06) + 0.04 * (not draw.male),
        hair_length=uniform(0.5, 1.2) if long_hair else 0.0,
    )
