"""Every network, with its default form, under JAX's transformations."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

from odr_jax.models import CNN, GLCNN, VGG16, DINOv2, SigLIP

SMALL = {"gender_head": True, "filters": (2, 3, 4), "hidden": (8,)}
GLOBAL = {"global_conv1", "global_conv2", "global_conv3"}
LOCAL = {f"{band}_conv{n}" for band in ("head", "body", "feet") for n in (1, 2)} | {"local_conv3"}
VGG = {f"conv{s}_{n}" for s in range(1, 6) for n in range(1, 3 if s < 3 else 4)}
NETWORKS = {
    "glcnn": (GLCNN(3, **SMALL), (17, 12, 1), GLOBAL | LOCAL),
    "cnn": (CNN(3, **SMALL), (17, 12, 1), GLOBAL),
    "vgg16": (VGG16(3, stage_filters=(4,) * 5, width=8), (33, 32, 1), VGG),
    "dinov2": (DINOv2(3, depth=1, width=16), (28, 14, 3), {"patches"}),
    "siglip": (SigLIP(3, depth=1, width=16), (32, 16, 3), {"patches"}),
}


class Case(NamedTuple):
    module: Any
    variables: dict
    images: np.ndarray
    convolutions: set[str]
    logits: np.ndarray
    grads: dict
    """Of `loss`."""


def loss(module, variables, images):
    """In training, so with dropout."""
    return (module.apply(variables, images, True, rngs={"dropout": jax.random.key(0)}) ** 2).sum()


def assert_close(found, expected):
    largest = max(np.abs(leaf).max() for leaf in jax.tree.leaves(expected))
    assert largest > 0
    jax.tree.map(partial(np.testing.assert_allclose, rtol=0, atol=1e-4 * largest), found, expected)


@pytest.fixture(scope="module", params=NETWORKS)
def case(request):
    (module, shape, convolutions), random = NETWORKS[request.param], np.random.default_rng(0)
    images = random.random((4, *shape), np.float32)
    shapes = jax.eval_shape(module.init, jax.random.key(0), images)
    variables = jax.tree.map(lambda like: random.standard_normal(like.shape, "f") / 4, shapes)
    logits = jax.jit(module.apply)(variables, images)
    grads = jax.jit(jax.grad(partial(loss, module)))(variables, images)
    return Case(module, variables, images, convolutions, *jax.device_get((logits, grads)))


def test_vmap_over_samples_gives_the_batchs_logits(case):
    by_sample = jax.jit(jax.vmap(case.module.apply, (None, 0)))
    assert_close(by_sample(case.variables, case.images[:, None])[:, 0], case.logits)


def test_forward_mode_agrees_with_reverse_mode(case):
    function = partial(loss, case.module, images=case.images)
    _, change = jax.jit(partial(jax.jvp, function))((case.variables,), (case.grads,))
    assert_close(change, sum(np.vdot(grad, grad) for grad in jax.tree.leaves(case.grads)))


def test_explicit_sharding_of_the_batch(case):
    with jax.set_mesh(jax.make_mesh((2,), ("batch",), axis_types=(AxisType.Explicit,))):
        images = jax.device_put(case.images, P("batch"))
        logits = jax.jit(case.module.apply)(case.variables, images)
        gradient = jax.jit(jax.grad(partial(loss, case.module)))
        for variables in (case.variables, jax.device_put(case.variables, P())):
            assert_close(gradient(variables, images), case.grads)
    assert logits.sharding.spec[0] == "batch"
    assert_close(logits, case.logits)


def test_every_convolution_is_captured(case):
    capture = partial(case.module.apply, capture_intermediates=True)
    seen = jax.eval_shape(capture, case.variables, case.images)[1]["intermediates"]
    layers = seen.get("encoder", seen)
    assert {name for name in layers if "conv" in name or name == "patches"} == case.convolutions
    assert all(layers[name]["__call__"][0].ndim >= 3 for name in case.convolutions)
    assert seen["features"][0].ndim == 2
