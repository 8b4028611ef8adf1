"""Split kernels change what the devices exchange, and nothing of the result."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

from benchmarks.exchanges import sent_bytes
from odr_jax.data import Batch
from odr_jax.models import GLCNN
from odr_jax.ordinal import ODL, RankScale
from odr_jax.training import init_state, make_train_step
from odr_jax.training.devices import Devices

RANDOM = np.random.default_rng(0)
AGES = RANDOM.uniform(10, 17, (12, 1)).repeat(2, axis=1)
LABELS = (x.astype(np.float32) for x in (AGES, np.zeros(12), (np.arange(12) < 11) / 11))
BATCH = Batch(RANDOM.integers(0, 256, (12, 24, 16, 1), np.uint8), *LABELS)
# The norm is over whole kernels, and momentum is split as they are.
OPTIMIZER = optax.chain(optax.clip_by_global_norm(0.1), optax.sgd(1.0, momentum=0.5))


@pytest.fixture(autouse=True)
def _small_kernels_are_split(monkeypatch):
    monkeypatch.setattr("odr_jax.training.devices._FEWEST_SPLIT", 5000)


class Wide(nn.Module):
    @nn.compact
    def __call__(self, images):
        return nn.Dense(7)(nn.tanh(nn.Dense(256, name="wide")(images.reshape(len(images), -1))))


class Unusual(nn.Module):
    """Large kernels that are read directly, on tokens, without a bias, and under a transform."""

    @nn.compact
    def __call__(self, images):
        first = nn.Dense(32, use_bias=False)
        codes = first(inputs=images.reshape(len(images), 1, -1))
        decoded = nn.tanh(codes @ first.variables["params"]["kernel"].T)
        tokens = nn.Dense(16)(decoded.repeat(16, axis=1))
        return nn.Dense(7)(nn.remat(nn.Dense)(32)(tokens.reshape(len(images), -1)))


def parts_of(module):
    return module, ODL(), RankScale(10.0, 1.0, 8), OPTIMIZER


def two_steps(module, count, batch=BATCH):
    devices = Devices(jax.devices()[:count])
    state = devices.place(jax.device_get(init_state(*parts_of(module), BATCH.inputs)))
    step = devices.training(partial(make_train_step, *parts_of(module)))
    return step(step(state, batch)[0], batch)


@pytest.mark.parametrize(
    ("module", "splits"),
    [(GLCNN(7, filters=(8,), kernel_sizes=(3,), hidden=(16,)), 1), (Unusual(), 3)],
    ids=["glcnn", "own"],
)
def test_four_devices_train_as_one_does_and_each_holds_a_quarter(module, splits):
    one, four = two_steps(module, 1), two_steps(module, 4)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6), one, four)
    split = [x for x in jax.tree.leaves(four) if not x.is_fully_replicated]
    assert [x.addressable_data(0).size / x.size for x in split] == [0.25] * 2 * splits


def eight_against_one():
    sys.modules[Devices.__module__]._FEWEST_SPLIT = 5000
    module = GLCNN(7, filters=(8,), kernel_sizes=(3,), hidden=(16,))
    batch = jax.tree.map(lambda x: np.concatenate([x, x]), BATCH)
    one, eight = two_steps(module, 1, batch), two_steps(module, 8, batch)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6), one, eight)
    kernel = eight[0].params["hidden1"]["kernel"]
    assert kernel.addressable_data(0).size == kernel.size / 8


def test_eight_devices_train_as_one_does():
    code = f"import runpy; runpy.run_path({__file__!r})['eight_against_one']()"
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "8"}
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], env=env, check=True)


@pytest.mark.parametrize(("count", "parallel"), [(4, "jit"), (4, "pmap")])
def test_the_bytes_sent_are_those_of_a_count_by_hand(count, parallel):
    devices = Devices(jax.devices()[:count], parallel)
    state = devices.place(jax.device_get(init_state(*parts_of(Wide()), BATCH.inputs)))
    step = jax.jit(devices.training(partial(make_train_step, *parts_of(Wide()))))
    small, kernel = 256 + 256 * 7 + 7, 384 * 256
    # Three rows of inputs once, since they need no gradient, and all rows of outputs both ways.
    values = 2 * small + (3 * 384 + 2 * 12 * 256 if parallel == "jit" else 2 * kernel)
    sent = sent_bytes(step.lower(state, BATCH).compile().as_text(), count)
    assert sum(sent) == pytest.approx(4 * values * 3 / 4, rel=0.01)


def test_rows_that_cannot_be_shared_equally_stay_whole():
    shapes = {name: {"kernel": np.zeros((rows, 100))} for name, rows in [("a", 90), ("b", 100)]}
    found = Devices(jax.devices()[:3]).shardings(shapes | {"embedding": np.zeros((90, 100))})
    assert [x.is_fully_replicated for x in jax.tree.leaves(found)] == [False, True, True]
