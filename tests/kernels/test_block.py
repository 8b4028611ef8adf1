"""One convolutional stage: the plain form against SciPy, and the fast form against the plain."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.signal import correlate

from odr_jax import kernels
from odr_jax.models.layers import conv_stage as plain_stage

SLOPE = 0.1
SHAPES = {
    "patches": ((3, 16, 12, 1), 7),
    "patches, odd sides, colour": ((2, 11, 9, 3), 9),
    "patches, even kernel": ((1, 7, 8, 2), 4),
    "patches, one row": ((2, 1, 8, 1), 7),
    "winograd 5": ((2, 16, 12, 8), 5),
    "winograd 5, odd sides": ((5, 11, 9, 8), 5),
    "winograd 3, half a tile over": ((1, 6, 10, 8), 3),
    "winograd 3, one pixel": ((2, 1, 1, 8), 3),
    "winograd, even kernel": ((2, 9, 8, 8), 2),
}


def fast_stage(maps, kernel, bias, slope):
    return kernels.conv_block([(kernel, bias)], maps, slope, train=True)


def arguments(shape, size, filters=6):
    rng = np.random.default_rng(0)
    shapes = shape, (size, size, shape[-1], filters), (filters,)
    return [jnp.asarray(rng.normal(size=shape), jnp.float32) for shape in shapes]


@partial(jax.jit, static_argnums=0)
def value_and_gradients(stage, *arguments):
    outputs, pull_back = jax.vjp(partial(stage, slope=SLOPE), *arguments)
    return outputs, *pull_back(jnp.cos(jnp.arange(outputs.size)).reshape(outputs.shape))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("stage", [plain_stage, fast_stage])
@pytest.mark.parametrize(("channels", "size"), [(1, 7), (8, 5), (8, 3)])
def test_stage_is_the_papers_convolution_activation_and_pool(stage, channels, size):
    maps, kernel, bias = map(np.asarray, arguments((1, 9, 7, channels), size))
    padded = np.pad(maps[0], [(size // 2,) * 2, (size // 2,) * 2, (0, 0)])
    filtered = [correlate(padded, one, "valid") for one in np.moveaxis(kernel, -1, 0)]
    convolved = np.concatenate(filtered, axis=-1) + bias
    activated = np.where(convolved > 0, convolved, SLOPE * convolved)
    expected = [
        [activated[y : y + 2, x : x + 2].max(axis=(0, 1)) for x in range(0, 7, 2)]
        for y in range(0, 9, 2)
    ]
    assert_close(jax.jit(partial(stage, slope=SLOPE))(maps, kernel, bias)[0], expected)


@pytest.mark.parametrize(("shape", "size"), SHAPES.values(), ids=SHAPES)
def test_fast_equals_plain_in_value_and_gradients(shape, size):
    given = arguments(shape, size)
    fast, plain = (value_and_gradients(stage, *given) for stage in (fast_stage, plain_stage))
    for actual, expected in zip(fast, plain, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize(("channels", "size"), [(1, 7), (8, 5)])
def test_a_tie_at_zero_sends_the_gradient_where_the_plain_stage_does(channels, size):
    maps, kernel, bias = arguments((1, 9, 8, channels), size)
    given = 0 * maps, kernel, 0 * bias
    fast, plain = (value_and_gradients(stage, *given) for stage in (fast_stage, plain_stage))
    for actual, expected in zip(fast, plain, strict=True):
        assert_close(actual, expected)
