"""The rank scale: ages to K-1 yes-or-no targets, and answers back to years.

Only a network needs JAX to predict, so importing this module does not import it.
"""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Real

from odr_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class RankScale:
    """`count` ranks, `step` years apart, starting at the age `first`.

    >>> import jax.numpy as jnp
    >>> scale = RankScale(first=18.0, step=0.5, count=5)
    >>> scale.encode(jnp.array(19.0)).tolist()
    [True, True, False, False]
    >>> float(scale.decode(jnp.array([0.9, 0.8, 0.4, 0.1])))
    19.0
    """

    first: float
    step: float
    count: int

    def __post_init__(self) -> None:
        if self.step <= 0 or self.count < 2:
            raise InputError(f"{self} needs a positive step and at least two ranks.")

    @classmethod
    def from_ages(
        cls,
        ages: Real[Any, "..."],
        step: float = 1.0,
        youngest: float | None = None,
        oldest: float | None = None,
    ) -> "RankScale":
        """The scale that covers ages or bounds on multiples of `step`, unless ends are given."""
        low, high = float(np.min(ages)), float(np.max(ages))
        if np.isnan(low):
            raise InputError("Some ages are NaN. Leave those samples out.")
        if low == high:
            raise InputError(
                f"All training ages are equal ({low:g}), so there is nothing to learn. "
                "Add people of other ages."
            )
        first = round(low / step) * step if youngest is None else youngest
        last = high if oldest is None else oldest
        if first >= high or last <= low or (last < first and oldest is not None):
            raise InputError(
                f"A scale from {first:g} to {last:g} does not cover the training ages, {low:g} to "
                f"{high:g}. Correct scale.youngest and scale.oldest, or use a smaller scale.step."
            )
        count = round((last - first) / step) + 1
        if count < 2:
            raise InputError(
                f"A scale from {first:g} to {last:g} in steps of {step:g} has only one rank. "
                "Use a smaller scale.step, or widen scale.youngest and scale.oldest."
            )
        return cls(float(first), float(step), count)

    @property
    def ranks(self) -> Float[np.ndarray, " ranks"]:
        """The K ages that can be answered."""
        return self.first + self.step * np.arange(self.count)

    @property
    def thresholds(self) -> Float[np.ndarray, " thresholds"]:
        """The K-1 midpoints between ranks, so that an age counts as its nearest rank."""
        return self.ranks[:-1] + self.step / 2

    def encode(self, ages: Real[Any, "*batch"] | float) -> Bool[Any, "*batch thresholds"]:
        """Whether each age is above each rank but the last (Zhu et al., Eq. 1).

        Here and in `decode`, NumPy input is answered by NumPy: exactly, and with no compilation.
        """
        years = _as_array(ages)
        return years[..., None] > self.thresholds.reshape(*[1] * years.ndim, -1)

    def decode(self, exceedance: Float[Any, "*batch thresholds"]) -> Float[Any, "*batch"]:
        """The first rank, plus a step for each threshold more likely passed than not (Eq. 2)."""
        return self.first + self.step * (_as_array(exceedance) > 0.5).sum(axis=-1)


def class_probabilities(
    exceedance: Float[Any, "*batch thresholds"],
) -> Float[Any, "*batch thresholds+1"]:
    """The probability of each rank, from the probabilities of exceeding each.

    Independent classifiers can answer out of order, which would make a difference negative.
    Sorting puts them in order and leaves the number above 0.5 alone, so the distribution's
    median is the decoded age.

    >>> class_probabilities(np.array([0.25, 0.75])).tolist()
    [0.25, 0.5, 0.25]
    """
    import jax.numpy as jnp

    cumulative = jnp.sort(1 - jnp.asarray(exceedance), axis=-1)
    return jnp.diff(cumulative, axis=-1, prepend=0.0, append=1.0)


def _as_array(values: Any) -> Any:
    if isinstance(values, np.ndarray | np.generic):
        return np.asarray(values)
    import jax.numpy as jnp

    return jnp.asarray(values)
