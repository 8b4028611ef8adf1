"""The validation rows choose the epoch, and still give answers that are fit to calibrate on."""

import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Integer

from odr_jax.ordinal.bounds import distance, validation_error
from odr_jax.scores import Scores, Variables

_PARTS = 5


@dataclasses.dataclass(frozen=True)
class Validation:
    predict: Callable[[Variables], Scores]
    age_bounds: Float[np.ndarray, "n 2"]
    people: Integer[np.ndarray, " n"]

    def error(self, scores: Scores) -> dict[str, float]:
        return validation_error(self.age_bounds, scores.age)

    def cross_fit(self, kept: dict[str, np.ndarray], scores: Scores) -> dict[str, np.ndarray]:
        """What is kept after one more epoch's scores: "age", any "exceedance", and "errors".

        The epoch that some rows chose errs less on them than on new people, so ranges that were
        calibrated there would be too narrow. The people are therefore dealt into parts, and each
        part keeps its answers from the epoch that had the least error on the other parts.
        """
        parts = np.unique(self.people, return_inverse=True)[1] % _PARTS
        others = parts[None, :] != np.arange(_PARTS)[:, None]
        errors = np.where(others, distance(self.age_bounds, scores.age), 0).sum(axis=1)
        least = kept.get("errors", np.full(_PARTS, np.inf))
        # One person alone has nobody to choose, and keeps the latest answers.
        stays = ((errors >= least) & others.any(axis=1))[parts]
        answers = {"age": scores.age, "exceedance": scores.exceedance}
        new = {name: np.array(x) for name, x in answers.items() if x is not None}
        for name in new.keys() & kept.keys():
            new[name][stays] = kept[name][stays]
        return new | {"errors": np.minimum(errors, least)}
