"""With plain gradient descent at rate 1, a step's change in the weights is the gradient."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree
from odr_jax.training.batches import Batches, Examples
from odr_jax.training.branches import SideBySide
from odr_jax.training.estimator import Estimator

from odr_jax.models import GLCNN
from odr_jax.ordinal import ODL, RankScale, odl
from odr_jax.training.augmentation import Augmentation
from odr_jax.training.devices import Devices, describe
from odr_jax.training.inference import Inference
from odr_jax.training.optimizers import optimizer
from odr_jax.training.step import Trainer

SHAPE, SCALE = (24, 16, 1), RankScale(10.0, 1.0, 8)
MODULE = GLCNN(
    num_outputs=7, gender_head=True, filters=(8,), kernel_sizes=(3,), hidden=(16,), dropout=0.0
)
ESTIMATOR = Estimator(MODULE, ODL(), SCALE, gender_head=True, gender_weight=2.0)
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (7, *SHAPE), np.uint8)
AGES, MALES = RANDOM.uniform(10, 17, 7), np.array([0, 1, np.nan, 1, 0, np.nan, 1])
EXAMPLES = Examples(IMAGES, AGES, MALES, np.arange(7))


def loss_and_gradient(count, parallel, **augmentation):
    devices = Devices(jax.devices()[:count])
    trainer = Trainer(ESTIMATOR, optax.sgd(1.0), Augmentation(**augmentation))
    state = trainer.start(SHAPE, devices)
    before = np.array(ravel_pytree(state.params)[0])
    batch = Batches(EXAMPLES, 7, devices.padded(7), seed=0)[0]
    state, loss = devices.training(trainer.step, parallel)(state, batch)
    return loss, before - ravel_pytree(state.params)[0]


@pytest.fixture(scope="module")
def plain():
    """The mean loss of the seven samples and its gradient, with no step, padding or devices."""

    def mean_loss(params):
        logits = MODULE.clone(fast=False).apply({"params": params}, IMAGES / np.float32(255))
        known = ~np.isnan(MALES)
        gender = optax.sigmoid_binary_cross_entropy(logits[known, -1], MALES[known])
        return (odl(logits[:, :-1], SCALE.encode(AGES)).sum() + 2 * gender.sum()) / 7

    params = Trainer(ESTIMATOR, optax.sgd(1.0)).start(SHAPE, Devices(jax.devices()[:1])).params
    loss, gradient = jax.jit(jax.value_and_grad(mean_loss))(params)
    return loss, ravel_pytree(gradient)[0]


@pytest.mark.parametrize("parallel", ["jit", "pmap"])
@pytest.mark.parametrize("count", [1, 4])
def test_every_way_of_running_gives_the_plain_gradient(plain, count, parallel):
    loss, gradient = loss_and_gradient(count, parallel)
    assert float(loss) == pytest.approx(float(plain[0]), rel=1e-5)
    np.testing.assert_allclose(gradient, plain[1], atol=1e-4 * np.abs(plain[1]).max())


def test_augmentation_does_not_depend_on_the_device_count(plain):
    one, four = (loss_and_gradient(n, "jit", mirror=True, shift=0.2)[0] for n in (1, 4))
    assert float(one) == pytest.approx(float(four), rel=1e-5)
    assert float(one) != pytest.approx(float(plain[0]), rel=1e-5)


def test_a_shift_moves_the_picture_and_a_mirror_flips_it():
    dot = np.zeros((41, 41, 1), np.uint8)
    dot[20, 10] = 255
    keys = jax.random.split(jax.random.key(0), 200)
    moved = jax.vmap(Augmentation(mirror=True, shift=0.1), (0, None))(keys, dot)
    np.testing.assert_allclose(moved.sum(axis=(1, 2, 3)), 255, rtol=1e-4)
    columns = np.asarray(moved.sum(axis=(1, 3))) @ np.arange(41) / 255
    assert 0.4 < np.mean(columns > 20) < 0.6
    assert 3.8 < np.abs(np.abs(columns - 20) - 10).max() <= 4.11


def test_each_epoch_has_every_row_once_in_a_new_order():
    batches = Batches(EXAMPLES, size=3, padded_size=4, seed=5)
    epochs = [np.concatenate([batches.rows(3 * e + s) for s in range(3)]).tolist() for e in (0, 1)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(7))
    assert epochs[0] != epochs[1]
    assert batches[2].weights.tolist() == [1, 0, 0, 0]


def test_1001_samples_on_four_devices_equal_one_device():
    images = RANDOM.integers(0, 256, (1001, *SHAPE), np.uint8)
    variables = jax.jit(ESTIMATOR.init, static_argnums=1)(jax.random.key(0), SHAPE)
    inference = Inference(ESTIMATOR.answer)
    shared = inference(inference.devices.replicate(variables), images)
    whole = jax.jit(ESTIMATOR.answer)(variables, images)
    assert len(inference.devices) == 4
    np.testing.assert_allclose(shared.outputs, whole.outputs, atol=1e-5)
    np.testing.assert_array_equal(shared.age, whole.age)


def test_one_device_shares_its_work_among_threads(monkeypatch):
    monkeypatch.setattr("odr_jax.training.inference.usable_cores", lambda: 3)
    inference = Inference(lambda scale, rows: scale * rows, Devices(jax.devices()[:1]))
    assert inference.chunk_size == 450
    for count in (2, 7, 49, 451):
        rows = np.arange(count, dtype=np.float32).reshape(-1, 1, 1, 1)
        np.testing.assert_array_equal(inference(inference.devices.replicate(2.0), rows), 2 * rows)


def test_a_single_image_runs_its_branches_side_by_side(monkeypatch):
    variables = jax.jit(ESTIMATOR.init, static_argnums=1)(jax.random.key(0), SHAPE)
    plain = dataclasses.replace(ESTIMATOR, module=MODULE.clone(fast=False))
    submit = mock.create_autospec(ThreadPoolExecutor.submit, side_effect=ThreadPoolExecutor.submit)
    monkeypatch.setattr(ThreadPoolExecutor, "submit", submit)
    apart, whole = SideBySide(ESTIMATOR.answer), jax.jit(plain.answer)
    close = partial(np.testing.assert_allclose, atol=1e-5)
    for image in IMAGES[:2, None]:
        jax.tree.map(close, apart(variables, image), whole(variables, image))
    variables["params"]["global_conv1"]["kernel"] *= -1  # what was kept of it is now stale
    jax.tree.map(close, apart(variables, image), whole(variables, image))
    assert submit.call_count == 3


def test_the_gpu_program_lowers_for_cuda_and_runs_on_a_cpu(plain):
    """In bfloat16, a GPU's step has cuDNN's convolutions and none of the CPU's tuned forms."""
    devices, narrow = Devices(jax.devices()[:1]), {"precision": "bfloat16"}
    batch = Batches(EXAMPLES, 7, 7, seed=0)[0]
    trainer = Trainer(dataclasses.replace(ESTIMATOR, **narrow), optax.sgd(1.0))
    state = trainer.start(SHAPE, devices)
    traced = devices.training(trainer.step).trace(state, batch)
    program = traced.lower(lowering_platforms=("cuda",)).as_text()
    convolutions = [line for line in program.splitlines() if "stablehlo.convolution" in line]
    assert len(convolutions) == 4  # the outputs and the kernel's gradient, in each branch
    assert all(line.endswith("xbf16>") for line in convolutions)
    assert "optimization_barrier" not in program

    same = dataclasses.replace(ESTIMATOR, module=MODULE.clone(fast=False), **narrow)
    _, loss = devices.training(Trainer(same, optax.sgd(1.0)).step)(state, batch)
    assert float(loss) == pytest.approx(float(plain[0]), rel=1e-2)


def test_adam_adds_its_decay_to_the_gradient_and_adamw_does_not():
    weight, no_gradient = np.array([2.0]), np.zeros(1)

    def first_update(name):
        rule = optimizer(name, 0.1, beta1=0.5, beta2=0.999, weight_decay=0.01)
        return rule.update(no_gradient, rule.init(weight), weight)[0].item()

    assert first_update("adam") == pytest.approx(-0.1, rel=1e-4)  # Adam normalises it to the rate
    assert first_update("adamw") == pytest.approx(-0.1 * 0.01 * 2)


def test_an_idle_gpu_is_pointed_out(tmp_path):
    devices = Devices(jax.devices("cpu"))
    assert describe(devices, tmp_path) == "4 × cpu"
    (tmp_path / "nvidia0").touch()
    assert "GPU that JAX is not using" in describe(devices, tmp_path)
