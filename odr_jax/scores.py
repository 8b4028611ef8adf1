"""What goes into and comes out of any method's `predict`."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

Variables = dict[str, Any]
"""Nested dictionaries of arrays: "params", and a network's other collections."""


class Scores(NamedTuple):
    """What a method says of some rows, before calibration. What it does not give is None."""

    age: Float[np.ndarray, " n"]
    male: Float[np.ndarray, " n"] | None = None
    """Above zero for male."""
    exceedance: Float[np.ndarray, "n thresholds"] | None = None
    """The probability of being above each threshold of the spec's `scale`."""
    outputs: Float[np.ndarray, "n outputs"] | None = None
    """What a network's objective decodes."""
    features: Float[np.ndarray, "n features"] | None = None
    """A network's last hidden layer."""
