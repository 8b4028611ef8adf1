"""Settings for a whole process. The command makes them; the library leaves a user's alone."""

import ctypes
import os
import platform
import sys

from odr_jax.storage import cache_root
from odr_jax.streams import usable_cores

_MOST_CPU_DEVICES = 4  # each holds its own copy of the training state
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def tune_process() -> None:
    """Must come before JAX is imported. Environment variables that are already set stay."""
    if "jax" in sys.modules:
        return
    # A virtual device for each core is faster than one device with several threads.
    if "xla_force_host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(min(usable_cores(), _MOST_CPU_DEVICES)))
    # Compiled code suits one processor, and a home folder may be shared by many.
    compiled = cache_root() / "compiled" / platform.node()
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(compiled))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Stops glibc from handing large buffers back to the system after every step.

    Faulting their pages in again takes a third of a train step's time on a CPU.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)  # the other arenas map large buffers whatever the limit
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)  # never
