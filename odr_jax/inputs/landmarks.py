"""The eye centres in a .pts file of facial landmarks."""

import re
from pathlib import Path

import numpy as np
from jaxtyping import Float

from odr_jax.errors import InputError
from odr_jax.spreadsheets import read_text

_NUMBER = r"([-+]?\d+\.?\d*(?:[eE][-+]?\d+)?)"
_POINT = re.compile(rf"^[ \t]*{_NUMBER}[ \t,]+{_NUMBER}\s*$", re.MULTILINE)


def read_eyes(path: Path) -> Float[np.ndarray, "2 2"]:
    """The (x, y) of the eye on the picture's left, and then of the other.

    The file holds 68 points in FG-NET's or iBUG's order, or 2 or 5 that start with the eyes.
    """
    if not path.is_file():
        raise InputError(f"the landmarks {path} do not exist. Correct the path.")
    points = np.array(_POINT.findall(read_text(path)), float)
    if len(points) not in (2, 5, 68):
        raise InputError(f"{path} holds {len(points)} points, where 2, 5 or 68 are needed.")
    eyes = _eyes_of_68(points) if len(points) == 68 else points[:2]
    if np.linalg.norm(eyes[0] - eyes[1]) < 2:
        raise InputError(f"{path} puts both eyes in one place. Give the points in pixels.")
    return eyes[np.argsort(eyes[:, 0])]


def _eyes_of_68(points: Float[np.ndarray, "68 2"]) -> Float[np.ndarray, "2 2"]:
    # Both orders have 68 points. Only in FG-NET's do 31 and 36 lie amid the four before each.
    pupils = points[[31, 36]]
    outlines = np.stack([points[27:31].mean(axis=0), points[32:36].mean(axis=0)])
    if np.linalg.norm(pupils - outlines, axis=1).max() < 0.3 * np.linalg.norm(
        pupils[0] - pupils[1]
    ):
        return pupils
    return np.stack([points[36:42].mean(axis=0), points[42:48].mean(axis=0)])
