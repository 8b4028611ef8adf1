"""The fast networks under JAX's transformations, against the plain ones."""

from functools import partial

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

from odr_jax.kernels import block
from odr_jax.models import CNN, GLCNN

KEY = jax.random.key(0)
# Two stages: one over patches and one by Winograd.
FAST = CNN(3, filters=(6, 8), kernel_sizes=(7, 5), hidden=(16,), fast=True)
PLAIN = FAST.clone(fast=False)


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def loss(module, variables, images):
    return (module.apply(variables, images) ** 2).sum()


def assert_close(actual, expected):
    for left, right in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(left, right, rtol=0, atol=1e-4 * np.abs(right).max())


@pytest.fixture(scope="module")
def images():
    return noise(2 * jax.device_count(), 13, 10, 3)


@pytest.fixture(scope="module")
def variables(images):
    return jax.jit(PLAIN.init)(KEY, images)


@pytest.fixture(scope="module")
def gradient(variables, images):
    return jax.jit(jax.grad(partial(loss, PLAIN)))(variables, images)


def test_glcnn_on_a_flat_background():
    images = np.pad(noise(3, 37, 8, 1), [(0, 0), (4, 4), (17, 17), (0, 0)])
    fast = GLCNN(5, filters=(6, 8, 8), hidden=(16,), fast=True)
    plain = fast.clone(fast=False)
    variables = jax.jit(plain.init)(KEY, images)
    run = jax.jit(jax.value_and_grad(loss, argnums=1), static_argnums=0)
    assert_close(run(fast, variables, images), run(plain, variables, images))


@pytest.mark.parametrize("train", [False, True])
def test_samples_in_groups_and_chunks(monkeypatch, train):
    monkeypatch.setattr(block, "_CHUNK_VALUES", 2 * 32 * 32 * 8)
    images = noise(12, 32, 32, 1)
    fast = CNN(3, filters=(8, 2, 2), kernel_sizes=(3, 3, 3), hidden=(), fast=True)
    variables = jax.jit(fast.init)(KEY, images)

    def total(variables, module):
        return (module.apply(variables, images, train) ** 2).sum()

    run = jax.jit(jax.value_and_grad(total), static_argnums=1)
    assert_close(run(variables, fast), run(variables, fast.clone(fast=False)))


def test_a_stage_with_no_tuned_form_runs_plain_among_tuned_ones(images):
    mixed = FAST.clone(kernel_sizes=(3, 7))
    variables = jax.jit(mixed.init)(KEY, images)
    run = jax.jit(loss, static_argnums=0)
    assert_close(run(mixed, variables, images), run(mixed.clone(fast=False), variables, images))


def test_half_precision_rounds_no_worse_than_in_the_plain_network(variables, images):
    narrow = jax.tree.map(lambda array: array.astype(jax.numpy.bfloat16), (variables, images))
    exact = jax.jit(PLAIN.apply)(variables, images)
    fast, plain = (jax.jit(module.apply)(*narrow) for module in (FAST, PLAIN))
    assert fast.dtype == plain.dtype == jax.numpy.bfloat16
    assert np.linalg.norm(fast - exact) < 1.5 * np.linalg.norm(plain - exact)


def test_images_with_other_channels_than_the_weights_are_refused(variables, images):
    with pytest.raises(ValueError, match="1 channels, and the weights were made for 3"):
        FAST.apply(variables, images[..., :1])


def test_a_single_sample_with_every_gradient():
    image = noise(1, 32, 32, 1)  # 512 features: two blocks of the dense kernel
    variables = jax.jit(PLAIN.init)(KEY, image)
    run = jax.jit(jax.value_and_grad(loss, argnums=(1, 2)), static_argnums=0)
    assert_close(run(FAST, variables, image), run(PLAIN, variables, image))


def test_eager_gradients_repeat_bit_for_bit(variables, images, gradient):
    first, second = (jax.grad(partial(loss, FAST))(variables, images) for _ in range(2))
    assert_close(first, gradient)
    jax.tree.map(np.testing.assert_array_equal, first, second)


def test_vmap_gives_gradients_by_sample(variables, images, gradient):
    by_sample = jax.jit(jax.vmap(jax.grad(partial(loss, FAST)), (None, 0)))
    grads = by_sample(variables, images[:, None])
    assert_close(jax.tree.map(lambda grad: grad.sum(axis=0), grads), gradient)


def test_vmap_runs_an_ensemble(variables, images):
    members = jax.tree.map(lambda leaf: np.stack([leaf, -leaf]), variables)
    fast, plain = (jax.jit(jax.vmap(module.apply, (0, None))) for module in (FAST, PLAIN))
    assert_close(fast(members, images), plain(members, images))


def test_forward_mode_on_the_plain_network_agrees_with_reverse_mode(variables, images):
    direction = np.cos(100 * images)
    _, change = jax.jvp(jax.jit(partial(loss, PLAIN, variables)), (images,), (direction,))
    grad = jax.jit(jax.grad(partial(loss, FAST, variables)))(images)
    assert_close(change, np.vdot(grad, direction))


@pytest.mark.parametrize("check_vma", [True, False])
def test_shard_map(variables, images, gradient, check_vma):
    def summed_gradient(variables, share):
        grads = jax.grad(partial(loss, FAST))(variables, share)
        return grads if check_vma else jax.lax.psum(grads, "batch")

    mapped = jax.shard_map(
        summed_gradient,
        mesh=Mesh(np.array(jax.devices()), ("batch",)),
        in_specs=(PartitionSpec(), PartitionSpec("batch")),
        out_specs=PartitionSpec(),
        check_vma=check_vma,
    )
    assert_close(jax.jit(mapped)(variables, images), gradient)


def test_pmap(variables, images, gradient):
    def summed_gradient(variables, share):
        return jax.lax.psum(jax.grad(partial(loss, FAST))(variables, share), "batch")

    mapped = jax.pmap(summed_gradient, "batch", in_axes=(None, 0), out_axes=None)
    assert_close(mapped(variables, images.reshape(-1, 2, *images.shape[1:])), gradient)


def test_an_exported_network_gives_the_plain_logits(variables, images):
    exported = jax.export.export(jax.jit(FAST.apply), platforms=("cpu", "cuda"))(variables, images)
    assert_close(exported.call(variables, images), jax.jit(PLAIN.apply)(variables, images))


def test_both_forms_start_from_the_same_parameters(variables, images):
    jax.tree.map(np.testing.assert_array_equal, jax.jit(FAST.init)(KEY, images), variables)


@pytest.mark.parametrize(
    ("module", "platform", "is_plain"),
    [(FAST, "cpu", False), (FAST, "cuda", True), (FAST, "tpu", True), (PLAIN, "cpu", True)],
)
def test_the_platform_chooses_the_stage(variables, images, module, platform, is_plain):
    traced = jax.jit(jax.grad(partial(loss, module))).trace(variables, images)
    program = traced.lower(lowering_platforms=(platform,)).as_text()
    assert ("stablehlo.convolution" in program) == is_plain
    assert ("stablehlo.optimization_barrier" in program) != is_plain
