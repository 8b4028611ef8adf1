"""PyTorch's side of the GL-CNN benchmark: channels-last, fused Adam, and `torch.compile`."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks import glcnn_case, torch_glcnn
from benchmarks.glcnn_case import BETAS, CHECKED, RANKS, RATE, WEIGHT_DECAY, Case
from benchmarks.turns import Side

_COMPILED_CHUNK = 50  # on a CPU. Trying several would cost a compilation each.


def write_onnx(case: Case) -> None:
    """In float32, for the other peers to start from."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            torch_glcnn.TorchGLCNN(case.params()).eval(),
            (torch.from_numpy(case.geis()[:2]),),
            case.exact.file("onnx"),
            input_names=["pixels"],
            dynamic_axes={"pixels": {0: "n"}},
            dynamo=False,
        )


def describe(on_gpu: bool) -> str:
    if on_gpu and not torch.cuda.is_available():
        raise SystemExit(
            "JAX sees the GPU and PyTorch does not. Install its CUDA build, or set "
            "JAX_PLATFORMS=cpu to compare on the CPU."
        )
    where = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} threads"
    return f"PyTorch {torch.__version__} on {where}"


def pytorch(compiled: bool, case: Case) -> Side:
    device = "cuda" if case.on_gpu else "cpu"
    if case.on_gpu:
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")  # TensorFloat-32, which JAX uses by default
    network = torch_glcnn.TorchGLCNN(case.params()).to(device).eval()
    side = (_training if case.train else _predicting)(case, network, device, compiled)
    return side._replace(peak_bytes=torch.cuda.max_memory_allocated) if case.on_gpu else side


def _predicting(case: Case, network: torch.nn.Module, device: str, compiled: bool) -> Side:
    if case.precision == "bfloat16" and not case.on_gpu:
        network = network.bfloat16()  # or autocast would round the weights again in every call
    # Freezing lets the compiler lay the weights out once, for its own kernels.
    forward = _compile(network, case, freezing=True) if compiled else network
    logits, images = partial(_logits, case, forward, device), case.images()
    if case.on_gpu:
        chunk = glcnn_case.GPU_CHUNK
    else:
        chunk = _COMPILED_CHUNK if compiled else glcnn_case.best_chunk(logits, images)
    return glcnn_case.predicting(case, logits, chunk)


@torch.inference_mode()
def _logits(case: Case, forward: Callable, device: str, images: np.ndarray) -> np.ndarray:
    with _autocast(case, device):
        return forward(torch.from_numpy(images).to(device)).float().cpu().numpy()


def _training(case: Case, network: torch.nn.Module, device: str, compiled: bool) -> Side:
    adam = torch.optim.Adam(
        network.parameters(), RATE, BETAS, weight_decay=WEIGHT_DECAY, fused=True
    )
    images = torch.from_numpy(case.images())
    targets = torch.from_numpy(case.ages()[:, None] > RANKS[:-1]).float()

    def losses(images: Tensor, targets: Tensor) -> Tensor:
        with _autocast(case, device):
            logits = network(images)
        return torch_glcnn.odl(logits.float(), targets)

    first = glcnn_case.in_chunks(partial(_logits, case, network, device), case.geis(), CHECKED)
    first_losses = torch_glcnn.odl(
        torch.from_numpy(first), targets[np.arange(len(first)) % case.size]
    )
    network.train()
    forward = _compile(losses, case) if compiled else losses

    def add_gradient(rows: np.ndarray) -> None:
        part = slice(rows[0], rows[-1] + 1)
        (forward(images[part].to(device), targets[part].to(device)).sum() / case.size).backward()

    rows, chunk = np.arange(case.size), case.size
    if not (case.on_gpu or compiled):  # gradients that are added up in chunks stay in cache
        chunk = glcnn_case.best_chunk(add_gradient, rows)

    def work() -> None:
        adam.zero_grad()
        for start in range(0, case.size, chunk):
            add_gradient(rows[start : start + chunk])
        adam.step()
        if case.on_gpu:
            torch.cuda.synchronize()

    return Side(work, lambda: np.column_stack([first, first_losses]))


def _compile(function: Callable, case: Case, **options: bool) -> Callable:
    on_gpu = {"max_autotune": True, "triton.cudagraphs": True} if case.on_gpu else {}
    return torch.compile(function, dynamic=False, options=options | on_gpu)


def _autocast(case: Case, device: str) -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, enabled=case.precision == "bfloat16")
