"""Times whole commands and Python entry points, from process start to exit.

    python -m benchmarks.commands SCRATCH_FOLDER [--rows predict ridge ...] [--walkers 1000]

Each runs on `--walkers` simulated GEIs and on ten times as many. Rows for faces, sounds and
silhouettes take a tenth of those numbers, and the faces are ODR_DATA's `utkface`. A row may need
the results of those above it. Caches start empty, unless the folder has been used before. The last
rows set `odr predict` beside a PyTorch script for one GEI, and beside the bare network for many.
"""

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import entry_points

_ODR = "launch.py"
_REFUSED = re.compile("unlike the training data|no face was found|face is (too small|blurred)")
_TRAIN = f"{_ODR} train --workdir={{out}} --config.train.epochs=1 --config.data.path="
_GAIT, _FACES = f"{_TRAIN}{{data}} --config=gait_demo", f"{_TRAIN}{{faces}} --config=utkface"
_PYTHON = "-m benchmarks.entry_points {row} {folder} {count}"
_ROWS = {
    "simulate": f"{_ODR} simulate {{data}} --subjects={{count}}",
    "network": _GAIT,
    **{name: f"{_GAIT} --config.method={name}" for name in ("ridge", "parafac2", "svm", "svr")},
    "reproduce": f"{_ODR} reproduce gait-1 --data={{data}} --workdir={{out}} --rows=gpr",
    "evaluate": f"{_ODR} evaluate {{folder}}/network-{{count}} --data={{data}} --out={{out}}",
    "predict": f"{_ODR} predict {{folder}}/network-{{count}} {{data}}/GEI --out={{out}}.csv",
    "predict-ridge": f"{_ODR} predict {{folder}}/ridge-{{count}} {{data}}/GEI --out={{out}}.csv",
    "compare": f"{_ODR} compare {{folder}}/ridge-{{count}} {{folder}}/parafac2-{{count}}",
    "export": f"{_ODR} export {{folder}}/network-{{count}} --out={{out}}.onnx",
    "benchmark": f"{_ODR} benchmark {{folder}}/ridge-{{count}}",
    "gei": f"{_ODR} gei {{walks}} --out={{out}}",
    "face-network": _FACES,
    "face-ridge": f"{_FACES} --config.method=ridge",
    "predict-faces": f"{_ODR} predict {{folder}}/face-ridge-{{count}} {{faces}} --out={{out}}.csv",
    **dict.fromkeys(entry_points.CALLS, _PYTHON),
}


def run(command: str, status: int = 0) -> tuple[float, float, str]:
    """Seconds, peak memory in GB, and the output of `python COMMAND`."""
    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, *shlex.split(command)], text=True, **pipes) as process:
        output = process.stdout.read()
        _, ended, usage = os.wait4(process.pid, 0)
    # `predict` answers the rest, but fails, if its screen refuses a few inputs.
    refused = command.startswith(f"{_ODR} predict") and _REFUSED.search(output)
    if os.waitstatus_to_exitcode(ended) != status and not refused:
        sys.exit(f"{command} failed:\n{output}")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6, output


def by_size(row: str, folder: Path, counts: list[int]) -> str:
    cells = []
    for count in counts:
        data, out = folder / f"simulate-{count}", folder / f"{row}-{count}"
        shutil.rmtree(out, ignore_errors=True)
        inputs = {name: folder / f"{name}-{count}" for name in entry_points.INPUTS}
        for name, path in inputs.items():
            if f"{{{name}}}" in _ROWS[row] and not path.exists():
                run(_PYTHON.format(row=name, folder=folder, count=count))
        command = _ROWS[row].format(
            row=row, folder=folder, count=count, data=data, out=out, **inputs
        )
        cells.append("{:>10.1f} s {:>5.2f} GB".format(*run(command)))
    return f"{row:<24}{''.join(cells)}"


def one_picture(folder: Path, picture: Path, rounds: int = 5) -> str:
    """The full GL-CNN, untrained. Both sides must give the same age."""
    ours = f"{_ODR} predict {folder}/glcnn {picture}"
    theirs = f"-m benchmarks.torch_predict {folder}/glcnn.pt {picture} 2"
    (first, _, answer), (_, _, age) = run(ours), run(theirs)
    assert f"{picture},{age.strip()}," in answer, (answer, age)
    times = zip(*[(run(ours)[0], run(theirs)[0]) for _ in range(rounds)], strict=True)
    second, peer = (f"{statistics.median(t):.2f} s ({min(t):.2f}–{max(t):.2f})" for t in times)
    return f"predict, one GEI: first {first:.1f} s, then {second}; PyTorch {peer}"


def many_pictures(folder: Path, pictures: Path, count: int, rounds: int = 3) -> str:
    """The full GL-CNN's rate from files to CSV, start-up included, beside that on ready pixels."""
    whole = f"{_ODR} predict {folder}/glcnn {pictures} --out={folder}/many.csv"
    bare = f"{_ODR} benchmark {folder}/glcnn --batch-sizes=300 --no-training --seconds=10"
    run(bare)  # compiles for both
    turns = [(*run(whole)[:2], float(run(bare)[2].split()[-3])) for _ in range(rounds)]
    seconds, memory, rate = map(statistics.median, zip(*turns, strict=True))
    return (
        f"predict, {count:,} GEIs: {count / seconds:.0f} a second in {memory:.2f} GB; "
        f"the bare network {rate:.0f}, so {count / seconds / rate:.0%}"
    )


def save_models(folder: Path) -> None:
    import jax
    import torch
    from PIL import Image

    import odr_jax
    from benchmarks.torch_glcnn import TorchGLCNN
    from odr_jax.data import walkers
    from odr_jax.experiments.timing import untrained
    from odr_jax.methods.saving import save

    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(next(walkers.simulate(1, seed=0)).gei).save(folder / "walker.png")
    model = untrained(odr_jax.config("oulp_age"))
    save(model, folder / "glcnn")
    torch.save(TorchGLCNN(jax.device_get(model.params)), folder / "glcnn.pt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    rows = ["help", *_ROWS, "one", "many"]
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--walkers", type=int, default=1000)
    parser.add_argument("--save-models", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder, counts = options.folder, [options.walkers, 10 * options.walkers]
    if options.save_models:
        return save_models(folder)
    os.environ["ODR_CACHE"] = str(folder / "cache")
    if sys.dont_write_bytecode:
        print("PYTHONDONTWRITEBYTECODE is set: libraries with no bytecode will be slow to import.")
    if "help" in options.rows:
        misspelt = f"{_ODR} train --config=gait_demo --config.train.epoch=1 --workdir={folder}/no"
        print(f"help: {run(f'{_ODR} --help')[0]:.2f} s; config error: {run(misspelt, 1)[0]:.2f} s")
    print(f"{'walkers':<24}{''.join(f'{count:>21,}' for count in counts)}")
    for row in filter(options.rows.__contains__, _ROWS):
        print(by_size(row, folder, counts), flush=True)
    if {"one", "many"} & set(options.rows):
        run(f"-m benchmarks.commands {folder} --save-models")
    if "one" in options.rows:
        print(one_picture(folder, folder / "walker.png"))
    if "many" in options.rows:
        print(many_pictures(folder, folder / f"simulate-{counts[1]}/GEI", counts[1]))
    return None


if __name__ == "__main__":
    main()
