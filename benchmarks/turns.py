"""Times several sides in turns, each in a process of its own.

So no side's threads, allocator or memory count against another, and a change in the machine's load
hits them all.
"""

import contextlib
import multiprocessing
import pkgutil
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from benchmarks import timing

Call = tuple[Any, ...]
"""A function's name, as "module:function", and its arguments. Only a worker imports it."""

_PAUSE = 0.2  # seconds between turns, in which idle threads stop spinning


def _peak_resident_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Side(NamedTuple):
    work: timing.Task
    values: Callable[[], np.ndarray]
    """What all the sides must agree on."""
    peak_bytes: Callable[[], int] = _peak_resident_bytes
    before_round: timing.Task = lambda: None
    """It is not timed."""


class Result(NamedTuple):
    seconds: list[float]
    """For one unit of work, in each round."""
    first_call: float
    values: np.ndarray
    peak_bytes: int

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def compiling(self) -> float:
        """What the first call costs extra."""
        return max(0.0, self.first_call - self.median)


def apart(*call: Any) -> Any:
    """The result of one `Call` in a process of its own."""
    with _worker() as worker:
        return worker.submit(_resolve, call).result()


def take_turns(sides: Mapping[str, Call], rounds: int) -> dict[str, Result]:
    """Each call builds a `Side`."""
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(_worker()) for name in sides}

        def each(function: Callable[[], Any]) -> dict[str, Any]:
            return {name: turn(name, function) for name in sides}

        def turn(name: str, *task: Any) -> Any:
            time.sleep(_PAUSE)
            return workers[name].submit(*task).result()

        first = {name: turn(name, _start, call) for name, call in sides.items()}
        times = [each(_round) for _ in range(rounds)]
        ends = each(_finish)
    return {name: Result([one[name] for one in times], first[name], *ends[name]) for name in sides}


def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _resolve(call: Call) -> Any:
    return pkgutil.resolve_name(call[0])(*call[1:])


_side: Side  # a worker's own


def _start(call: Call) -> float:
    global _side
    _side = _resolve(call)
    started = time.perf_counter()
    _side.work()
    return time.perf_counter() - started


def _round() -> float:
    _side.work()  # a virtual machine may have taken back the memory that lay idle between turns
    _side.before_round()
    return timing.seconds(_side.work)


def _finish() -> tuple[np.ndarray, int]:
    return _side.values(), _side.peak_bytes()
