"""Runs a branch of convolutional stages on a CPU a few samples at a time, to stay in cache."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PyTree

from odr_jax.models.fast_stage import fast_stage, suits, transform
from odr_jax.models.plain_stage import plain_stage

Run = Callable[[str, Float[Array, "n h w c"], range], Float[Array, "n rows columns f"]]
"""Passes maps through some stages of the named part."""
Branch = Callable[[Run, Float[Array, "n h w c"], range], Float[Array, "n rows columns f"]]
"""Wires parts together, from the images through all the stages."""
_Params = Mapping[str, Mapping[str, Array]]

_GROUP = 6  # samples that pass through the whole branch together
_CHUNK_VALUES = 400_000  # of one convolution's output: about what a core's cache holds


def stage_name(part: str, stage: int) -> str:
    """The key of a stage's parameters."""
    return f"{part}_conv{stage + 1}"


def fast_branch(
    branch: Branch,
    params: _Params,
    images: Float[Array, "n h w c"],
    stages: range,
    slope: float,
    train: bool,
) -> Float[Array, "n rows columns f"]:
    """The branch's maps: from the tuned stages on a CPU, and from the plain ones elsewhere."""
    dtype = jnp.result_type(images, *jax.tree.leaves(params))
    params, images = jax.tree.map(lambda array: jnp.asarray(array, dtype), (params, images))
    return run_branch(params, transform_kernels(params), images, branch, stages, slope, train)


@jax.jit
def transform_kernels(params: _Params) -> dict[str, Array]:
    """The weights of those stages that have a tuned form. Only a CPU uses them."""

    def tuned(params: _Params) -> dict[str, Array]:
        kernels = {name: _widened(layer["kernel"]) for name, layer in params.items()}
        return {name: transform(kernel) for name, kernel in kernels.items() if suits(kernel)}

    return lax.platform_dependent(params, cpu=tuned, default=lambda p: tuned(lax.stop_gradient(p)))


@partial(jax.jit, static_argnames=("branch", "stages", "slope", "train"))
def run_branch(
    params: _Params,
    weights: dict[str, Array],
    images: Array,
    branch: Branch,
    stages: range,
    slope: float,
    train: bool,
) -> Array:
    """`fast_branch`, given the transformed kernels."""

    def plain(params: _Params, _: dict[str, Array], images: Array) -> Array:
        def run(part: str, maps: Array, stages: range) -> Array:
            for stage in stages:
                maps = plain_stage(maps, **params[stage_name(part, stage)], slope=slope)
            return maps

        return branch(run, images, stages)

    def tuned(*arrays: PyTree) -> Array:
        params, weights, samples = _varying_alike(jax.tree.map(_widened, arrays))
        run = partial(_run_tuned, params, weights, slope)
        # Groups spare memory for the maps between stages, which training has to keep anyway.
        group = len(samples) if train or len(weights) < len(params) else _GROUP
        maps = in_chunks([lambda some: branch(run, some, stages)], samples, at_most=group)
        return maps.astype(images.dtype)

    return lax.platform_dependent(params, weights, images, cpu=tuned, default=plain)


def _run_tuned(
    params: _Params, weights: dict[str, Array], slope: float, part: str, maps: Array, stages: range
) -> Array:
    # Two stages share a loop. A third has so few tiles that it wants more samples at a time.
    together = 2 if len(weights) == len(params) else 1
    for start in range(0, len(stages), together):
        names = [stage_name(part, stage) for stage in stages[start : start + together]]
        if names[0] in weights:
            steps = [
                partial(fast_stage, weights=weights[name], bias=params[name]["bias"], slope=slope)
                for name in names
            ]
            values = math.prod(maps.shape[1:3]) * len(params[names[0]]["bias"])
            maps = in_chunks(steps, maps, at_most=_CHUNK_VALUES // values)
        else:  # XLA's own convolution has a very slow gradient inside a loop
            maps = plain_stage(maps, **params[names[0]], slope=slope)
    return maps


def _widened(array: Array) -> Array:
    """In half precision, Winograd's rounding error would swamp the result."""
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))


def in_chunks(steps: Sequence[Callable[[Array], Array]], samples: Array, at_most: int) -> Array:
    """Applies the steps, one after the other, to equal chunks of the samples."""
    apply = partial(reduce, lambda maps, step: step(maps), steps)
    n = len(samples)
    size = max((size for size in range(1, min(n, at_most) + 1) if n % size == 0), default=1)
    if size == n:
        return apply(samples)
    return lax.collapse(lax.map(apply, samples.reshape(n // size, size, *samples.shape[1:])), 0, 2)


def _varying_alike(arrays: PyTree) -> PyTree:
    """The same values, typed under `shard_map` as varying over the same devices.

    A custom gradient must have its argument's type, and that of a replicated kernel varies with
    the samples. Adding an empty sum lets JAX insert the cast, and the `psum` that transposes it.
    """
    nothing = sum(lax.stop_gradient(array)[:0].sum() for array in jax.tree.leaves(arrays))
    return jax.tree.map(lambda array: array + nothing, arrays)
