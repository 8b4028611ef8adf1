"""The documented Python calls, and the inputs, that `benchmarks.commands` runs in fresh processes.

python -m benchmarks.entry_points NAME SCRATCH_FOLDER WALKERS
"""

import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import odr_jax

_FEWER = 10  # walkers for each face, sound or sequence of silhouettes


def faces(folder: Path, count: int) -> None:
    photos = sorted(Path(os.environ["ODR_DATA"]).resolve().glob("utkface/*.jpg"))
    (out := folder / f"faces-{count}").mkdir(parents=True)
    for number in np.random.default_rng(0).permutation(len(photos))[: count // _FEWER]:
        (out / photos[number].name).symlink_to(photos[number])


def walks(folder: Path, count: int) -> None:
    from odr_jax.data.walkers import simulate_frames

    for seed in range(count // _FEWER):
        (out := folder / f"walks-{count}/{seed}").mkdir(parents=True)
        for number, frame in enumerate(simulate_frames(30, "female", seed)):
            Image.fromarray(frame).save(out / f"{number:03}.png")


def load(folder: Path, count: int) -> None:
    odr_jax.data.load(folder / f"simulate-{count}").split(test_fraction=0.2, seed=0)


def batches(folder: Path, count: int) -> None:
    dataset = odr_jax.data.load(folder / f"simulate-{count}")
    preprocessor = odr_jax.inputs.Preprocessor.for_pictures("gei", (128, 88)).fit(dataset.inputs)
    for _ in odr_jax.data.batches(dataset, preprocessor, batch_size=32):
        pass


def predict(folder: Path, count: int) -> None:
    odr_jax.load(folder / f"network-{count}").predict(folder / f"simulate-{count}/GEI")


def figure(folder: Path, count: int) -> None:
    odr_jax.figures.cumulative_score(folder / f"ridge-{count}").savefig(folder / "figure.pdf")


def bif(_: Path, count: int) -> None:
    np.asarray(odr_jax.features.bif(np.random.default_rng(0).random((count // _FEWER, 60, 60))))


def cortical(_: Path, count: int) -> None:
    for seed in range(count // _FEWER):
        sound = np.random.default_rng(seed).normal(0, 0.1, 16000 + seed)
        np.asarray(odr_jax.features.cortical(sound, 16000))


def parafac2(_: Path, count: int) -> None:
    random = np.random.default_rng(0)
    shared = random.normal(size=(7, count))
    slices = [random.normal(size=(rows, 7)) @ shared for rows in (40, 10, 25)]
    odr_jax.parafac2.fit([x + random.normal(0, 0.1, x.shape) for x in slices], rank=7)


INPUTS = {"faces": faces, "walks": walks}
CALLS = {
    "data.load": load,
    "data.batches": batches,
    "model.predict": predict,
    "figures": figure,
    "features.bif": bif,
    "features.cortical": cortical,
    "parafac2.fit": parafac2,
}

if __name__ == "__main__":
    (INPUTS | CALLS)[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
