"""Pictures decoded once into TFDS datasets, and read back from disk in any order.

A dataset is prepared in parts. TFDS holds what it writes in memory and Pillow holds the GIL, so
parts are what bounds the memory and lets several processes share the work.
"""

import contextlib
import io
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow_datasets as tfds
from jaxtyping import Integer, UInt8

from odr_jax import console
from odr_jax.data.decoding import decode
from odr_jax.data.digests import combined_digest, picture_key
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import Sample
from odr_jax.inputs.silhouettes import FrameFolder
from odr_jax.errors import InputError, raise_if_any
from odr_jax.storage import cache_folder, needing_room
from odr_jax.parallel import chunks, process_map

PART_SIZE = 4096
_WALK_PARTS, _FEWEST_WALKS = 64, 32
_SPLIT = "pictures"


class Pixels(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """One part. Labels stay out of it, so a corrected label can never be stale."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, samples: Sequence[Sample], image_format: ImageFormat, folder: Path) -> None:
        self._samples, self._format = samples, image_format
        self.problems: list[str] = []
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        pixels = tfds.features.Tensor(shape=self._format.shape, dtype=np.uint8, encoding="bytes")
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict({"pixels": pixels}),
            metadata=tfds.core.MetadataDict(faceless=0),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator]:
        return {_SPLIT: self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        return enumerate({"pixels": image} for image in self._images())

    def _images(self) -> Iterator[np.ndarray]:
        for chunk in (decode(run, self._format) for run in chunks(self._samples, 64)):
            self.problems += chunk.problems.values()
            self.info.metadata["faceless"] += int(chunk.faceless.sum())
            yield from chunk.images
        raise_if_any(self.problems)


class PreparedPictures:
    """The samples' pixels, indexed like an array but kept on disk."""

    def __init__(self, samples: Sequence[Sample], image_format: ImageFormat) -> None:
        self._part_size = _part_size(samples, image_format)
        parts, cache = chunks(samples, self._part_size), cache_folder("pictures")
        folders = [cache / combined_digest(picture_key(s, image_format) for s in p) for p in parts]
        missing = {f: part for f, part in zip(folders, parts, strict=True) if not _is_built(f)}
        _prepare_all(missing, image_format)
        builders = [tfds.builder_from_directory(_built(folder)) for folder in folders]
        self._parts = [builder.as_data_source(_SPLIT) for builder in builders]
        self.faceless: int = sum(builder.info.metadata["faceless"] for builder in builders)

    def __getitem__(self, indices: Integer[np.ndarray, " n"]) -> UInt8[np.ndarray, "n h w c"]:
        places = (divmod(index, self._part_size) for index in indices)
        return np.stack([self._parts[part][place]["pixels"] for part, place in places])


def _part_size(samples: Sequence[Sample], image_format: ImageFormat) -> int:
    """A walk is hundreds of times the work of a picture, so even a few are worth sharing out."""
    if any(isinstance(s.inputs.get(image_format.modality), FrameFolder) for s in samples):
        return min(PART_SIZE, max(_FEWEST_WALKS, len(samples) // _WALK_PARTS))
    return PART_SIZE


def _prepare_all(parts: dict[Path, Sequence[Sample]], image_format: ImageFormat) -> None:
    sources = (x for part in parts.values() for sample in part for x in sample.inputs.values())
    all_files = all(isinstance(source, Path | FrameFolder) for source in sources)
    calls = ((part, image_format, folder) for folder, part in parts.items())
    done = process_map(_prepare, calls, len(parts) if all_files else 1)
    shown = console.progress(done, total=len(parts), desc="Preparing", unit="part")
    raise_if_any([problem for problems in shown for problem in problems])


def _prepare(samples: Sequence[Sample], image_format: ImageFormat, folder: Path) -> list[str]:
    """Builds a part, unless another process just has. Returns the faults that prevented it."""
    with filelock.FileLock(folder.with_suffix(".lock")):
        if _is_built(folder):
            return []
        shutil.rmtree(folder, ignore_errors=True)  # what a killed preparation left
        builder = Pixels(samples, image_format, folder)
        # TFDS would look for the dataset online, announce a download, and draw bars of its own.
        offline = tfds.download.DownloadConfig(try_download_gcs=False)
        with (
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            needing_room(folder),
            contextlib.suppress(InputError),
        ):
            builder.download_and_prepare(download_config=offline)
        return builder.problems


def _built(folder: Path) -> Path:
    """TFDS gives a dataset this name only once it is whole."""
    return folder / Pixels.name / str(Pixels.VERSION)


def _is_built(folder: Path) -> bool:
    # A cleaner of old files may have taken some and left the rest.
    patterns = ("*.array_record-*", "dataset_info.json", "features.json", "metadata.json")
    return all(any(_built(folder).glob(pattern)) for pattern in patterns)
