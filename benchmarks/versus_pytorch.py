"""Times GL-CNN's train step and predictor against PyTorch, ONNX Runtime and OpenVINO.

    python -m benchmarks.versus_pytorch [--tasks single train] [--precision=best] [--folder=DIR]

All sides start from the same weights and the same simulated GEIs, as uint8 on the host, and run on
all cores, or on the first GPU if JAX finds one. They compute in the same precision, or with
`--precision=best` in every one that they have. The weights are then trained first, and a side
counts only if it moves the ages of new walkers by at most 0.1 year on average.
"""

import argparse
import dataclasses
import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import timing, turns
from benchmarks.glcnn_case import RANKS, Case
from odr_jax.cli.process import tune_process

PRODUCT = "odr-jax"
TASKS = ("inference", "single", "screened", "train", "bulk")
PEERS = ("eager", "compiled", "onnx", "openvino")
BULK_SIZE = 16_384
MOST_SHIFT = 0.1  # years, on average

_FLOATS, _INTEGERS = ("float32", "bfloat16"), ("int8", "int8 dense")


class Entrant(NamedTuple):
    name: str
    call: turns.Call
    """All but its last argument, the `Case`."""
    precisions: tuple[str, ...]
    quantised_as: str = ""
    """The suffix of its own files, if it starts from ONNX. It then only predicts, on a CPU."""


_ENTRANTS = {
    PRODUCT: Entrant(PRODUCT, ("benchmarks.glcnn_product:product",), (*_FLOATS, "int8")),
    "eager": Entrant("PyTorch", ("benchmarks.glcnn_torch:pytorch", False), _FLOATS),
    "compiled": Entrant("torch.compile", ("benchmarks.glcnn_torch:pytorch", True), _FLOATS),
    "onnx": Entrant(
        "ONNX Runtime", ("benchmarks.glcnn_onnx:onnx_runtime",), ("float32", *_INTEGERS), "onnx"
    ),
    "openvino": Entrant(
        "OpenVINO", ("benchmarks.glcnn_openvino:open_vino",), _FLOATS + _INTEGERS, "xml"
    ),
}


def sides(case: Case, peers: list[str]) -> dict[str, turns.Call]:
    """The product, and those of the peers that can do this work, in each precision that counts."""
    calls = {}
    for name, call, precisions, suffix in (_ENTRANTS[key] for key in (PRODUCT, *peers)):
        if suffix and (case.train or case.on_gpu):
            continue
        for precision in (x for x in precisions if _competes(name, x, case)):
            own = dataclasses.replace(case, precision=precision)
            if suffix and not own.exact.file("onnx").exists():
                turns.apart("benchmarks.glcnn_torch:write_onnx", own)
            if suffix and precision in _INTEGERS and not own.file(suffix).exists():
                turns.apart(f"{call[0].partition(':')[0]}:write_quantised", own)
            calls[f"{name}, {precision}" if case.precision == "best" else name] = *call, own
    return calls


def _competes(name: str, precision: str, case: Case) -> bool:
    if case.precision != "best":
        return precision == case.precision
    if precision in _INTEGERS:
        return not (case.train or case.on_gpu)
    # A peer that emulates bfloat16 gains nothing, and PyTorch would take many minutes.
    return precision == "float32" or name == PRODUCT or case.on_gpu or timing.has_bfloat16()


def tolerance(case: Case) -> float:
    """As a share of the largest value. A GPU's float32 products keep only three digits."""
    if case.precision == "best":
        return np.inf  # the ages decide
    if case.precision == "bfloat16":
        return 5e-2
    return 1e-2 if case.on_gpu else 1e-4


def age_shift(values: np.ndarray, reference: np.ndarray) -> float:
    """The mean change in years. Each row starts with a walker's logits, one for each year."""
    ours, theirs = ((x[:, : len(RANKS) - 1] > 0).sum(axis=1) for x in (values, reference))
    return float(np.abs(ours - theirs).mean())


