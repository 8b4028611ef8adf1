"""A tree of NumPy arrays in Orbax's format, written and read by the first process alone."""

import contextlib
import functools
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from jaxtyping import PyTree


def write(folder: Path, arrays: PyTree) -> None:
    with _checkpointer() as checkpointer:
        checkpointer.save(folder, arrays)


def read(folder: Path, like: PyTree) -> PyTree:
    on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), like)
    with _checkpointer() as checkpointer:
        return checkpointer.restore(folder, args=ocp.args.PyTreeRestore(like, on_host))


@contextlib.contextmanager
def _checkpointer() -> Iterator[ocp.Checkpointer]:
    alone = ocp.options.MultiprocessingOptions(active_processes={0})
    types = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, ocp.type_handlers.NumpyHandler(deepcopy_host_arrays=False)),  # `write` waits
        (jax.Array, ocp.type_handlers.ArrayHandler()),  # Orbax warns without it
    )
    # Weights barely compress, and trying takes longer than writing them.
    handler = ocp.PyTreeCheckpointHandler(
        use_compression=False, multiprocessing_options=alone, type_handler_registry=types
    )
    # Orbax gives up at the first array that fails, and each of the others would print a traceback,
    # perhaps much later. So after a failure the filter stays.
    usual = sys.unraisablehook
    sys.unraisablehook = functools.partial(_unless_left_by_orbax, usual)
    logging.getLogger("absl").addFilter(_is_news)
    try:
        with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
            yield checkpointer
    finally:
        logging.getLogger("absl").removeFilter(_is_news)
    sys.unraisablehook = usual


def _is_news(record: logging.LogRecord) -> bool:
    """Orbax logs the errors that it goes on to raise."""
    return record.levelno < logging.ERROR


def _unless_left_by_orbax(report: Callable, unraisable: Any) -> None:
    if unraisable.object is not None or str(unraisable.exc_value) != "Event loop is closed":
        report(unraisable)
