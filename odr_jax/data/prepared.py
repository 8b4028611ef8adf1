"""Pictures decoded once into a TFDS dataset, and read back from disk in any order."""

import contextlib
import io
import itertools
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
from odr_jax.errors import raise_if_any
from odr_jax.storage import cache_folder

_SPLIT = "pictures"
_KEY_RANGE = 2**128


class Pixels(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Labels stay out of the cache, so a corrected label can never be stale."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, samples: Sequence[Sample], image_format: ImageFormat, folder: Path) -> None:
        self._samples, self._format = samples, image_format
        self._bar = console.progress(total=len(samples), desc="Preparing", unit="picture")
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        pixels = tfds.features.Tensor(shape=self._format.shape, dtype=np.uint8, encoding="bytes")
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict({"pixels": pixels}),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator]:
        return {_SPLIT: self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        # TFDS sorts by key in buckets that divide the key range. Keys 0, 1, 2 ... would all
        # fall in the first bucket, which it would then load whole.
        keys = itertools.count(step=_KEY_RANGE // len(self._samples))
        problems: list[str] = []
        faceless = 0
        with self._bar:
            for chunk in decode(self._samples, self._format, chunk_size=128):
                problems += chunk.problems.values()
                faceless += int(chunk.faceless.sum())
                self._bar.update(len(chunk.samples))
                yield from ((next(keys), {"pixels": image}) for image in chunk.images)
        raise_if_any(problems)
        self.info.metadata["faceless"] = faceless


class PreparedPictures:
    """The samples' pixels, indexed like an array but kept on disk."""

    def __init__(self, samples: Sequence[Sample], image_format: ImageFormat) -> None:
        key = combined_digest(picture_key(sample, image_format) for sample in samples)
        folder = cache_folder("pictures") / key
        prepared = folder / Pixels.name / str(Pixels.VERSION)
        with filelock.FileLock(folder.with_suffix(".lock")):
            if not prepared.exists():
                shutil.rmtree(folder, ignore_errors=True)  # what a killed preparation left
                _prepare_quietly(Pixels(samples, image_format, folder))
        builder = tfds.builder_from_directory(prepared)
        self._records = builder.as_data_source(_SPLIT)
        self.faceless: int = builder.info.metadata["faceless"]

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, indices: Integer[np.ndarray, " n"]) -> UInt8[np.ndarray, "n h w c"]:
        return np.stack([self._records[index]["pixels"] for index in indices])


def _prepare_quietly(builder: Pixels) -> None:
    """TFDS would look for the dataset online, announce a download, and draw bars of its own."""
    offline = tfds.download.DownloadConfig(try_download_gcs=False)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        builder.download_and_prepare(download_config=offline)
