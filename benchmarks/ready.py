"""Times `odr predict ready` beside a `transformers` script, from process start to a file of ages.

    ODR_DATA=DATA python -m benchmarks.ready [--photos 1 300] [--recordings 1 30]

The photos are from FG-NET, UTKFace and All-Age-Faces in turn, and the recordings from CREMA-D.
Each side first runs once on one file, which fills its caches.
"""

import argparse
import csv
import os
import shlex
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import commands, timing
from odr_jax import data

_SIDES = {
    "odr-jax": "launch.py predict ready --out={out} {files}",
    "transformers": "-m benchmarks.torch_ready {out} {files}",
}
_CORPORA = {"face": ("fgnet", "utkface", "all_age_faces"), "speech": ("crema_d/manifest.csv",)}
_TURNS_FOR_ONE = 3


def drawn(modality: str, count: int) -> dict[str, float]:
    """By file, the true age."""
    random, root = np.random.default_rng(1), Path(os.environ["ODR_DATA"])
    corpora = [data.load(root / name) for name in _CORPORA[modality]]
    shuffled = [corpus[random.permutation(len(corpus))] for corpus in corpora]
    samples = [sample for turn in zip(*shuffled, strict=False) for sample in turn][:count]
    return {str(x.inputs[modality].source): x.age_bounds[0] for x in samples}


def run(side: str, files: list[str]) -> tuple[float, float, dict[str, float]]:
    """Seconds, peak memory in GB, and by file the age of its most prominent face."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "ages.csv")
        seconds, memory, _ = commands.run(_SIDES[side].format(out=out, files=shlex.join(files)))
        rows = list(csv.DictReader(out.read_text().splitlines()))[::-1]
    return seconds, memory, {x["id"]: float(x["predicted_age"]) for x in rows if x["predicted_age"]}


def compare(modality: str, count: int) -> str:
    truth = drawn(modality, count)
    turns = [{x: run(x, list(truth)) for x in _SIDES} for _ in range(_TURNS_FOR_ONE // count or 1)]
    answered = set.intersection(*(set(ages) for *_, ages in turns[0].values()))
    seconds = {side: statistics.median(turn[side][0] for turn in turns) for side in _SIDES}
    cells = [
        f"{side} {seconds[side]:.1f} s, {memory:.2f} GB, "
        f"MAE {statistics.mean(abs(ages[file] - truth[file]) for file in answered):.2f}"
        for side, (_, memory, ages) in turns[0].items()
    ]
    ours, theirs = seconds.values()
    return f"{modality} × {count}: {'; '.join(cells)}; {theirs / ours:.2f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photos", type=int, nargs="*", default=[1, 300])
    parser.add_argument("--recordings", type=int, nargs="*", default=[1, 30])
    options = parser.parse_args()
    print(f"{timing.processor()}, {'with' if timing.has_bfloat16() else 'without'} bfloat16.")
    for modality, counts in {"face": options.photos, "speech": options.recordings}.items():
        for side in _SIDES if counts else ():
            run(side, list(drawn(modality, 1)))
        for count in counts:
            print(compare(modality, count), flush=True)


if __name__ == "__main__":
    main()
