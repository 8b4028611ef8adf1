"""Times the preparation of an OULP-Age folder against decoding its files twice with Pillow.

    odr simulate walkers --subjects=63846
    python -m benchmarks.preparation walkers

Preparation is all that comes between the folder and the first batch: reading the labels, hashing
and decoding the files, and writing the TFDS dataset into an empty cache.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import timing
from odr_jax.constants import GEI_SIZE
from odr_jax.data import layouts, selection
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.labels import Labels
from odr_jax.inputs.cache import PreparedPictures
from odr_jax.data.samples import GEI


def prepare(folder: Path, check_against: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ODR_CACHE"] = cache
        dataset = layouts.read(folder, "oulp_age", Labels())
        selection.select_labelled(dataset, [GEI], [GEI])
        pictures = PreparedPictures(dataset.samples, ImageFormat(GEI, *GEI_SIZE, channels=1))
        row = [sample.inputs[GEI] for sample in dataset.samples].index(check_against)
        np.testing.assert_array_equal(pictures[np.array([row])].squeeze(), decode(check_against))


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
    tasks = (lambda: prepare(options.folder, files[0])), (lambda: decode_twice(files))
    print(timing.compare(f"{len(files):,} GEIs", *tasks, len(files), options.rounds))


if __name__ == "__main__":
    main()
