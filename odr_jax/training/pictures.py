"""Where batches get their pixels from."""

import threading
from typing import Any, Protocol

import numpy as np

_MOST_BYTES = 2**31


class Pictures(Protocol):
    """Anything that an array of indices turns into uint8 [n, h, w, c]: an array, or a reader."""

    def __getitem__(self, indices: np.ndarray, /) -> Any: ...


class Remembered:
    """Keeps the pictures that are read, as far as they fit in `most_bytes`.

    An accelerator takes samples several times as fast as they can be read one by one from disk.
    """

    def __init__(self, source: Pictures, count: int, most_bytes: int = _MOST_BYTES) -> None:
        self._source, self._lock = source, threading.Lock()
        first = source[np.zeros(1, int)][0]
        # The system provides the memory only as it is written to.
        capacity = max(1, min(count, most_bytes // first.nbytes))
        self._kept = np.empty((capacity, *first.shape), first.dtype)
        self._places, self._used = np.full(count, -1), 0

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        with self._lock:
            places = self._places[indices]
            pictures = self._kept[places]
            if (unread := places < 0).any():
                new, repeats = np.unique(indices[unread], return_inverse=True)
                read = self._source[new]
                pictures[unread] = read[repeats]
                self._keep(new, read)
        return pictures

    def _keep(self, indices: np.ndarray, pictures: np.ndarray) -> None:
        places = np.arange(self._used, min(self._used + len(indices), len(self._kept)))
        self._kept[places], self._places[indices[: len(places)]] = pictures[: len(places)], places
        self._used += len(places)
