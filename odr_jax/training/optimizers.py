"""Optax optimisers and learning-rate schedules, by their config names."""

import optax

_WARM_UP = 0.15  # share of a one-cycle run in which the rate rises


def schedule(name: str, peak: float, total_steps: int) -> optax.Schedule:
    """A "constant" rate, or "one_cycle": a linear rise to `peak` and a cosine fall."""
    if name == "constant":
        return optax.constant_schedule(peak)
    warm_up = int(_WARM_UP * total_steps)
    return optax.warmup_cosine_decay_schedule(peak / 25, peak, warm_up, total_steps, peak / 1000)


def optimizer(
    name: str, rate: optax.ScalarOrSchedule, beta1: float, beta2: float, weight_decay: float
) -> optax.GradientTransformation:
    """Either "adam", whose decay is added to the gradient as in the paper, or "adamw"."""
    if name == "adamw":
        return optax.adamw(rate, beta1, beta2, weight_decay=weight_decay)
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.adam(rate, beta1, beta2))
