"""The parts of `benchmarks.gpu` that check results, against the CPU of the same machine."""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import os
import signal
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from benchmarks.glcnn_product import glcnn_spec
from odr_jax.constants import GEI
from odr_jax.data import Batches, Dataset, Sample, walkers
from odr_jax.inputs import Preprocessor
from odr_jax.methods.model import Model
from odr_jax.methods.network import exported
from odr_jax.methods.network.spec import NetworkSpec
from odr_jax.models import DINOv2Encoder, SigLIPEncoder, Wav2Vec2Encoder, WhisperEncoder
from odr_jax.training import init_state, make_loss_fn, make_train_step
from odr_jax.training.devices import Devices, first_copy
from odr_jax.training.loop import Loop

Found = dict[str, float]

# Of the reference's norm. A GPU's float32 products keep three digits, and a pool's winner may
# change with them, which moves a gradient more than a value.
_TOLERANCES = {"exact": 2e-3, "float32": 2e-2, "bfloat16": 1e-1}
_TOY = {"filters": (4,), "kernel_sizes": (3,), "hidden": (16,), "fast": False}


@dataclasses.dataclass
class Checks:
    toy: bool
    folder: Path

    def values(self) -> Found:
        """Logits and gradients, in each precision."""
        batch, params = self._batches(8, 1, 1)[0], self._spec("float32").init()["params"]

        def compute(precision: str) -> Callable:
            spec = self._spec(precision)
            gradient = jax.grad(make_loss_fn(*spec.parts, **spec.options), has_aux=True)
            return lambda params, batch: {
                "logits": spec.predict_step({"params": params}, batch.inputs).outputs,
                "gradient": gradient(params, batch)[0],
            }

        expected, found = _on_cpu(compute("float32"), params, batch), {}
        for precision, tolerance in _TOLERANCES.items():
            exact = precision == "exact"
            with jax.default_matmul_precision("highest") if exact else contextlib.nullcontext():
                got = jax.jit(compute("float32" if exact else precision))(params, batch)
            for name in got:
                found[f"{name} gap, {precision}"] = _gap(got[name], expected[name], tolerance)
        return found

    def training(self) -> Found:
        """It learns, alike under `jit` and `pmap`, and when it is stopped and resumed."""
        losses = {"jit": self._train("jit", "jit"), "pmap": self._train("pmap", "pmap")}
        stop = lambda _, step, *__: step == 2 and signal.raise_signal(signal.SIGINT)  # noqa: E731
        with (
            mock.patch("odr_jax.training.monitor.Monitor.step_done", stop),
            contextlib.suppress(KeyboardInterrupt),
        ):
            self._train("resumed", "jit")
            raise AssertionError("The run did not stop.")
        losses["resumed"] = self._train("resumed", "jit")
        first, last = losses["jit"][0], losses["jit"][-1]
        assert last < first, f"The loss went from {first} to {last}."
        gaps = {f"loss gap, {x}": _gap(losses[x], losses["jit"], 5e-2) for x in ("pmap", "resumed")}
        return {"first loss": first, "last loss": last} | gaps

    def export(self) -> Found:
        """One picture through `jax.export`, and the ONNX file, which checks itself."""
        spec, pictures = self._spec("auto"), self._walkers[0][:2]
        variables = Devices().replicate(spec.init())
        alone = exported.predict_step(spec)(first_copy(variables), pictures[:1]).outputs
        found = {"gap": _gap(alone, spec.inference(variables, pictures).outputs[:1], 5e-2)}
        if importlib.util.find_spec("jax2onnx"):
            from odr_jax.methods.network import onnx_export

            preprocessor = Preprocessor.for_pictures(GEI, spec.input_shape[:2])
            onnx_export.write(Model("network", spec, preprocessor, variables), self.folder / "onnx")
            found["ONNX bytes"] = (self.folder / "onnx").stat().st_size
        return found

    def encoders(self) -> Found:
        """With random weights, so that nothing is downloaded."""
        sizes: Any = {"layers": (1,), "width": 16} if self.toy else {}
        cases = {
            "dinov2": (DINOv2Encoder(**sizes), (2, 28, 28, 3) if self.toy else (8, 154, 154, 3)),
            "siglip": (SigLIPEncoder(**sizes), (2, 32, 32, 3) if self.toy else (8, 160, 160, 3)),
            "whisper": (WhisperEncoder(**sizes), (1, 10 if self.toy else 500, 80)),
            "wav2vec2": (
                Wav2Vec2Encoder(**sizes, channels=8 if self.toy else 512),
                (1, 1000 if self.toy else 48_000),
            ),
        }
        found = {}
        for name, (module, shape) in cases.items():
            inputs = np.random.default_rng(0).normal(size=shape).astype(np.float32)
            variables = jax.jit(module.init)(jax.random.key(0), inputs)
            states, expected = (
                jax.tree.leaves(run(variables, inputs))[0]
                for run in (jax.jit(module.apply), partial(_on_cpu, module.apply))
            )
            found[f"{name} gap"] = _gap(states, expected, _TOLERANCES["float32"])
        return found

    @cached_property
    def _walkers(self) -> tuple[np.ndarray, Dataset]:
        people = list(walkers.simulate(16 if self.toy else 256, seed=0))
        step = 8 if self.toy else 1
        geis = np.stack([person.gei[::step, ::step, None] for person in people])
        return geis, Dataset.from_samples(Sample("", {}, age_bounds=(x.age, x.age)) for x in people)

    def _batches(self, size: int, epochs: int, devices: int) -> Batches:
        return Batches(*self._walkers, size, epochs, devices=devices)

    def _spec(self, precision: str) -> NetworkSpec:
        changes = _TOY if self.toy else {}
        return glcnn_spec(precision, self._walkers[0].shape[1:], **changes)

    def _train(self, name: str, parallel: str) -> list[float]:
        """Each epoch's loss."""
        spec, devices = self._spec("auto"), Devices(parallel=parallel)
        parts = *spec.parts, optax.adam(1e-2 if self.toy else 1e-4)
        init = partial(init_state, *parts, spec.inputs(1))
        _, progress = Loop(
            devices.initialising(init),
            devices.training(partial(make_train_step, *parts, **spec.options)),
            self._batches(8 if self.toy else 64, 3, len(devices)),
            None,
            devices,
            self.folder / name,
            keep_best=False,
            checkpoint_seconds=1e6,
        ).run()
        return [epoch["loss"] for epoch in progress.history]


