"""The convolutions that no pool follows, against XLA's."""

from functools import partial

import jax
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from odr_jax import kernels
from odr_jax.models import VGG16
from odr_jax.models.layers import convolution


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)


def test_the_fast_convolution_has_the_plain_values_and_gradients():
    def results(convolve, maps, kernel):
        outputs, pull_back = jax.vjp(convolve, maps, kernel)
        return outputs, *pull_back(outputs)

    inputs, run = (noise(2, 50, 43, 16), noise(3, 3, 16, 8)), jax.jit(results, static_argnums=0)
    for pair in zip(run(kernels.convolution, *inputs), run(convolution, *inputs), strict=True):
        assert_close(*pair)


def test_the_fast_convolutions_gradient_is_summed_over_devices():
    def gradient(convolve, maps, kernel):
        return jax.grad(lambda kernel: (convolve(maps, kernel) ** 2).sum())(kernel)

    inputs, mesh = (noise(2, 6, 5, 16), noise(3, 3, 16, 4)), Mesh(jax.devices()[:2], "batch")
    shared = jax.shard_map(
        partial(gradient, kernels.convolution), mesh=mesh, in_specs=(P("batch"), P()), out_specs=P()
    )
    assert_close(jax.jit(shared)(*inputs), jax.jit(partial(gradient, convolution))(*inputs))


def along_time(signal, kernel, stride, padding, groups=1):
    options = {"dimension_numbers": ("NWC", "WIO", "NWC"), "feature_group_count": groups}
    return lax.conv_general_dilated(signal, kernel, (stride,), [padding], **options)


@pytest.mark.parametrize(("length", "size", "stride"), [(3, 3, 2), (14, 3, 2), (37, 10, 5)])
def test_strided_convolutions_equal_xlas(length, size, stride):
    inputs = noise(2, length, 4), noise(size, 4, 5), stride
    found = jax.jit(kernels.strided_convolution, static_argnums=2)(*inputs)
    assert_close(found, along_time(*inputs, (0, 0)))


def test_the_grouped_convolution_equals_xlas():
    signal, kernel = noise(2, 21, 6), noise(6, 32, 3)
    expected = along_time(signal, kernel.transpose(1, 2, 0), 1, (16, 15), groups=2)
    assert_close(jax.jit(kernels.grouped_convolution)(signal, kernel), expected)


def test_a_fast_vgg16_gives_the_plain_logits_by_other_means():
    plain, images = VGG16(3, stage_filters=(16, 4, 4, 4, 4), width=8), noise(2, 32, 32, 3)
    shapes = jax.eval_shape(plain.init, jax.random.key(0), images)
    variables = jax.tree.map(lambda like: noise(*like.shape) / 4, shapes)
    lowered = [jax.jit(m.apply).lower(variables, images) for m in (plain.clone(fast=True), plain)]
    assert ["stablehlo.optimization_barrier" in one.as_text() for one in lowered] == [True, False]
    assert_close(*(one.compile()(variables, images) for one in lowered))
