"""Times the preparation of an OULP-Age folder against decoding its files twice with Pillow.

    odr simulate walkers --subjects=63846
    python -m benchmarks.preparation walkers

Preparation is all that comes between the folder and the first batch: reading the labels, hashing
the files, finding and framing each walker, and writing the TFDS datasets into an empty cache.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import timing
from odr_jax import data
from odr_jax.constants import GEI, GEI_SIZE
from odr_jax.inputs import Preprocessor


def prepare(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ODR_CACHE"] = cache
        dataset = data.load(folder, "oulp_age")
        preprocessor = Preprocessor.for_pictures(GEI, GEI_SIZE).fit(dataset.inputs)
        pixels = data.batches(dataset, preprocessor, 1, seed=None)[0].inputs
        np.testing.assert_array_equal(pixels.squeeze(), decode(dataset.inputs[GEI][0].source))


def decode(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        return np.asarray(image)


def decode_twice(files: list[Path]) -> None:
    for file in files * 2:
        decode(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    files = sorted(options.folder.glob("GEI/*.png"))
    print(f"{timing.processor()}\n{timing.heading('Pillow, twice')}")
    tasks = (lambda: prepare(options.folder)), (lambda: decode_twice(files))
    print(timing.compare(f"{len(files):,} GEIs", *tasks, len(files), options.rounds))


if __name__ == "__main__":
    main()
