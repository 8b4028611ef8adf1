"""The outlines of a simulated walker's body and clothes, seen from the side.

A point is a complex number, in statures from the hip joint: the real part is forward and the
imaginary part is up, so that a product turns it. Every outline runs anticlockwise.
"""

import numpy as np
from jaxtyping import Complex, Float

from odr_jax.simulation.motion import Poses
from odr_jax.simulation.traits import Person

_UP, _DOWN = 1j, -1j
_ANKLE_HEIGHT = 0.045  # statures
_SHOULDER_LEVEL = 0.87  # trunk lengths above the hip
_SHOULDER_REACH = 0.0007  # statures that a shoulder follows its arm, per degree
_UPPER_ARM, _FOREARM_AND_HAND = 0.21, 0.26  # shares of the height of the chin
_HEM_LIFT = 0.35  # how far a hem rises for each unit that a leg pushes it out
_HIP_DEPTH = 0.068  # statures from the spine to the waistband
_SHOULDER_SETBACK = 0.012  # statures behind the spine
_FAR_FOOT_RISE = 0.008  # statures: a camera above the floor sees the far foot higher

# fmt: off
# Level in trunk lengths above the hip; depth ahead of the spine and behind it, in statures; the
# share of each trait that shows at that level.
_TRUNK = np.array([
    # level  front  back   belly  bust  seat  upper back
    (-0.24,  0.030, 0.030, 0.0,   0.0,  0.0,  0.0),
    (-0.13,  0.050, 0.060, 0.0,   0.0,  0.6,  0.0),
    (-0.02,  0.058, 0.073, 0.2,   0.0,  1.0,  0.0),
    ( 0.10,  0.063, 0.073, 0.6,   0.0,  0.9,  0.0),
    ( 0.24,  0.066, 0.063, 1.0,   0.0,  0.3,  0.0),
    ( 0.38,  0.067, 0.056, 0.9,   0.0, -0.4,  0.1),
    ( 0.52,  0.068, 0.060, 0.5,   0.3, -0.3,  0.4),
    ( 0.64,  0.068, 0.067, 0.2,   1.0,  0.0,  0.8),
    ( 0.76,  0.060, 0.070, 0.0,   0.7,  0.0,  1.0),
    ( 0.87,  0.046, 0.066, 0.0,   0.1,  0.0,  1.0),
    ( 0.96,  0.031, 0.054, 0.0,   0.0,  0.0,  0.7),
    ( 1.03,  0.025, 0.039, 0.0,   0.0,  0.0,  0.3),
    ( 1.22,  0.028, 0.027, 0.0,   0.0,  0.0,  0.0),
])

# Level from 0 at the root through 1 at the middle joint to 2 at the tip; depth ahead of the bone
# and behind it, in statures; the share of the clothes' slack that shows there.
_LEG = np.array([
    # level  front  back   slack
    (-0.12,  0.035, 0.035, 0.0),
    ( 0.10,  0.053, 0.057, 0.3),
    ( 0.35,  0.052, 0.050, 0.5),
    ( 0.70,  0.042, 0.040, 0.8),
    ( 1.00,  0.035, 0.032, 1.0),
    ( 1.15,  0.028, 0.036, 1.0),
    ( 1.35,  0.026, 0.041, 0.8),
    ( 1.60,  0.022, 0.031, 1.1),
    ( 1.85,  0.019, 0.021, 1.4),
    ( 2.04,  0.021, 0.021, 0.9),
])
_ARM = np.array([
    (-0.14,  0.012, 0.012, 0.5),
    ( 0.05,  0.030, 0.031, 1.0),
    ( 0.50,  0.028, 0.029, 1.0),
    ( 1.00,  0.023, 0.024, 1.0),
    ( 1.20,  0.023, 0.023, 1.0),
    ( 1.62,  0.015, 0.015, 0.7),
    ( 1.80,  0.020, 0.020, 0.0),
    ( 1.93,  0.017, 0.015, 0.0),
    ( 2.00,  0.006, 0.006, 0.0),
])

# In statures from the ankle: heel, sole, toe, instep.
_SHOE = np.array([
    -0.024 + 0.012j, -0.036 - 0.022j, -0.032 - 0.045j, 0.072 - 0.045j, 0.108 - 0.038j,
    0.112 - 0.024j, 0.098 - 0.014j, 0.058 - 0.005j, 0.022 + 0.016j,
])

# In head heights from the top of the neck, level with the chin; then how much hair grows there.
_HEAD, _HAIRY = np.array([
    (0.00 + 0.06j, 0.0), (0.33 - 0.01j, 0.0), (0.43 + 0.06j, 0.0), (0.46 + 0.24j, 0.0),
    (0.53 + 0.35j, 0.0), (0.47 + 0.52j, 0.0), (0.47 + 0.70j, 0.7), (0.38 + 0.88j, 0.8),
    (0.21 + 0.98j, 0.4), (0.02 + 1.00j, 0.3), (-0.19 + 0.96j, 0.6), (-0.35 + 0.83j, 1.0),
    (-0.43 + 0.62j, 1.0), (-0.39 + 0.40j, 1.0), (-0.27 + 0.20j, 0.7),
]).T
_EAR = 0.02 + 0.5j
# fmt: on


def outlines(person: Person, poses: Poses) -> list[Complex[np.ndarray, "t _points"]]:
    """The polygons that together cover the walker, frame by frame."""
    legs = _legs(person, poses)
    parts = [_trunk(person, poses), _head(person, poses), *_arms(person, poses), *legs]
    parts.extend(_shoes(person, poses))
    if person.outfit.hair_length:
        parts.append(_long_hair(person, poses))
    if person.outfit.hem:
        parts.append(_skirt(person, poses, legs))
    return parts


