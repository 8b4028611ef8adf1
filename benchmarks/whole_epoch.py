"""The rate of whole epochs, with data, validation and checkpoints, beside the bare step's.

python -m benchmarks.whole_epoch --data=FOLDER_IN_THE_OULP_AGE_LAYOUT
"""

import argparse
import functools
import tempfile
import time
from typing import Any
from unittest import mock

from odr_jax.cli.process import restart_with_huge_pages, tune_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    tune_process()
    restart_with_huge_pages()

    import odr_jax
    from odr_jax.configuration.loading import overridden
    from odr_jax.training.loop import Loop

    fields = {"data.path": options.data, "train.epochs": str(options.epochs)}
    fields |= {"protocol.validation_fraction": "0.1", "train.select": "best"}
    timed = functools.partialmethod(_timed, Loop.run)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Loop, "run", timed):
        odr_jax.train(overridden(odr_jax.config("oulp_age"), fields), folder)


def _timed(loop: Any, run: Any) -> Any:
    """Bare steps are timed before and after the loop, in case the machine's speed drifts."""
    import jax

    step, starts = loop.train_step, []
    batch, per_epoch = loop.batches[0], loop.batches.per_epoch
    state, _ = step(loop.init_state(), batch)
    loop.validation.predict(state.variables)  # both are now compiled

    def bare_seconds(steps: int = max(3, per_epoch // 3)) -> float:
        nonlocal state
        started = time.perf_counter()
        for _ in range(steps):
            state, loss = step(state, batch)
            if loop.devices.on_cpu:
                loss.block_until_ready()
        jax.block_until_ready(state)
        return (time.perf_counter() - started) / steps

    def noted_step(*arguments: Any) -> Any:
        starts.append(time.perf_counter())
        return step(*arguments)

    before = bare_seconds()
    with mock.patch.object(loop, "train_step", noted_step):
        result = run(loop)
    whole = (time.perf_counter() - starts[0]) / len(starts)
    after, size = bare_seconds(), loop.batches.size
    print(f"{loop.devices}, batch {size}, {per_epoch} steps an epoch")
    print(f"bare step:    {size / before:.0f} samples/s before, {size / after:.0f} after")
    print(f"whole epochs: {size / whole:.0f} samples/s, {(before + after) / 2 / whole:.1%} of that")
    return result


if __name__ == "__main__":
    main()
