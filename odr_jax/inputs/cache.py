"""Arrays computed once, kept by content in TFDS datasets, and read back in any order.

They are written in parts. Pillow holds the interpreter, so parts are what lets several processes
share the work, and they bound its memory. Labels stay out of the cache, so a corrected label can
never be stale.
"""

import dataclasses
import functools
import math
import shutil
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import filelock
import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from jaxtyping import Integer

from odr_jax import console
from odr_jax.errors import InputError
from odr_jax.inputs.modality import Findings, Input, Signal
from odr_jax.parallel import chunks, process_map, usable_cores
from odr_jax.storage import cache_folder, combined_digest, needing_room, read_json, write_json

Compute = Callable[[Sequence[Input]], list[Signal | str]]

PART_SIZE = 2048
MEMORY_BYTES = 2**31  # of an array's rows are kept once they are read

_COSTLY_PARTS = 64
_NAME, _VERSION, _SPLIT = "arrays", "1.0.0", "rows"
_INDEX, _LOCATIONS = "index.json", "locations.npy"
_BLOCK_BYTES = 2**20
_BYTES_A_THREAD = 2**16  # of a record: the interpreter is free only while one is being copied


@dataclasses.dataclass(frozen=True)
class Part:
    """A folder that holds a dataset, and an index that is written once the dataset is whole."""

    folder: Path

    def entries(self, wanted: set[str]) -> dict[str, "Entry"]:
        """Those of the keys that it holds. A damaged part holds none."""
        try:
            index = read_json(self.folder / _INDEX)
            if wanted.isdisjoint(index["findings"]) or index["checksums"] != self._checksums():
                return {}
            rows = zip(index["findings"].items(), np.load(self._dataset / _LOCATIONS), strict=True)
            found = {key: Entry(self, row, x, at) for row, ((key, x), at) in enumerate(rows)}
            return {key: found[key] for key in wanted.intersection(found)}
        except (OSError, InputError, KeyError, TypeError):
            return {}

    def build(self, compute: Compute, inputs: Mapping[str, Input]) -> dict[str, str]:
        """Unless another process just has. Returns the problems, by key."""
        with filelock.FileLock(self.folder.with_suffix(".lock")):
            if len(self.entries(set(inputs))) == len(inputs):
                return {}
            results = dict(zip(inputs, compute(list(inputs.values())), strict=True))
            if signals := {key: x for key, x in results.items() if isinstance(x, Signal)}:
                shutil.rmtree(self.folder, ignore_errors=True)
                with needing_room(self.folder):
                    self._write([x.values for x in signals.values()])
                    np.save(self._dataset / _LOCATIONS, [x.location for x in signals.values()])
                findings = {key: dict(x.findings) for key, x in signals.items()}
                write_json(
                    self.folder / _INDEX, {"findings": findings, "checksums": self._checksums()}
                )
            return {key: x for key, x in results.items() if isinstance(x, str)}

    @functools.cached_property
    def reader(self) -> Callable[[int], np.ndarray]:
        """Gives a row's array."""
        builder = tfds.builder_from_directory(self._dataset)
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        records = builder.as_data_source(_SPLIT, deserialize_method=raw)
        values = builder.info.features["values"]
        array = np.dtype((values.np_dtype, values.shape))
        # A record ends with its array's bytes, and parsing it would take as long as reading it.
        return lambda row: np.frombuffer(memoryview(records[row])[-array.itemsize :], array)[0]

    def _write(self, arrays: Sequence[np.ndarray]) -> None:
        """TFDS's builders always compress, which makes a record four times as slow to read."""
        first = arrays[0]
        values = tfds.features.Tensor(shape=first.shape, dtype=first.dtype.type, encoding="bytes")
        features = tfds.features.FeaturesDict({"values": values})
        self._dataset.mkdir(parents=True)
        shard = self._dataset / f"{_NAME}-{_SPLIT}.array_record-00000-of-00001"
        writer = ArrayRecordWriter(str(shard), "group_size:1,uncompressed")
        for array in arrays:
            writer.write(features.serialize_example({"values": array}))
        writer.close()
        split = tfds.core.SplitInfo(_SPLIT, [len(arrays)], shard.stat().st_size)
        tfds.folder_dataset.write_metadata(
            data_dir=self._dataset, features=features, split_infos=[split], check_data=False
        )

    @property
    def _dataset(self) -> Path:
        return self.folder / _NAME / _VERSION

    def _checksums(self) -> dict[str, int]:
        checksums = {}
        for path in self._dataset.iterdir():
            with path.open("rb") as file:
                blocks = iter(functools.partial(file.read, _BLOCK_BYTES), b"")
                checksums[path.name] = functools.reduce(lambda c, b: zlib.crc32(b, c), blocks, 0)
        return checksums


