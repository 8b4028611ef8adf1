"""Times a product and its peer in turns, so that a change in the machine's load hits both."""

import platform
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

Task = Callable[[], object]
"""One unit of work. It returns only when its result is ready."""

_SHORTEST_ROUND = 0.5  # seconds: a quicker task is repeated


def seconds(task: Task) -> float:
    """The mean time of as many calls as fill one round."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _SHORTEST_ROUND:
        task()
        calls += 1
    return elapsed / calls


def heading(peer: str) -> str:
    """The line above the rows of `compare`."""
    return _row("ms a sample: median (range)", "odr-jax", peer, "speed-up", "compile")


def compare(name: str, product: Task, peer: Task, samples: int, rounds: int) -> str:
    """One row of results. Compiling is taken as what the product's first call costs extra."""
    start = time.perf_counter()
    product()
    first_call = time.perf_counter() - start
    peer()
    ours, theirs = zip(*[(seconds(product), seconds(peer)) for _ in range(rounds)], strict=True)
    speed_up = statistics.median(theirs) / statistics.median(ours)
    compiling = max(0.0, first_call - statistics.median(ours))
    cells = spread(ours, samples), spread(theirs, samples)
    return _row(name, *cells, f"{speed_up:.2f}×", f"{compiling:.1f} s")


def processor() -> str:
    """The CPU's model name."""
    return _cpu_info("model name") or platform.processor() or platform.machine()


def has_bfloat16() -> bool:
    """Whether the CPU has instructions for it, as x86 and Arm name them."""
    return "bf16" in _cpu_info("flags") + _cpu_info("Features")


def spread(times: Sequence[float], samples: int) -> str:
    """The median and the range, in ms a sample."""
    each = [1000 * one / samples for one in times]
    return f"{statistics.median(each):.3g} ({min(each):.3g}–{max(each):.3g})"


def _cpu_info(field: str) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), "")


def _row(name: str, ours: str, theirs: str, speed_up: str, compiling: str) -> str:
    return f"{name:<28}{ours:>26}{theirs:>26}{speed_up:>10}{compiling:>10}"