def _on_cpu(function: Callable, *arguments: Any) -> Any:
    return jax.jit(function)(*jax.device_put(arguments, jax.devices("cpu")[0]))


def _gap(found: Any, expected: Any, tolerance: float) -> float:
    found, expected = (np.asarray(ravel_pytree(jax.device_get(x))[0]) for x in (found, expected))
    gap = float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
    assert gap < tolerance, f"They differ by {gap:.1e} of the norm, and {tolerance} is allowed."
    return gap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+")
    parser.add_argument("--toy", action="store_true")
    parser.add_argument("--json", type=Path, required=True)
    options = parser.parse_args()
    found: dict[str, Any] = {"machine": {"devices": str(Devices()), "jax": jax.__version__}}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ODR_CACHE"] = folder
        # Training compiles the same step three times.
        if not jax.config.values["jax_compilation_cache_dir"]:
            jax.config.update("jax_compilation_cache_dir", f"{folder}/compiled")
        checks = Checks(options.toy, Path(folder))
        for part in options.parts:
            started = time.perf_counter()
            try:
                found[part] = getattr(checks, part)()
            except Exception:
                found[part] = {"error": traceback.format_exc()}
            found[part]["seconds"] = round(time.perf_counter() - started, 1)
            print(part, found[part], flush=True)
            options.json.write_text(json.dumps(found))


if __name__ == "__main__":
    main()
