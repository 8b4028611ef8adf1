"""Optax optimisers and learning-rate schedules, by their config names."""

import optax

_WARM_UP = 0.15  # share of a one-cycle run in which the rate rises
_STEP_FACTOR = 0.1


def schedule(name: str, peak: float, total_steps: int, decay_steps: int) -> optax.Schedule:
    """A "constant" rate; "step", a tenth every `decay_steps`; or "one_cycle", a rise and a fall."""
    if name == "constant":
        return optax.constant_schedule(peak)
    if name == "step":
        return optax.exponential_decay(peak, decay_steps, _STEP_FACTOR, staircase=True)
    warm_up = int(_WARM_UP * total_steps)
    return optax.warmup_cosine_decay_schedule(peak / 25, peak, warm_up, total_steps, peak / 1000)


def optimizer(
    name: str, rate: optax.ScalarOrSchedule, beta1: float, beta2: float, weight_decay: float
) -> optax.GradientTransformation:
    """With "adam" and "sgd" the decay is added to the gradient, as in the paper; not "adamw"."""
    if name == "adamw":
        return optax.adamw(rate, beta1, beta2, weight_decay=weight_decay)
    descent = optax.sgd(rate, momentum=beta1) if name == "sgd" else optax.adam(rate, beta1, beta2)
    return optax.chain(optax.add_decayed_weights(weight_decay), descent)
