"""Feature vectors kept on disk by content, so that each input is computed once."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from odr_jax import console
from odr_jax.data.samples import Sample
from odr_jax.data.vectors import Extracted, Extractor
from odr_jax.storage import cache_folder, replacing
from odr_jax.parallel import chunks, prefetch_map, usable_cores

_CHUNK = 32


def cached_vectors(extractor: Extractor, samples: Sequence[Sample]) -> Extracted:
    """What `extractor(samples)` gives, computing only the vectors that are not on disk."""
    folder = cache_folder("features")
    files = [folder / f"{extractor.key(sample)}.npy" for sample in samples]
    entries = np.zeros(len(samples), _entry_type(extractor))
    missing = [place for place, file in enumerate(files) if not _read(file, entries[place:][:1])]

    def compute(places: Sequence[int]) -> dict[int, str]:
        extracted = extractor([samples[place] for place in places])
        entries["vector"][places], entries["faceless"][places], _ = extracted
        for place in (p for order, p in enumerate(places) if order not in extracted.problems):
            with replacing(files[place]) as partial:
                np.save(partial, entries[place])
        return {places[order]: problem for order, problem in extracted.problems.items()}

    problems: dict[int, str] = {}
    bar = functools.partial(console.progress, desc=f"Features of {extractor.modality}")
    parts = chunks(missing, _CHUNK)
    for found in bar(prefetch_map(compute, parts, usable_cores()), total=len(parts), unit="batch"):
        problems |= found
    return Extracted(entries["vector"], entries["faceless"], problems)


def _entry_type(extractor: Extractor) -> np.dtype:
    return np.dtype([("vector", "f4", extractor.describe.length), ("faceless", "?")], align=True)


def _read(file: Path, into: np.ndarray) -> bool:
    try:
        into[:] = np.load(file)
    except (OSError, ValueError, EOFError):
        return False
    return True
