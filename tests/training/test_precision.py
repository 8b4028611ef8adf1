"""What a GPU and a CPU are given in a narrow precision, and how far that moves the results."""

import dataclasses
import re
from functools import partial
from types import SimpleNamespace

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import odr_jax
from odr_jax import kernels
from odr_jax.data import Batch
from odr_jax.errors import InputError
from odr_jax.methods.network import exported
from odr_jax.methods.network.fit import NETWORK, build_spec
from odr_jax.models import GLCNN
from odr_jax.models.transformer import SelfAttention
from odr_jax.ordinal import ODL, RankScale
from odr_jax.training import init_state, make_predict_step, make_train_step
from odr_jax.training.precision import resolved

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 24, 16, 1), np.uint8)
BATCH = Batch(IMAGES, np.full((4, 2), 12, "f4"), np.zeros(4, "f4"), np.full(4, 0.25, "f4"))
TUNED = GLCNN(7, filters=(8, 8), kernel_sizes=(3, 3), hidden=(256,), fast=True)


class Hybrid(nn.Module):
    @nn.compact
    def __call__(self, images):
        tokens = nn.Conv(8, (4, 4), 4)(images).reshape(len(images), -1, 8)
        tokens += SelfAttention()(nn.LayerNorm()(tokens))
        return nn.Dense(7)(tokens.mean(axis=1))


def parts_of(module):
    return module, ODL(), RankScale(10.0, 1.0, 8)


def operations(module, platform):
    """The lines of a train step's program, by the name of their operation."""
    parts = *parts_of(module), optax.sgd(1.0)
    step = jax.jit(make_train_step(*parts, precision="bfloat16"))
    traced = step.trace(jax.eval_shape(lambda: init_state(*parts, IMAGES)), BATCH)
    found = {}
    for line in traced.lower(lowering_platforms=(platform,)).as_text().splitlines():
        for name in re.findall(r"= \"?stablehlo\.(\w+)", line):
            found.setdefault(name, []).append(line)
    return found


@pytest.mark.parametrize("module", [TUNED, Hybrid()], ids=["glcnn", "own"])
def test_on_a_gpu_the_products_are_narrow_and_nothing_else(module):
    found = operations(module, "cuda")
    assert len(found["convolution"]) >= 2  # the outputs, and the gradient of the kernel
    assert all(line.endswith("xbf16>") for line in found["convolution"])
    narrow = "lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32"
    assert all(narrow in line for line in found["dot_general"])
    assert "optimization_barrier" not in found  # as in the CPU's tuned forms
    for name in ("add", "reduce", "exponential", "rsqrt", "multiply"):
        assert not any("bf16" in line for line in found.get(name, ())), name


def test_on_a_cpu_winograds_transforms_stay_wide():
    found = operations(TUNED, "cpu")
    assert "convolution" not in found
    assert sum("bf16" in line for line in found["dot_general"]) == 2 * 3  # of two dense layers


@pytest.mark.parametrize("module", [TUNED.clone(fast=False), Hybrid()], ids=["glcnn", "own"])
def test_the_outputs_move_by_about_the_rounding_of_the_operands(module):
    variables = init_state(*parts_of(module), optax.identity(), IMAGES).variables
    exact, narrow = (
        jax.jit(make_predict_step(*parts_of(module), precision=x))(variables, IMAGES).outputs
        for x in ("float32", "bfloat16")
    )
    assert 1e-4 < np.linalg.norm(narrow - exact) / np.linalg.norm(exact) < 1e-2


def test_a_model_keeps_what_auto_meant_where_it_was_trained(tiny, tiny_run, monkeypatch):
    monkeypatch.setattr("odr_jax.training.precision.has_native_bfloat16", lambda _: True)
    spec = build_spec(tiny(), NETWORK.preprocessor(tiny(), ["gei"]), (2, 90))
    assert spec.options["precision"] == "bfloat16"
    assert odr_jax.load(tiny_run).spec.options["precision"] == "float32"


class Standardised(nn.Module):
    """It changes its kernels, which are large enough to be packed, before it uses them."""

    num_outputs: int

    @nn.compact
    def __call__(self, images):
        doubled = partial(jax.tree.map, lambda x: 2 * x)
        layer = nn.map_variables(nn.Dense, "params", doubled, init=self.is_initializing())
        units = layer(1024)(images.reshape(len(images), -1)[:, :256])
        return nn.Dense(self.num_outputs)(nn.WeightNorm(nn.Dense(256))(units))


def test_a_users_module_keeps_its_kernels_whole(tiny_run):
    spec = odr_jax.load(tiny_run).spec
    network = spec.network | {"custom": "Standardised", "gender_head": False}
    own = {"custom": {"module": Standardised}, "input_shape": IMAGES.shape[1:]}
    spec = dataclasses.replace(spec, network=network, **own)
    variables = spec.init()
    exact, narrow = (
        spec.in_precision(x).predict(variables, {"gei": IMAGES}).outputs
        for x in ("auto", "bfloat16")
    )
    assert np.linalg.norm(narrow - exact) / np.linalg.norm(exact) < 2e-2
    with pytest.raises(InputError, match="only for a built-in network"):
        spec.in_precision("int8")


def test_a_model_loaded_in_int8_packs_once_and_follows_new_weights(tiny_run, monkeypatch, tmp_path):
    monkeypatch.setenv("ODR_CACHE", str(tmp_path))
    monkeypatch.setattr("odr_jax.training.precision._FEWEST_PACKED", 1)
    spec = odr_jax.load(tiny_run, precision="auto").spec
    assert spec.options["precision"] == "int8"
    network = spec.network | {"name": "cnn", "filters": (4,), "kernel_sizes": (3,)}
    spec = dataclasses.replace(spec, network=network, input_shape=(16, 16, 1))
    variables, pixels = spec.init(), {"gei": spec.inputs(1)}
    pack, packs = kernels.pack, []
    monkeypatch.setattr(kernels, "pack", lambda *x: packs.append(x) or pack(*x))

    exact = spec.plain().predict(variables, pixels).outputs
    narrow = spec.predict(variables, pixels).outputs
    assert 1e-4 < np.linalg.norm(narrow - exact) / np.linalg.norm(exact) < 2e-2
    monkeypatch.setattr(exported, "is_worthwhile", lambda: True)
    np.testing.assert_allclose(spec.predict(variables, pixels).outputs, narrow, atol=1e-5)
    assert len(packs) == 1
    assert not spec.predict(jax.tree.map(lambda x: 0 * x, variables), pixels).outputs.any()


def test_int8_is_refused_for_training_and_on_a_gpu(monkeypatch):
    parts = *parts_of(Hybrid()), optax.sgd(1.0)
    state = jax.eval_shape(lambda: init_state(*parts, IMAGES))
    with pytest.raises(InputError, match="loaded to predict"):
        jax.eval_shape(make_train_step(*parts, precision="int8"), state, BATCH)
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(platform="tpu")])
    assert resolved("auto", packed=True) == "bfloat16"
    with pytest.raises(InputError, match="on a CPU"):
        resolved("int8", packed=True)
