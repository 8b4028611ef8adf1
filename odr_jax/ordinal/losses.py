"""The losses of Zhu et al., section 3.3, and CORN. Each returns one value a sample."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, Shaped

from odr_jax.constants import EMD_WEIGHT


def cross_entropy(
    logits: Float[ArrayLike, "*batch thresholds"], targets: Shaped[ArrayLike, "*batch thresholds"]
) -> Float[Array, "*batch"]:
    """Binary cross-entropy summed over the K-1 classifiers (Eq. 3), computed from logits."""
    return optax.sigmoid_binary_cross_entropy(_widen(logits), _widen(targets)).sum(axis=-1)


def squared_emd(
    predicted: Shaped[ArrayLike, "*batch bins"], target: Shaped[ArrayLike, "*batch bins"]
) -> Float[Array, "*batch"]:
    """Squared earth mover's distance between distributions over ordered bins (Eq. 5).

    >>> float(squared_emd(jnp.array([1, 0, 0]), jnp.array([0, 0, 1])))
    2.0
    """
    return jnp.square(jnp.cumsum(_widen(predicted) - _widen(target), axis=-1)).sum(axis=-1)


def odl(
    logits: Float[ArrayLike, "*batch thresholds"],
    targets: Shaped[ArrayLike, "*batch thresholds"],
    emd_weight: Float[ArrayLike, ""] | int = EMD_WEIGHT,
) -> Float[Array, "*batch"]:
    """The ordinal distribution loss: cross-entropy plus λ times EMD² (Eq. 6).

    The two distributions are softmaxes of the sigmoid outputs and of the 0/1 targets (Eq. 4).
    """
    predicted = jax.nn.softmax(jax.nn.sigmoid(_widen(logits)))
    target = jax.nn.softmax(_widen(targets))
    return cross_entropy(logits, targets) + emd_weight * squared_emd(predicted, target)


def corn(
    logits: Float[ArrayLike, "*batch thresholds"], targets: Shaped[ArrayLike, "*batch thresholds"]
) -> Float[Array, "*batch"]:
    """Cross-entropy over the questions that a sample reaches: up to its first "no" (Shi et al.).

    coral-pytorch divides a batch's sum by the number of questions reached, not of samples.
    """
    targets = _widen(targets)
    reached = jnp.roll(targets, 1, axis=-1).at[..., 0].set(1)
    return jnp.sum(reached * optax.sigmoid_binary_cross_entropy(_widen(logits), targets), axis=-1)


def _widen(values: ArrayLike) -> Array:
    """At least float32: a sum over 90 ranks keeps barely two digits in bfloat16."""
    values = jnp.asarray(values)
    return values.astype(jnp.promote_types(values.dtype, jnp.float32))
