"""Pictures decoded once into a TFDS dataset, and read back from disk in any order."""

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
from odr_jax.data.decoding import Decoded, decode
from odr_jax.data.images import ImageFormat
from odr_jax.data.samples import Sample
from odr_jax.data.selection import combined_digest
from odr_jax.errors import raise_if_any

_SPLIT = "pictures"
_KEY_RANGE = 2**128


class OdrPictures(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Pixels only. Labels stay out of the cache, so a corrected label can never be stale.

    Raise the version whenever `ImageFormat.load` would give other pixels for the same file.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, samples: Sequence[Sample], image_format: ImageFormat) -> None:
        self._samples, self._format = samples, image_format
        key = combined_digest([image_format, *(sample.digest for sample in samples)])
        super().__init__(config=tfds.core.BuilderConfig(name=key), file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        pixels = tfds.features.Tensor(shape=self._format.shape, dtype=np.uint8, encoding="bytes")
        features = tfds.features.FeaturesDict({"pixels": pixels})
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator]:
        return {_SPLIT: self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        # TFDS sorts by key in buckets that divide the key range. Keys 0, 1, 2 ... would all
        # fall in the first bucket, which it would then load whole.
        stride = _KEY_RANGE // len(self._samples)
        images = (image for chunk in self._decoded() for image in chunk.images)
        for index, image in enumerate(images):
            yield index * stride, {"pixels": image}

    def _decoded(self) -> Iterator[Decoded]:
        problems: list[str] = []
        for chunk in decode(self._samples, self._format, chunk_size=128):
            problems += chunk.problems.values()
            self._bar.update(len(chunk.samples))
            yield chunk
        raise_if_any(problems)

    def prepare(self) -> None:
        """Builds the dataset unless it is there, one process at a time."""
        folder = Path(self.data_dir).parent
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_suffix(".lock")):
            if Path(self.data_dir).exists():
                return
            shutil.rmtree(folder, ignore_errors=True)  # what a killed preparation left
            self._bar = console.progress(total=len(self._samples), desc="Preparing")
            offline = tfds.download.DownloadConfig(try_download_gcs=False)
            with self._bar, _silence():
                self.download_and_prepare(download_config=offline)


class PreparedPictures:
    """The samples' pixels, indexed like an array but kept on disk."""

    def __init__(self, samples: Sequence[Sample], image_format: ImageFormat) -> None:
        OdrPictures(samples, image_format).prepare()
        self._records = OdrPictures(samples, image_format).as_data_source(_SPLIT)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, indices: Integer[np.ndarray, " n"]) -> UInt8[np.ndarray, "n h w c"]:
        return np.stack([self._records[index]["pixels"] for index in indices])


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """TFDS announces a download that does not happen, and draws bars of its own."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield
