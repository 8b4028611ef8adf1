"""The product's side of the GL-CNN benchmark: what `odr train` and `model.predict` run."""

from pathlib import Path

import jax
import numpy as np
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import GEI
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.methods.network.model import NetworkModel
from odr_jax.training.estimator import Estimator

from benchmarks.glcnn_case import BETAS, CHECKED, RANKS, RATE, WEIGHT_DECAY, Case
from benchmarks.turns import Side
from odr_jax.constants import GEI_SIZE
from odr_jax.data import walkers
from odr_jax.models import GLCNN
from odr_jax.ordinal import ODL, RankScale
from odr_jax.training.devices import Devices
from odr_jax.training.inference import Inference
from odr_jax.training.optimizers import optimizer
from odr_jax.training.step import Batch, Trainer

_SCALE = RankScale.from_ages(RANKS)
_IMAGE = ImageFormat(GEI, *GEI_SIZE, channels=1)
_WALKERS = 16


def write_inputs(folder: Path) -> tuple[bool, str]:
    """Writes weights and simulated GEIs. Returns whether JAX is on a GPU, and its set-up."""
    variables = jax.jit(_estimator("float32").init, static_argnums=1)(
        jax.random.key(0), _IMAGE.shape
    )
    for name, layer in variables["params"].items():
        np.savez(folder / f"{name}.layer.npz", **layer)
    geis = np.stack([walker.gei for walker in walkers.simulate(_WALKERS, seed=0)])
    np.save(folder / "geis.npy", geis.reshape(-1, *_IMAGE.shape))
    return jax.default_backend() == "gpu", f"JAX {jax.__version__} on {_devices()}"


def product(case: Case) -> Side:
    estimator, devices = _estimator(case.precision), _devices()
    side = (_training if case.train else _predicting)(case, estimator, devices)
    if not case.on_gpu:
        return side
    return side._replace(peak_bytes=lambda: devices.all[0].memory_stats()["peak_bytes_in_use"])


def _predicting(case: Case, estimator: Estimator, devices: Devices) -> Side:
    blueprint = Blueprint({}, {}, _SCALE, _IMAGE, 0.0, 255.0, expects_gei=True)
    inference = Inference(estimator.answer, devices)
    model = NetworkModel(blueprint, estimator, {"params": case.params()}, inference=inference)
    images = case.images()
    predict = model.predict if case.size == 1 else model.predict_pixels
    return Side(lambda: predict(images), lambda: inference(model.variables, images).outputs)


def _training(case: Case, estimator: Estimator, devices: Devices) -> Side:
    if devices.padded(case.size) != case.size:
        raise SystemExit(f"Give a batch size that {len(devices)} devices can share equally.")
    trainer = Trainer(estimator, optimizer("adam", RATE, *BETAS, WEIGHT_DECAY))
    state = trainer.start(_IMAGE.shape, devices)._replace(params=devices.replicate(case.params()))
    images, ages = case.images(), case.ages()
    logits = jax.jit(estimator.outputs)({"params": case.params()}, images[:CHECKED])
    losses = np.array(ODL().loss(logits.astype(np.float32), ages[:CHECKED], _SCALE))
    batch = Batch(images, ages, np.zeros_like(ages), np.full_like(ages, 1 / case.size))
    step = devices.training(trainer.step)

    def work() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, batch))

    return Side(work, lambda: losses)


def _estimator(precision: str) -> Estimator:
    return Estimator(GLCNN(_SCALE.count - 1), ODL(), _SCALE, precision=precision)


def _devices() -> Devices:
    """All the cores, or the one GPU that PyTorch takes."""
    return Devices(None if jax.default_backend() == "cpu" else jax.devices()[:1])
