"""Answers one picture from a program that an earlier process compiled.

JAX's own cache spares the compiling, but not importing Flax and tracing the network, which take
most of the time of a command that has only one picture to answer.
"""

import contextlib
import functools
import os
import pickle
import platform
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable
from jax.experimental.compilation_cache.compilation_cache import reset_cache

import odr_jax
from odr_jax.data.digests import combined_digest
from odr_jax.data.samples import Sample
from odr_jax.methods import trees
from odr_jax.methods.interface import Answered
from odr_jax.methods.network.answering import Answering
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.methods.registry import model_class
from odr_jax.methods.uncertainty import Calibration
from odr_jax.storage import cache_root, replacing

_TRACED = ("models/*.py", "ordinal/*.py", "training/*.py", "methods/network/*.py")


class QuickStart(Answering):
    """A saved built-in network. For more pictures than one it becomes a `NetworkModel`."""

    chunk_size = 1

    def __init__(self, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        calibration = Calibration.from_json(fields.get("calibration"))
        super().__init__(Blueprint.from_json(fields), calibration)
        self._saved = fields, arrays

    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        if len(samples) == 1:
            return super().stream(samples, labelled)
        return model_class("network").restore(*self._saved).stream(samples, labelled)

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self._saved

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        return cls(fields, arrays)

    def _forward(self, images: np.ndarray) -> Any:
        variables = trees.from_arrays(self._saved[1])
        program = self._stored() or self._compile(variables, images)
        return jax.device_get(program(variables, images))

    def _stored(self) -> Callable | None:
        try:
            code, inputs, outputs = pickle.loads(self._file.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        first = jax.local_devices()[:1]
        return serialize_executable.deserialize_and_load(
            code, inputs, outputs, execution_devices=first
        )

    def _compile(self, *arguments: Any) -> Callable:
        estimator = self.blueprint.estimator()
        lowered = jax.jit(lambda *x: tuple(estimator.answer(*x))).lower(*arguments)
        with _compiling_afresh():
            program = lowered.compile()
        with contextlib.suppress(OSError):  # a read-only cache only costs time
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._file) as partial:
                partial.write_bytes(pickle.dumps(serialize_executable.serialize(program)))
        return program

    @functools.cached_property
    def _file(self) -> Path:
        """Named after all that decides the program. It is in the cache, never in a model."""
        package, device = Path(odr_jax.__file__).parent, jax.local_devices()[0]
        code = [file.read_bytes() for glob in _TRACED for file in sorted(package.glob(glob))]
        settings = sorted(item for item in os.environ.items() if item[0][:4] in ("JAX_", "XLA_"))
        machine = platform.node(), device.device_kind, jax.__version__, jaxlib.__version__
        return (
            cache_root() / "programs" / combined_digest([self.blueprint, machine, settings, *code])
        )


@contextlib.contextmanager
def _compiling_afresh() -> Iterator[None]:
    """A program that came out of JAX's cache loses its machine code when it is serialised again."""

    def use_cache(enabled: bool) -> None:
        jax.config.update("jax_enable_compilation_cache", enabled)
        reset_cache()  # JAX reads the setting only once

    before = jax.config.values["jax_enable_compilation_cache"]
    use_cache(False)
    try:
        yield
    finally:
        use_cache(before)
