"""The product's side of the GL-CNN benchmark: what `odr train` and `model.predict` run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from benchmarks.glcnn_case import (
    BETAS,
    CHECKED,
    RANKS,
    RATE,
    WALKERS,
    WEIGHT_DECAY,
    Case,
    in_chunks,
)
from benchmarks.turns import Side
from odr_jax.constants import GEI, GEI_SIZE
from odr_jax.data import Batch, walkers
from odr_jax.inputs import Input, Preprocessor
from odr_jax.methods.model import Model
from odr_jax.methods.network.spec import NetworkSpec
from odr_jax.ordinal import RankScale
from odr_jax.parallel import chunks
from odr_jax.training import init_state, make_train_step
from odr_jax.training.devices import Devices
from odr_jax.training.optimizers import optimizer

_SHAPE = (*GEI_SIZE, 1)
_EPOCHS, _TRAINING_BATCH, _TRAINING_RATE = 12, 30, 2e-4


def write_inputs(folder: Path, trained: bool) -> tuple[bool, str]:
    """Writes GEIs and weights, unless they are there. Returns whether JAX is on a GPU, and how."""
    if not (folder / "test.npy").exists():
        crowd = list(walkers.simulate(2 * WALKERS, seed=0))
        train, test = np.stack([walker.gei for walker in crowd]).reshape(2, WALKERS, *_SHAPE)
        spec, ages = glcnn_spec("float32"), np.array([x.age for x in crowd[:WALKERS]], np.float32)
        params = spec.init()["params"]
        for name, layer in (_trained(spec, params, train, ages) if trained else params).items():
            np.savez(folder / f"{name}.layer.npz", **layer)
        np.save(folder / "train.npy", train)
        np.save(folder / "test.npy", test)
    return jax.default_backend() == "gpu", f"JAX {jax.__version__} on {Devices()}"


def _trained(spec: NetworkSpec, params: PyTree, images: np.ndarray, ages: np.ndarray) -> PyTree:
    state, step = _start(spec, Devices(jax.local_devices()[:1]), params, _TRAINING_RATE)
    for epoch in range(_EPOCHS):
        for rows in chunks(np.random.default_rng(epoch).permutation(len(ages)), _TRAINING_BATCH):
            state, _ = jax.block_until_ready(step(state, _batch(images[rows], ages[rows])))
    return state.params


def product(case: Case) -> Side:
    spec, devices = glcnn_spec(case.precision), Devices()
    side = (_training if case.train else _predicting)(case, spec, devices)
    if not case.on_gpu:
        return side
    return side._replace(peak_bytes=lambda: devices.all[0].memory_stats()["peak_bytes_in_use"])


def _predicting(case: Case, spec: NetworkSpec, devices: Devices) -> Side:
    images, variables = case.images(), devices.replicate({"params": case.params()})
    # Fitted, so that one picture is framed and screened as under a trained model.
    preprocessor = Preprocessor.for_pictures(GEI, GEI_SIZE).fit({GEI: [Input(images[0])]})
    model = Model("network", spec, preprocessor, variables)
    predict = model.predict if case.screened else model.predict_pixels
    return Side(lambda: predict(images), partial(_logits, case, spec, variables))


def _training(case: Case, spec: NetworkSpec, devices: Devices) -> Side:
    if case.size % len(devices):
        raise SystemExit(f"Give a batch size that {len(devices)} devices can share equally.")
    batch, params = _batch(case.images(), case.ages()), case.params()
    logits, (_, objective, scale) = _first_logits(case, spec, params), spec.parts
    losses = objective.loss(logits, np.resize(case.ages(), len(logits)), scale)
    state, step = _start(spec, devices, params, RATE)

    def work() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, batch))

    return Side(work, lambda: np.column_stack([logits, losses]))


def _first_logits(case: Case, spec: NetworkSpec, params: PyTree) -> np.ndarray:
    """Before training, and by the products that training uses."""
    forward = partial(jax.jit(spec.predict_step), jax.device_put({"params": params}))
    return in_chunks(lambda images: forward(images).outputs, case.geis(), CHECKED)


def _logits(case: Case, spec: NetworkSpec, variables: PyTree) -> np.ndarray:
    return in_chunks(
        lambda images: spec.predict(variables, {GEI: images}).outputs, case.geis(), case.size
    )


def _start(
    spec: NetworkSpec, devices: Devices, params: PyTree, rate: float
) -> tuple[Any, Callable]:
    """The state and the compiled step."""
    adam = optimizer("adam", rate, *BETAS, WEIGHT_DECAY)
    state = init_state(*spec.parts, adam, spec.inputs(1))._replace(params=params)
    step = devices.training(partial(make_train_step, *spec.parts, adam, **spec.options))
    return devices.place(jax.device_get(state)), step


def _batch(images: np.ndarray, ages: np.ndarray) -> Batch:
    bounds, weights = np.stack([ages, ages], axis=1), np.full_like(ages, 1 / len(ages))
    return Batch(images, bounds, np.zeros_like(ages), weights)


def glcnn_spec(precision: str, shape: tuple[int, ...] = _SHAPE, **changes: object) -> NetworkSpec:
    """The paper's GL-CNN and loss, without a gender head."""
    network = {"name": "glcnn", "gender_head": False, "mirror": False, "fast": True}
    network |= {"precision": precision, **changes}
    sections = (section | {"custom": None} for section in (network, {"name": "odl"}))
    return NetworkSpec(*sections, RankScale.from_ages(RANKS), shape, 0.0, 255.0)
