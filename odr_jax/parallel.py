"""Work done ahead of its consumer, on other threads or processes, in bounded memory."""

import collections
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits


class _OneBlasThread:
    """Lasts until its last user leaves. The limit is the process's, and users end in any order."""

    def __init__(self) -> None:
        self._users, self._lock, self._limit = 0, threading.RLock(), contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._limit.enter_context(threadpool_limits(1, "blas"))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_one_blas_thread = _OneBlasThread()


def prefetch_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], threads: int = 1
) -> Iterator[Result]:
    """`map`, with the next few results computed while the caller uses the present one.

    Several threads fill the cores, so BLAS meanwhile has one: its others would spin in their way.
    """
    if len(items) == 1:
        yield function(items[0])
        return
    pending: collections.deque[Future[Result]] = collections.deque()
    blas = _one_blas_thread if threads > 1 else contextlib.nullcontext()
    with blas, ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def process_map[Result](
    function: Callable[..., Result], calls: Iterable[tuple], processes: int
) -> Iterator[Result]:
    """`itertools.starmap` in up to so many processes, for work that holds the interpreter."""
    import joblib  # slow to import

    count = max(1, min(processes, usable_cores()))
    jobs = (joblib.delayed(function)(*arguments) for arguments in calls)
    return joblib.Parallel(count, return_as="generator", idle_worker_timeout=1)(jobs)


def chunks(items: Any, size: int) -> list[Any]:
    """Consecutive slices of a list or an array."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def pad(rows: np.ndarray, size: int) -> np.ndarray:
    """`size` rows, by repeating those given. Batch normalisation would be misled by zeros."""
    return rows if len(rows) == size else np.resize(rows, (size, *rows.shape[1:]))


def usable_cores() -> int:
    """The cores that this process may run on, which a cluster's scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
