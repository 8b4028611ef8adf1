"""Joins a command's process to the others of a run on several machines."""

import argparse
import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any

from odr_jax.errors import InputError

_SLURM = ("SLURM_JOB_ID", "SLURM_STEP_NODELIST", "SLURM_NTASKS", "SLURM_PROCID", "SLURM_LOCALID")
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("several machines")
    group.add_argument("--slurm", action="store_true", help="join the tasks that srun started")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    group.add_argument("--processes", metavar="N", type=int, help="how many there are")
    group.add_argument("--process-id", metavar="I", type=int, help="this one, from 0 to N - 1")


@contextlib.contextmanager
def joined(options: argparse.Namespace) -> Iterator[None]:
    """Must come before any use of JAX's devices. Only the first process prints."""
    if not (arguments := _arguments(options)):
        yield
        return
    import jax

    from odr_jax.training import multihost
    from odr_jax.training.interrupts import interruptible

    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(**arguments)
    unheard = contextlib.redirect_stdout(io.StringIO())
    with (
        interruptible(),
        multihost.together(),
        contextlib.nullcontext() if multihost.leading() else unheard,
    ):
        yield


def _arguments(options: argparse.Namespace) -> dict[str, Any]:
    """Each names its detection method. Left to choose, JAX may ask a cloud's metadata server."""
    address, count, number = given = options.coordinator, options.processes, options.process_id
    if options.slurm:
        if given != (None, None, None):
            raise InputError(
                "--slurm takes the place of --coordinator, --processes and --process-id."
            )
        if missing := [name for name in _SLURM if name not in os.environ]:
            raise InputError(f"--slurm needs {', '.join(missing)}. Start the command with srun.")
        return {"cluster_detection_method": "slurm"}
    if given == (None, None, None):
        return {}
    if None in given:
        raise InputError("Give --coordinator, --processes and --process-id together.")
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f'--coordinator must be HOST:PORT, as in node1:7411, not "{address}".')
    if not 0 <= number < count:
        raise InputError(
            f"--process-id must be at least 0 and below --processes, which is {count}."
        )
    return {
        "coordinator_address": address,
        "num_processes": count,
        "process_id": number,
        "cluster_detection_method": "deactivate",
        "coordinator_bind_address": address if host in _LOOPBACK else None,
    }