def report(case: Case, results: dict[str, turns.Result]) -> None:
    """Prints one table, and stops the run unless the sides computed the same."""
    reference = next(iter(results.values())).values  # ours, in the widest precision
    shifts = {name: age_shift(result.values, reference) for name, result in results.items()}
    counted = [name for name in results if case.precision != "best" or shifts[name] <= MOST_SHIFT]
    counted.sort(key=lambda name: results[name].median)
    ours = next(name for name in counted if name.startswith(PRODUCT))
    work = "train step" if case.train else "screened" if case.screened else "inference"
    headings = "time ratio", "compile", "peak memory", "logit gap", "age shift"
    _row(f"\n{f'{work}, batch {case.size}':<26}", "ms a sample (range)", *headings)
    for name, result in results.items():
        gap = np.abs(result.values - reference).max() / np.abs(reference).max()
        _row(
            name,
            timing.spread(result.seconds, case.size),
            f"{result.median / results[ours].median:.2f}×" if name in counted else "not counted",
            f"{result.compiling:.1f} s",
            f"{result.peak_bytes / 1e9:.2f} GB",
            f"{gap:.0e}",
            f"{shifts[name]:.3f}",
        )
        if not gap < tolerance(case):
            raise SystemExit(f"{name} and {PRODUCT} do not compute the same network.")
    if peer := next((name for name in counted if not name.startswith(PRODUCT)), None):
        print(f"{ours} is {results[peer].median / results[ours].median:.2f}× as fast as {peer}.")


def _row(name: str, time: str, *cells: str) -> None:
    print(f"{name:<26}{time:>22}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch-size", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument(
        "--tasks",
        nargs="+",
        choices=TASKS,
        help=f"default: all, but bulk ({BULK_SIZE:,} images in one call) only on a GPU",
    )
    parser.add_argument("--json", type=Path, help="a file for the times, written after each task")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--precision", choices=(*_FLOATS, "best"), help="default: bfloat16 only on a GPU"
    )
    parser.add_argument(
        "--folder", type=Path, help="keeps the weights and the peers' files for the next run"
    )
    parser.add_argument(
        "--cpu-devices", type=int, help="default: one a core, as in `odr`. A notebook has 1"
    )
    parser.add_argument(
        "--small-pages",
        action="store_true",
        help="as in a notebook; by default every side gets the huge pages that `odr` turns on",
    )
    return parser.parse_args()


def set_environment(options: argparse.Namespace) -> None:
    """For the workers: as in `odr`, but without its cache of compiled code."""
    if options.cpu_devices:
        os.environ["JAX_NUM_CPU_DEVICES"] = str(options.cpu_devices)
    tune_process()
    os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")
    # PyTorch takes only the first GPU.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if not options.small_pages:
        os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")


def main() -> None:
    options = parse_options()
    set_environment(options)
    sizes = {"single": 1, "screened": 1, "bulk": BULK_SIZE}
    with tempfile.TemporaryDirectory() as name:
        trained = options.precision == "best"
        folder = (options.folder or Path(name)) / ("trained" if trained else "untrained")
        folder.mkdir(parents=True, exist_ok=True)
        on_gpu, jax_setup = turns.apart("benchmarks.glcnn_product:write_inputs", folder, trained)
        torch_setup = turns.apart("benchmarks.glcnn_torch:describe", on_gpu)
        precision = options.precision or ("bfloat16" if on_gpu else "float32")
        print(f"{timing.processor()}. {jax_setup}. {torch_setup}. Precision: {precision}.")
        if precision != "float32" and not (on_gpu or timing.has_bfloat16()):
            print("This processor has no bfloat16 instructions, so it only emulates them.")
        found: dict = {"unit": "ms a sample", "precision": precision, "peer": torch_setup}
        for task in options.tasks or [task for task in TASKS if on_gpu or task != "bulk"]:
            size = sizes.get(task, options.batch_size)
            case = Case(folder, task == "train", size, precision, on_gpu, task == "screened")
            report(case, results := turns.take_turns(sides(case, options.peers), options.rounds))
            found[f"{task}, batch {size}"] = {n: 1e3 * x.median / size for n, x in results.items()}
            if options.json:
                options.json.write_text(json.dumps({"timings": found}))


if __name__ == "__main__":
    main()
