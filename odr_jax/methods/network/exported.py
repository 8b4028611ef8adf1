"""Answers one picture from a `jax.export` of the network that an earlier process wrote.

JAX's compilation cache spares the compiling, but not importing Flax and tracing the network.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from odr_jax.scores import Scores, Variables
from odr_jax.storage import cache_root, combined_digest, replacing

_TRACED = ("kernels", "methods/network", "models", "ordinal", "training")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def is_worthwhile() -> bool:
    """Where compiled code outlives the process, as in a command, and Flax is not yet paid for."""
    return "flax" not in sys.modules and bool(jax.config.values["jax_compilation_cache_dir"])


def predict_step(spec: Any) -> Callable[[Variables, np.ndarray], Scores]:
    """That of a built-in `NetworkSpec`, compiled."""

    @jax.jit
    def step(variables: Variables, inputs: np.ndarray) -> Scores:
        # Without placements, so that the program suits any device of the platform.
        types = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), (variables, inputs))
        file = _file(spec.to_json(variables), types)
        # Even the first process runs what it wrote, since that is what JAX's cache must then hold.
        program = _read(file) or _write(file, spec.predict_step, types)
        return Scores(**jax.export.deserialize(bytearray(program)).call(variables, inputs))

    return lambda variables, inputs: jax.device_get(step(variables, inputs))


def _write(file: Path, step: Callable, types: Any) -> bytes:
    as_dict = jax.jit(lambda *arguments: step(*arguments)._asdict())
    program = bytes(jax.export.export(as_dict)(*types).serialize())
    with contextlib.suppress(OSError):  # a read-only cache only costs time
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as partial:
            partial.write_bytes(hashlib.sha256(program).digest() + program)
    return program


def _read(file: Path) -> bytes | None:
    """None if it is missing or damaged."""
    try:
        content = file.read_bytes()
    except OSError:
        return None
    checksum, program = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return program if hashlib.sha256(program).digest() == checksum else None


def _file(fields: dict[str, Any], types: Any) -> Path:
    """Named after all that decides the program. It is in the cache, never in a model."""
    package, device = Path(__file__).parents[2], jax.local_devices()[0]
    code = [file.read_bytes() for name in _TRACED for file in sorted(package.glob(f"{name}/*.py"))]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("JAX_"))
    key = [fields, types, device.device_kind, jax.__version__, settings, *code]
    return cache_root() / "exported" / combined_digest(key)
