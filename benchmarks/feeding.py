"""Times random batches of pictures from a cache that exceeds its memory, beside release 0.2.0.

    git worktree add ../before 3686516
    python -m benchmarks.feeding ../before PHOTOS [--gigabytes 6]

PHOTOS is a folder of JPEG files, which are rolled sideways to make as many different pictures as
are needed. Their content matters, because 0.2.0 compresses them. Each side has a process and a
cache of its own, and has read one epoch before it is timed. A system may drop idle files from
its page cache, so before each turn the side's files are brought back there or, with `--from-disk`
on Linux, all dropped.
"""

import argparse
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import timing, turns

SHAPE = 256, 256, 3
_HERE = Path(__file__).resolve().parents[1]


def this(files: Sequence[Path], memory: int) -> Any:
    """What `Preprocessor.cached` gives, less its search for a face in every picture."""
    from odr_jax.inputs import Input, cache
    from odr_jax.inputs.modality import Signal

    def decode(inputs: Sequence[Input]) -> list[Signal]:
        return [Signal(np.asarray(Image.open(x.source))) for x in inputs]

    cache.MEMORY_BYTES = memory
    entries = cache.find_or_compute("rgb", decode, list(map(Input, files)), list(map(str, files)))
    return cache.CachedArray(dict(enumerate(entries)), (len(files), *SHAPE), np.uint8)


def release(files: Sequence[Path], memory: int) -> Any:
    from odr_jax.data.digests import digest
    from odr_jax.data.image_format import ImageFormat
    from odr_jax.data.prepared import PreparedPictures
    from odr_jax.data.samples import Sample
    from odr_jax.training.pictures import Remembered

    samples = [Sample(x.name, {"face": x}, digests={"face": digest(x)}) for x in files]
    return Remembered(PreparedPictures(samples, ImageFormat("face", *SHAPE)), len(files), memory)


def side(
    checkout: Path, cached: Callable, files: Sequence[Path], memory: int, size: int, cold: bool
) -> turns.Side:
    """For a worker, which has not yet imported the package."""
    sys.path.insert(0, str(checkout))
    os.environ["ODR_CACHE"] = str(cache := files[0].parent / cached.__name__)
    pictures, random = cached(files, memory), np.random.default_rng(0)
    steps = len(files) // size
    epochs = (np.array_split(random.permutation(len(files)), steps) for _ in itertools.count())
    for rows in next(epochs):
        pictures[rows]
    os.sync()  # or writing the caches to disk would be timed too
    batches = itertools.chain.from_iterable(epochs)
    return turns.Side(
        lambda: pictures[next(batches)],
        lambda: pictures[rows],
        before_round=lambda: set_page_cache(cache, cold),
    )


def set_page_cache(folder: Path, cold: bool) -> None:
    block = bytearray(2**20)
    for path in folder.rglob("*.array_record-*"):
        with path.open("rb", buffering=0) as file:
            if cold:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while not cold and file.readinto(block):
                pass


def write_pictures(photos: Sequence[Path], count: int, folder: Path) -> list[Path]:
    files = [folder / f"{number}.jpg" for number in range(count)]
    for first, photo in enumerate([] if all(map(Path.exists, files)) else photos[:count]):
        pixels = np.asarray(Image.open(photo).convert("RGB").resize(SHAPE[:2]))
        for shift, file in enumerate(files[first :: len(photos)]):
            Image.fromarray(np.roll(pixels, shift, axis=1)).save(file, quality=90)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", type=Path, help="the root of a checkout of 0.2.0")
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--gigabytes", type=float, default=6, help="of pictures in each cache")
    parser.add_argument("--memory", type=float, default=2, help="GiB that each side may keep")
    parser.add_argument("--batch-size", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=7, help="turns that each side takes")
    parser.add_argument("--from-disk", action="store_true", help="and not from the page cache")
    parser.add_argument("--keep", type=Path, help="a folder for the pictures and caches, to reuse")
    options = parser.parse_args()
    if not (photos := sorted(options.photos.glob("*.jpg"))):
        parser.error(f"{options.photos} holds no .jpg files.")
    size = options.batch_size
    count = size * int(np.ceil(options.gigabytes * 1e9 / np.prod(SHAPE) / size))
    with tempfile.TemporaryDirectory() as temporary:
        (folder := options.keep or Path(temporary)).mkdir(parents=True, exist_ok=True)
        case = write_pictures(photos, count, folder), int(options.memory * 2**30), size
        case += (options.from_disk,)
        sides = {"this checkout": (_HERE, this), "0.2.0": (options.other.resolve(), release)}
        calls = {name: ("benchmarks.feeding:side", *x, *case) for name, x in sides.items()}
        results = turns.take_turns(calls, options.rounds)
    ours, theirs = results.values()
    np.testing.assert_array_equal(ours.values, theirs.values)
    print(f"{timing.processor()}, {count:,} pictures in batches of {size}")
    for name, result in results.items():
        speed = f"{timing.spread(result.seconds, size)} ms a picture"
        peak = f"{result.peak_bytes / 1e9:.1f} GB at the peak"
        print(f"{name:<16}{speed:>40}{size / result.median:>10,.0f} a second{peak:>22}")
    print(f"{theirs.median / ours.median:.2f}× as fast")


if __name__ == "__main__":
    main()
