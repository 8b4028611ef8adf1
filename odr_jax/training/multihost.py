"""The processes of a run on several machines: what they tell each other, and how they fail.

Every process runs the same code, and so makes the same calls here in the same order. The first
leads: it alone touches the run's folder. With one process, each function does the plain thing,
and JAX is not imported, since most methods do without it.
"""

import atexit
import collections
import contextlib
import contextvars
import functools
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from odr_jax import console
from odr_jax.errors import DivergedError, InputError, OdrError
from odr_jax.parallel import chunks, prefetch_map
from odr_jax.training.interrupts import deferred_interrupts

_alone = contextvars.ContextVar("alone", default=False)
_KINDS = (InputError, DivergedError, KeyboardInterrupt)
_SETTLED = "known_to_all_processes"  # marks an error of which the others need not be told
_LEAST_BYTES = 1024


class _Failure(NamedTuple):
    process: int
    kind: type[BaseException]
    message: str


def count() -> int:
    jax = None if _alone.get() else sys.modules.get("jax")
    return jax.process_count() if jax and jax.distributed.is_initialized() else 1


def leading() -> bool:
    return _index() == 0


def gather[Value](value: Value, after: Any = None) -> list[Value]:
    """Every process's value, in order. Raises the error of any that has failed instead.

    `after` holds the results of any shared computation that may still be running. Processes could
    otherwise take the two exchanges in opposite orders, and wait for each other for ever.
    """
    if count() == 1:
        return [value]
    with deferred_interrupts():
        values = _exchange(value, after)
        if failure := _worst(values):
            raise _error_of(failure)
    return values


def lead[Value](function: Callable[..., Value], *arguments: Any, **options: Any) -> Value:
    """The leader calls `function`, as if it were the only process, and all get the result."""
    result: Any = None
    if leading():
        token = _alone.set(True)
        try:
            result = function(*arguments, **options)
        finally:
            _alone.reset(token)
    return gather(result)[0]


def leader_only[**Arguments, Value](
    function: Callable[Arguments, Value],
) -> Callable[Arguments, Value]:
    """Makes every call of a function go through `lead`. Its result must be picklable."""

    @functools.wraps(function)
    def led(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        return lead(function, *arguments, **options)

    return led


def map_rows[Value](
    function: Callable[[Any], Value], read: Callable, rows: np.ndarray, size: int
) -> list[Value]:
    """`function(read(run))` for runs of the rows, in order. Each process does its share."""
    runs = chunks(np.array_split(rows, count())[_index()], size)
    shown = console.progress(prefetch_map(read, runs), total=len(runs), desc="Predicting")
    return [result for part in gather(list(map(function, shown))) for result in part]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """An error in this block is raised in every process. Only the leader shows messages."""
    if count() == 1:
        yield
        return
    import jax

    if len(set(collections.Counter(d.process_index for d in jax.devices()).values())) > 1:
        raise InputError("The processes have different numbers of devices. Give each as many.")
    try:
        with _without_compilation_cache(), console.silenced(not leading()):
            # Gloo gives up on a first contact after 30 s, so it is made before anyone can lag.
            gather(None)
            yield
            gather(None)
    except BaseException as error:
        if hasattr(error, _SETTLED):
            raise
        kind = next((kind for kind in _KINDS if isinstance(error, kind)), OdrError)
        own = _Failure(_index(), kind, str(error))
        # This meets whichever `gather` the others come to next.
        failure = _worst(_exchange(own)) or own
        if failure == own or kind is OdrError:
            raise _settled(error) from error.__cause__
        raise _error_of(failure) from None


@contextlib.contextmanager
def in_step() -> Iterator[None]:
    """For code that the others wait on inside a computation, where no message reaches them.

    After an error here this process exits without JAX's wait for the others, which ends them too.
    """
    try:
        yield
    except BaseException as error:
        if count() > 1:
            atexit.register(os._exit, 1)
            _settled(error)
        raise


@contextlib.contextmanager
def _without_compilation_cache() -> Iterator[None]:
    """Only the leader writes JAX's cache, so on a resume it alone would skip a compilation.

    GPUs share out the tuning of a program's kernels, and the others would wait for its part.
    """
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    def enable(enabled: bool) -> None:
        jax.config.update("jax_enable_compilation_cache", enabled)
        compilation_cache.reset_cache()  # or JAX keeps the choice of its first compilation

    before = jax.config.values["jax_enable_compilation_cache"]
    enable(False)
    try:
        yield
    finally:
        enable(before)


def _index() -> int:
    return sys.modules["jax"].process_index() if count() > 1 else 0


def _exchange(value: Any, after: Any = None) -> list[Any]:
    import jax

    from odr_jax.training.devices import Devices

    devices, message = Devices.everywhere(), np.frombuffer(pickle.dumps(value), np.uint8)
    with in_step():
        try:
            jax.block_until_ready(after)
            longest = int(devices.gather(np.array([len(message)], np.int32)).max())
            size = max(_LEAST_BYTES, 1 << longest.bit_length())  # each size is compiled
            messages = devices.gather(np.pad(message, (0, size - len(message))))
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            raise OdrError(
                "Contact with another process was lost. Start them all again to carry on."
            ) from error
    return [pickle.loads(row.tobytes()) for row in messages]


def _worst(values: list[Any]) -> _Failure | None:
    failures = [value for value in values if isinstance(value, _Failure)]
    return min(failures, key=lambda failure: failure.kind is KeyboardInterrupt, default=None)


def _error_of(failure: _Failure) -> BaseException:
    place = f"In process {failure.process}: " if failure.process and failure.message else ""
    return _settled(failure.kind(place + failure.message))


def _settled(error: BaseException) -> BaseException:
    setattr(error, _SETTLED, True)
    return error
