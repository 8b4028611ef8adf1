"""Times BIF against OpenCV's, one image at a time and on a batch.

    python -m benchmarks.versus_opencv [--batch-size=64]

The images are FG-NET's if ODR_DATA names a folder that holds `fgnet`, and random otherwise. Both
sides start from the same array on the host, and may use all cores.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import jax
import numpy as np
from PIL import Image, ImageOps

from benchmarks import timing
from odr_jax.features import BIF_SHAPE, bif
from odr_jax.parallel import usable_cores

TOLERANCE = 1e-4  # of the largest value


def load_images(count: int) -> np.ndarray:
    if "ODR_DATA" not in os.environ:
        return np.random.default_rng(0).random((count, *BIF_SHAPE), np.float32)
    paths = sorted(Path(os.environ["ODR_DATA"], "fgnet", "images").iterdir())[:count]
    photos = [ImageOps.fit(Image.open(path).convert("L"), BIF_SHAPE) for path in paths]
    return np.array(photos, np.float32) / 255


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    options = parser.parse_args()
    images = load_images(options.batch_size)
    extractor = cv2.face.BIF_create()  # type: ignore[attr-defined]
    pool = ThreadPoolExecutor(usable_cores())

    def product(batch: np.ndarray) -> np.ndarray:
        return np.asarray(bif(batch))

    def peer(batch: np.ndarray) -> np.ndarray:
        return np.stack([vector.ravel() for vector in pool.map(extractor.compute, batch)])

    print(f"{timing.processor()}. JAX {jax.__version__} on {jax.devices()[0]}.")
    print(f"OpenCV {cv2.__version__}, {cv2.getNumThreads()} threads.")
    print(timing.heading("OpenCV"))
    for batch in (images[:1], images):
        tasks = partial(product, batch), partial(peer, batch)
        print(timing.compare(f"BIF, batch {len(batch)}", *tasks, len(batch), options.rounds))

    # Checked last, so that the first timed call is the one that compiles. Where a cell is flat,
    # OpenCV may take the root of a variance just below zero.
    ours, theirs = product(images), np.nan_to_num(peer(images))
    gap = np.abs(ours - theirs).max() / theirs.max()
    if not gap < TOLERANCE:
        raise SystemExit(f"The features are not the same: they differ by {gap:.0e} of the largest.")
    print(f"The features differ by at most {gap:.0e} of the largest.")


if __name__ == "__main__":
    main()