def _trunk(person: Person, poses: Poses) -> Complex[np.ndarray, "t points"]:
    build = person.build
    level, front, back, belly, bust, seat, upper_back = _TRUNK.T
    slack = person.outfit.top_slack * (level < 1)
    front = build.trunk_girth * front + build.belly * belly + build.bust * bust + slack
    back = build.trunk_girth * back + build.seat * seat + build.upper_back * upper_back + slack
    spine = _spine(person, poses, level)
    forward = _turn(poses.trunk)[:, None] * _turn(-person.gait.stoop * level.clip(0))
    return np.hstack([spine + front * forward, (spine - back * forward)[:, ::-1]])


def _spine(
    person: Person, poses: Poses, levels: Float[np.ndarray, " levels"]
) -> Complex[np.ndarray, "t levels"]:
    build = person.build
    length = 1 - build.head - build.neck - build.hip_height
    curve = _UP * length * levels * _turn(-person.gait.stoop * levels.clip(0) ** 2 / 2)
    return _turn(poses.trunk)[:, None] * curve


def _on_head(
    person: Person, poses: Poses, shape: Complex[np.ndarray, " points"]
) -> Complex[np.ndarray, "t points"]:
    neck = _UP * person.build.neck * _turn(poses.trunk - 2 * person.gait.stoop)
    origin = _spine(person, poses, np.ones(1)) + neck[:, None]
    return origin + person.build.head * shape * _turn(poses.head)[:, None]


def _head(person: Person, poses: Poses) -> Complex[np.ndarray, "t points"]:
    outward = (_HEAD - _EAR) / abs(_HEAD - _EAR)
    return _on_head(person, poses, _HEAD + person.outfit.hair_volume * _HAIRY * outward)


def _long_hair(person: Person, poses: Poses) -> Complex[np.ndarray, "t points"]:
    back = -0.45 - person.outfit.hair_volume
    fall = _DOWN * person.outfit.hair_length
    shape = [0, back + 0.1j, back - 0.06 + 0.5 * fall, back - 0.04 + 0.9 * fall, back / 2 + fall]
    return _on_head(person, poses, _EAR + np.array(shape))


def _arms(person: Person, poses: Poses) -> Complex[np.ndarray, "2 t points"]:
    chin = 1 - person.build.head
    shoulder = _spine(person, poses, np.array([_SHOULDER_LEVEL])) - _SHOULDER_SETBACK
    arms = _limbs(
        _ARM,
        upper=_UPPER_ARM * chin * _DOWN * _turn(poses.upper_arm),
        lower=_FOREARM_AND_HAND * chin * _DOWN * _turn(poses.forearm),
        girth=person.build.limb_girth,
        slack=person.outfit.top_slack / 2,
    )
    return shoulder + _SHOULDER_REACH * poses.upper_arm[..., None] + arms


def _leg_bones(person: Person, poses: Poses) -> Complex[np.ndarray, "2 2 t"]:
    """From hip to knee and from knee to ankle, for each side."""
    lengths = person.build.hip_height - _ANKLE_HEIGHT - np.array([[0], [_FAR_FOOT_RISE]])
    return lengths / 2 * _DOWN * _turn(np.stack([poses.thigh, poses.shank]))


def _legs(person: Person, poses: Poses) -> Complex[np.ndarray, "2 t points"]:
    thigh, shank = _leg_bones(person, poses)
    return _limbs(_LEG, thigh, shank, person.build.limb_girth, person.outfit.trouser_slack)


def _shoes(person: Person, poses: Poses) -> Complex[np.ndarray, "2 t points"]:
    ankle = _leg_bones(person, poses).sum(axis=0)
    return ankle[..., None] + person.build.foot * _SHOE * _turn(poses.foot)[..., None]


def _skirt(
    person: Person, poses: Poses, legs: Complex[np.ndarray, "2 t leg_points"]
) -> Complex[np.ndarray, "t points"]:
    """A skirt or the tail of a coat: it hangs from the hips, and the legs push it open."""
    build, outfit = person.build, person.outfit
    hem = -outfit.hem * (build.hip_height - _ANKLE_HEIGHT) / 2
    covered = np.where(legs.imag > hem, legs.real, 0)
    hips = _HIP_DEPTH * build.trunk_girth + outfit.top_slack
    front = np.maximum(covered.max(axis=(0, 2)), hips) + outfit.flare
    back = np.minimum(covered.min(axis=(0, 2)), -hips - build.seat) - outfit.flare
    waistband = _turn(poses.trunk)[:, None] * np.array([hips + 0.06j, -hips - build.seat + 0.04j])
    edge = np.column_stack([back, (back + front) / 2, front])
    return np.hstack([waistband, edge + _UP * (hem + _HEM_LIFT * (abs(edge) - hips))])


def _limbs(
    profile: Float[np.ndarray, "levels 4"],
    upper: Complex[np.ndarray, "2 t"],
    lower: Complex[np.ndarray, "2 t"],
    girth: float,
    slack: float,
) -> Complex[np.ndarray, "2 t points"]:
    """Flesh and cloth around two jointed bones that start at the origin."""
    level, front, back, looseness = profile.T
    upper, lower = upper[..., None], lower[..., None]
    bone = np.minimum(level, 1) * upper + np.maximum(level - 1, 0) * lower
    along = (level <= 1) * upper + (level >= 1) * lower
    forward = _UP * along / abs(along)
    ahead = bone + (girth * front + slack * looseness) * forward
    behind = bone - (girth * back + slack * looseness) * forward
    return np.concatenate([behind, ahead[..., ::-1]], axis=-1)


def _turn(degrees: Float[np.ndarray, "*shape"]) -> Complex[np.ndarray, "*shape"]:
    return np.exp(1j * np.radians(degrees))