class Entry(NamedTuple):
    """Where one input's array lies."""

    part: Part
    row: int
    findings: Findings
    location: np.ndarray


class CachedArray:
    """Indexed like an array, but read from disk. Rows that have no entry are zero.

    What is read stays in memory as far as it fits: an accelerator takes samples several times as
    fast as they can be read.
    """

    def __init__(self, entries: Mapping[int, Entry], shape: tuple[int, ...], dtype: Any) -> None:
        self.entries, self.shape, self.dtype = entries, shape, dtype
        capacity = MEMORY_BYTES // np.empty(shape[1:], dtype).nbytes
        # The system provides the memory only as it is written to.
        self._kept = np.empty((min(len(self), capacity), *shape[1:]), dtype)
        self._is_kept, self._lock = np.zeros(len(self), bool), threading.Lock()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Integer[np.ndarray, " n"]) -> np.ndarray:
        with self._lock:
            kept = self._is_kept[rows]
            if kept.all():
                return self._kept[rows]
            values = self._read(rows)
            fits = ~kept & (rows < len(self._kept))
            self._kept[rows[fits]], self._is_kept[rows[fits]] = values[fits], True
        return values

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        with self._lock:
            return self._read(np.arange(len(self)))

    def take(self, rows: Integer[np.ndarray, " n"], axis: int = 0) -> Self:
        """Those rows, as NumPy's `take` would give them, without reading them."""
        entries = {new: self.entries[old] for new, old in enumerate(rows) if old in self.entries}
        return type(self)(entries, (len(rows), *self.shape[1:]), self.dtype)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        values = np.zeros((len(rows), *self.shape[1:]), self.dtype)
        reads: list[tuple[int, Callable[[int], np.ndarray], int]] = []
        for place, row in enumerate(rows.tolist()):
            if self._is_kept[row]:
                reads.append((place, self._kept.__getitem__, row))
            elif entry := self.entries.get(row):
                reads.append((place, entry.part.reader, entry.row))
        threads = min(usable_cores(), 1 + values[:1].nbytes // _BYTES_A_THREAD)
        size = math.ceil(len(reads) / threads)

        # One at a time, a record stays in the processor's cache. A batched read is slower.
        def fill(share: int) -> None:
            for place, read, row in reads[share * size :][:size]:
                values[place] = read(row)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, range(threads)))
        return values


def find_or_compute(
    name: str,
    compute: Compute,
    inputs: Sequence[Input],
    keys: Sequence[str],
    in_process: int | None = None,
    cost: float = 1,
) -> list[Entry | str]:
    """Each input's entry, or the reason why it has none.

    Args:
        name: Stands for all that decides an array besides its key.
        compute: Gives the arrays that are missing.
        inputs: Those with equal keys are computed once, unless they cannot be read.
        keys: One for each input.
        in_process: For work that must stay in this process, how many rows make a part.
        cost: Of the costliest input, as `Modality.cost` gives it.
    """
    readable = (x.digest and all(x.hint_digests.values()) for x in inputs)
    keys = [keys[row] if known else f"unreadable {row}" for row, known in enumerate(readable)]
    folder, wanted = cache_folder(f"arrays/{name}"), dict(zip(keys, inputs, strict=True))
    found: dict[str, Entry | str] = {}
    for part in map(Part, sorted(filter(Path.is_dir, folder.iterdir()))):
        found |= part.entries(wanted.keys() - found.keys())
    if not (missing := [key for key in wanted if key not in found]):
        return [found[key] for key in keys]
    sources = [wanted[key].source for key in missing]
    runs = chunks(missing, in_process or _part_size(len(missing), cost))
    parts = [Part(folder / combined_digest(run)) for run in runs]
    calls = [(p, compute, {k: wanted[k] for k in run}) for p, run in zip(parts, runs, strict=True)]
    on_disk = all(isinstance(x, Path) or hasattr(x, "digest") for x in sources)
    built = process_map(Part.build, calls, len(parts) if on_disk and not in_process else 1)
    with console.progress(total=len(missing), desc="Preparing", unit="input") as bar:
        for (part, _, own), problems in zip(calls, built, strict=True):
            found |= problems | part.entries(set(own))
            bar.update(len(own))
    return [found[key] for key in keys]


def _part_size(count: int, cost: float) -> int:
    """Costly inputs are worth sharing out even if they are few. Each part is an open file."""
    return min(PART_SIZE, max(math.ceil(PART_SIZE / cost), count // _COSTLY_PARTS))
