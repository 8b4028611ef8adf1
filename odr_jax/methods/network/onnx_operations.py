"""Respells the few operations that jax2onnx lacks, or writes in a form that ONNX Runtime lacks."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import ClosedJaxpr, Literal
from jaxtyping import Array

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def evaluate(traced: ClosedJaxpr, *arguments: Array) -> list[Array]:
    """Runs a traced function with its calls inlined and those operations replaced."""
    jaxpr = traced.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True))

    def read(variable: Any) -> Array:
        return variable.val if isinstance(variable, Literal) else values[variable]

    for step in jaxpr.eqns:
        primitive, inputs = step.primitive, map(read, step.invars)
        if primitive.name in _CALLS:
            results = evaluate(step.params[_CALLS[primitive.name]], *inputs)
        else:
            results = _RESPELT.get(primitive.name, primitive.bind)(*inputs, **step.params)
        values.update(
            zip(step.outvars, results if primitive.multiple_results else [results], strict=True)
        )
    return list(map(read, jaxpr.outvars))


def _window_maximum(
    x: Array,
    window_dimensions: tuple[int, ...],
    window_strides: tuple[int, ...],
    padding: tuple[tuple[int, int], ...],
    **dilations: tuple[int, ...],
) -> Array:
    if any(gap != 1 for gaps in dilations.values() for gap in gaps):
        raise NotImplementedError("it has a dilated max-pool")
    windows = zip(window_dimensions, window_strides, padding, strict=True)
    for axis, (size, stride, (before, after)) in enumerate(windows):
        if (size, stride) == (1, 1):
            continue
        # Copies of the edge leave each maximum as it is, and jax2onnx cannot pad a free batch.
        first, last = (lax.index_in_dim(x, place, axis) for place in (0, -1))
        x = lax.concatenate([first] * before + [x] + [last] * after, axis)
        span = x.shape[axis] - size + 1
        cells = (lax.slice_in_dim(x, start, start + span, stride, axis) for start in range(size))
        x = functools.reduce(lax.max, cells)
    return x


def _running_product(x: Array, axis: int, reverse: bool) -> Array:
    """Each round doubles the number of factors that every place holds."""
    x = jnp.moveaxis(jnp.flip(x, axis) if reverse else x, axis, 0)
    for power in range((len(x) - 1).bit_length()):
        x = jnp.concatenate([x[: 2**power], x[2**power :] * x[: -(2**power)]])
    x = jnp.moveaxis(x, 0, axis)
    return jnp.flip(x, axis) if reverse else x


def _stack(*parts: Array, axis: int) -> Array:
    return lax.concatenate([lax.expand_dims(part, [axis]) for part in parts], axis)


def _unstack(x: Array, axis: int) -> list[Array]:
    return [lax.index_in_dim(x, place, axis, keepdims=False) for place in range(x.shape[axis])]


_RESPELT: dict[str, Callable[..., Any]] = {
    "reduce_window_max": _window_maximum,
    "cumprod": _running_product,
    "stack": _stack,
    "unstack": _unstack,
}
