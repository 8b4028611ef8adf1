"""Runs a per-device function on several devices, each with a share of the batch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

AXIS = "batch"
_WHOLE, _SHARED_OUT = PartitionSpec(), PartitionSpec(AXIS)
_NVIDIA_GPUS = "nvidia[0-9]*"  # the driver makes one such file in /dev for each card


class Devices:
    """The devices of a run: by default, all that JAX finds."""

    def __init__(self, devices: Sequence[Any] | None = None) -> None:
        self.all = list(devices or jax.local_devices())
        self.mesh = Mesh(np.array(self.all), (AXIS,))
        self.replicated = NamedSharding(self.mesh, _WHOLE)
        self.sharded = NamedSharding(self.mesh, _SHARED_OUT)

    def __len__(self) -> int:
        return len(self.all)

    def __str__(self) -> str:
        return f"{len(self)} × {self.all[0].device_kind}"

    @property
    def on_cpu(self) -> bool:
        return self.all[0].platform == "cpu"

    def padded(self, batch_size: int) -> int:
        """The smallest size from `batch_size` up that the devices can share equally."""
        return -(-batch_size // len(self)) * len(self)

    def training(self, step: Callable, parallel: str = "jit") -> Callable:
        """Compiles `step(state, share) -> (state, loss)` to take a global batch.

        The state passed in is donated, and cannot be used again.
        """
        if parallel == "jit":
            return jax.jit(self._shard_map(step, _WHOLE), donate_argnums=0)
        mapped = jax.pmap(
            step, AXIS, in_axes=(None, 0), out_axes=None, devices=self.all, donate_argnums=0
        )
        return lambda state, batch: mapped(state, jax.tree.map(self._stack_shares, batch))

    def inference(self, forward: Callable) -> Callable:
        """Compiles `forward(variables, share) -> rows` to take a global batch."""
        return jax.jit(self._shard_map(forward, _SHARED_OUT))

    def replicate(self, tree: PyTree) -> PyTree:
        """A copy of `tree` on every device."""
        return jax.device_put(tree, self.replicated)

    def _shard_map(self, function: Callable, outputs: PartitionSpec) -> Callable:
        # With check_vma, shard_map sums the gradients of replicated weights by itself and pmap
        # does not. Without it, the step's own psum is the only sum under both.
        inputs = (_WHOLE, _SHARED_OUT)
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=inputs, out_specs=outputs, check_vma=False
        )

    def _stack_shares(self, rows: Any) -> Any:
        return rows.reshape(len(self), -1, *rows.shape[1:])


def describe(devices: Devices, device_files: Path = Path("/dev")) -> str:
    """Names the devices, and says so if they leave a GPU idle."""
    if devices.on_cpu and any(device_files.glob(_NVIDIA_GPUS)):
        return (
            f"{devices}. This machine has an NVIDIA GPU that JAX is not using. Install its CUDA "
            'build (pip install "jax[cuda13]"), and check the driver, JAX_PLATFORMS and '
            "CUDA_VISIBLE_DEVICES."
        )
    return str(devices)
