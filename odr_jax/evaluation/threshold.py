"""How well a model tells who has reached an age. Those below it are called minors."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from odr_jax.evaluation.outcome import Outcome

_CUT_OFFS = (0.5, 0.75, 0.9, 0.99)
_BINS = 10


def score_threshold(outcome: Outcome, years: int) -> dict[str, Any]:
    """Error rates by the predicted age, and by the calibrated probability where there is one."""
    adult, predictions = outcome.ages >= years, outcome.predictions
    scores = {
        "years": years,
        "minors": int(np.sum(~adult)),
        "adults": int(np.sum(adult)),
        **_error_rates(adult, predictions.age >= years),
    }
    if not (rows := predictions.knows_over(years)).any():
        return scores
    adult, chance = adult[rows], predictions[rows].over(years)
    return scores | {
        "by_probability": [{"cut_off": c, **_error_rates(adult, chance >= c)} for c in _CUT_OFFS],
        "brier": float(np.mean((chance - adult) ** 2)),
        "calibration": _calibration(adult, chance),
    }


def _error_rates(
    adult: Bool[np.ndarray, " n"], passed: Bool[np.ndarray, " n"]
) -> dict[str, float | None]:
    mistakes = {
        "minors_taken_for_adults": passed[~adult],
        "adults_taken_for_minors": ~passed[adult],
    }
    return {name: float(made.mean()) if len(made) else None for name, made in mistakes.items()}


def _calibration(
    adult: Bool[np.ndarray, " n"], chance: Float[np.ndarray, " n"]
) -> list[dict[str, float]]:
    tenth = np.minimum(chance * _BINS, _BINS - 1).astype(int)
    return [
        {
            "count": int(rows.sum()),
            "probability": float(chance[rows].mean()),
            "observed": float(adult[rows].mean()),
        }
        for rows in (tenth == np.unique(tenth)[:, None])
    ]
