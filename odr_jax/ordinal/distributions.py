"""Distributions over the ranks, from ordinal outputs."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def class_probabilities(
    exceedance: Float[ArrayLike, "*batch thresholds"],
) -> Float[Array, "*batch thresholds+1"]:
    """The probability of each rank, from the probabilities of exceeding each.

    Independent classifiers can answer out of order, which would make a difference negative.
    Sorting puts them in order and leaves the number above 0.5 alone, so the distribution's
    median is the decoded age.

    >>> class_probabilities(jnp.array([0.25, 0.75])).tolist()
    [0.25, 0.5, 0.25]
    """
    cumulative = jnp.sort(1 - jnp.asarray(exceedance), axis=-1)
    return jnp.diff(cumulative, axis=-1, prepend=0.0, append=1.0)
