"""Times this checkout's GL-CNN beside another checkout's, such as an earlier release.

    git worktree add ../before COMMIT
    python -m benchmarks.versus_release ../before [--tasks train single]

Each side has a process of its own, tuned as `odr train` tunes it, and they take turns. Both build
the config's network through `experiments.timing`, and start from uint8 pictures on the host.
"""

import argparse
import functools
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import timing, turns

TASKS = ("train", "inference", "single")
_HERE = Path(__file__).resolve().parents[1]


def side(checkout: Path, task: str, size: int, changes: dict[str, str]) -> turns.Side:
    """For a worker, which has not yet imported the package."""
    sys.path.insert(0, str(checkout))
    import jax

    import odr_jax
    from odr_jax.configuration.loading import overridden
    from odr_jax.experiments import timing as product
    from odr_jax.training.devices import Devices

    if not Path(odr_jax.__file__).is_relative_to(checkout):
        raise SystemExit(f"{checkout} is not a checkout of odr-jax.")
    config = overridden(odr_jax.config("oulp_age"), changes | {"train.batch_size": str(size)})
    model = product.untrained(config)
    # In place of its own clock, `measure` hands over the work that `odr benchmark` would time.
    with mock.patch.object(product, "measure", lambda work, *_: work):
        if task == "train":
            work = product.time_training(model, config, Devices(), "jit", 0)
        else:
            work = product.time_inference(model, size, 0)
    return turns.Side(lambda: jax.block_until_ready(work()), functools.partial(np.zeros, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", type=Path, help="the root of the other checkout")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--batch-size", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=7, help="turns that each side takes")
    parser.add_argument("--cpu-devices", type=int, help="default: one a core. A notebook has 1")
    parser.add_argument(
        "--set", nargs="+", default=[], metavar="FIELD=VALUE", help="changes to oulp_age"
    )
    options = parser.parse_args()
    from odr_jax.cli.process import tune_process  # a worker imports this module too

    if options.cpu_devices:
        os.environ["JAX_NUM_CPU_DEVICES"] = str(options.cpu_devices)
    tune_process()
    os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    changes = dict(change.split("=", 1) for change in options.set)
    checkouts = {"this": _HERE, "other": options.other.resolve()}
    print(f"{timing.processor()}, {os.environ.get('JAX_NUM_CPU_DEVICES', 'all')} devices")
    _row("ms a sample: median (range)", "this checkout", str(options.other), "time ratio")
    for task in options.tasks:
        size = 1 if task == "single" else options.batch_size
        calls = {
            name: ("benchmarks.versus_release:side", checkout, task, size, changes)
            for name, checkout in checkouts.items()
        }
        ours, theirs = turns.take_turns(calls, options.rounds).values()
        cells = (timing.spread(result.seconds, size) for result in (ours, theirs))
        _row(f"{task}, batch {size}", *cells, f"{ours.median / theirs.median:.3f}")


def _row(name: str, ours: str, theirs: str, ratio: str) -> None:
    print(f"{name:<28}{ours:>26}{theirs:>26}{ratio:>12}", flush=True)


if __name__ == "__main__":
    main()
