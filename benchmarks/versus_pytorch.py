"""Times GL-CNN's train step and predictor against the same network in PyTorch.

    python -m benchmarks.versus_pytorch [--batch-size=300] [--cpu-devices=1 --small-pages]

Both sides start from the same weights and the same uint8 images on the host, and compute in
float32 on all cores, or on the first GPU if there is one.
"""

import argparse
import os
from functools import partial

import jax
import numpy as np
import torch

from benchmarks import timing, torch_glcnn
from odr_jax.cli.process import restart_with_huge_pages
from odr_jax.constants import GEI_SIZE
from odr_jax.models import GLCNN
from odr_jax.ordinal import ODL, RankScale
from odr_jax.training.devices import Devices
from odr_jax.training.estimator import Estimator
from odr_jax.training.inference import Inference
from odr_jax.training.optimizers import optimizer
from odr_jax.training.step import Batch, Trainer

SCALE = RankScale(first=2.0, step=1.0, count=89)
IMAGE_SHAPE = (*GEI_SIZE, 1)
RATE, BETAS, WEIGHT_DECAY = 1e-4, (0.5, 0.999), 1e-5
TASKS = ("inference", "single", "train")
# On a GPU both sides multiply in TensorFloat-32, which keeps three digits.
TOLERANCES = {"cpu": 1e-4, "cuda": 1e-2}


class Product:
    """The step and the predictor that `odr train` and `odr predict` run."""

    def __init__(self, devices: Devices) -> None:
        estimator = Estimator(GLCNN(SCALE.count - 1), ODL(), SCALE)
        trainer = Trainer(estimator, optimizer("adam", RATE, *BETAS, WEIGHT_DECAY))
        self.state = trainer.start(IMAGE_SHAPE, devices)
        self._step = devices.training(trainer.step)
        self._inference = Inference(estimator.answer, devices)

    def logits(self, images: np.ndarray) -> np.ndarray:
        return self._inference(self.state.variables, images).outputs

    def loss(self, logits: np.ndarray, ages: np.ndarray) -> float:
        return float(ODL().loss(jax.numpy.asarray(logits), jax.numpy.asarray(ages), SCALE).mean())

    def train(self, batch: Batch) -> None:
        self.state, _ = jax.block_until_ready(self._step(self.state, batch))


class Peer:
    """Eager PyTorch at its best: channels-last, fused Adam, `inference_mode`."""

    def __init__(self, params: dict, device: str) -> None:
        self.device = device
        self.network = torch_glcnn.TorchGLCNN(params).to(device)
        self.optimizer = torch.optim.Adam(
            self.network.parameters(), RATE, BETAS, weight_decay=WEIGHT_DECAY, fused=True
        )

    @torch.inference_mode()
    def logits(self, images: np.ndarray, chunk_size: int) -> np.ndarray:
        self.network.eval()
        chunks = self._pixels(images).split(chunk_size)
        return torch.cat([self.network(chunk) for chunk in chunks]).cpu().numpy()

    def best_chunk_size(self, images: np.ndarray) -> int:
        """How many images to take at once: on a CPU, small activations stay in cache."""
        if self.device != "cpu":
            return len(images)
        self.logits(images[:1], 1)

        def cost(size: int) -> float:
            return timing.seconds(partial(self.logits, images[:size], size)) / size

        return min({min(size, len(images)) for size in (8, 16, 32, 64, len(images))}, key=cost)

    def loss(self, logits: np.ndarray, ages: np.ndarray) -> float:
        return self._loss(torch.tensor(logits, device=self.device), ages).item()

    def train(self, images: np.ndarray, ages: np.ndarray) -> None:
        self.network.train()
        self.optimizer.zero_grad()
        self._loss(self.network(self._pixels(images)), ages).backward()
        self.optimizer.step()
        if self.device == "cuda":
            torch.cuda.synchronize()

    def _pixels(self, images: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(images).to(self.device) / 255

    def _loss(self, logits: torch.Tensor, ages: np.ndarray) -> torch.Tensor:
        targets = torch.from_numpy(ages[:, None] > SCALE.thresholds).to(logits)
        return torch_glcnn.odl(logits, targets).mean()


def check_agreement(product: Product, peer: Peer, images: np.ndarray, ages: np.ndarray) -> str:
    """Stops the run unless both sides compute the same logits and loss."""
    ours, theirs = product.logits(images), peer.logits(images, len(images))
    logit_gap = np.abs(ours - theirs).max() / np.abs(theirs).max()
    loss_gap = abs(product.loss(ours, ages) / peer.loss(theirs, ages) - 1)
    gaps = f"logits differ by {logit_gap:.0e} of the largest, and the loss by {loss_gap:.0e}"
    if not all(gap < TOLERANCES[peer.device] for gap in (logit_gap, loss_gap)):
        raise SystemExit(f"The two networks are not the same: {gaps}.")
    return f"With the same weights, {gaps}."


def choose_devices(cpu_devices: int) -> tuple[Devices, str]:
    """The same hardware for JAX and for PyTorch."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax.config.update("jax_num_cpu_devices", cpu_devices)
    if (jax.default_backend() == "gpu") != torch.cuda.is_available():
        raise SystemExit(
            "Only one of JAX and PyTorch sees the GPU. Install both CUDA builds, or set "
            "CUDA_VISIBLE_DEVICES to nothing to compare on the CPU."
        )
    if not torch.cuda.is_available():
        return Devices(), "cpu"
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    return Devices(jax.devices()[:1]), "cuda"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch-size", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument(
        "--cpu-devices",
        type=int,
        default=min(torch.get_num_threads(), 4),
        help="virtual devices: one a core as in `odr` (the default), or 1 as in a notebook",
    )
    parser.add_argument(
        "--small-pages",
        action="store_true",
        help="as in a notebook; by default both sides get the huge pages that `odr` turns on",
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if not options.small_pages:
        restart_with_huge_pages()
    devices, torch_device = choose_devices(options.cpu_devices)
    size = devices.padded(options.batch_size)
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (size, *IMAGE_SHAPE), np.uint8)
    ages = rng.choice(SCALE.ranks, size).astype(np.float32)
    batch = Batch(images, ages, np.zeros_like(ages), np.full_like(ages, 1 / size))

    product = Product(devices)
    peer = Peer(jax.tree.map(np.array, product.state.params), torch_device)
    print(f"{timing.processor()}. JAX {jax.__version__} on {devices}.")
    print(f"PyTorch {torch.__version__} on {torch_device}, {torch.get_num_threads()} threads.")
    print(check_agreement(product, peer, images[:8], ages[:8]))
    print(timing.heading("PyTorch"))

    def report(name: str, samples: int, ours: timing.Task, theirs: timing.Task) -> None:
        print(timing.compare(f"{name}, batch {samples}", ours, theirs, samples, options.rounds))

    if "inference" in options.tasks:
        theirs = partial(peer.logits, images, peer.best_chunk_size(images))
        report("inference", size, partial(product.logits, images), theirs)
    if "single" in options.tasks:
        one = images[:1]
        report("inference", 1, partial(product.logits, one), partial(peer.logits, one, 1))
    if "train" in options.tasks:
        report("train step", size, partial(product.train, batch), partial(peer.train, images, ages))


if __name__ == "__main__":
    main()
