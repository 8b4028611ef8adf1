"""Time inference by batch size, and training by device count under jit and pmap."""

import argparse
import dataclasses
from typing import Any

from odr_jax.cli.options import add_precision, custom_parts, path, read_config, whole_number
from odr_jax.errors import InputError

_LARGEST_BATCH = 16384
_BATCHES, _LONGEST_CALL = (1, 8, 64, 300), 15  # seconds
_HEADINGS = f"{'ms a sample':>12} {'quartiles':>17} {'samples/s':>10} {'first call':>11}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="RUN", nargs="?", type=path, help="default: an untrained network"
    )
    parser.add_argument("--config", default="", help="default: the run's, or else oulp_age")
    parser.add_argument(
        "--batch-sizes",
        type=lambda text: [whole_number(size, most=_LARGEST_BATCH) for size in text.split(",")],
        help="for inference (default: 1,8,64,300, as far as a call takes under 15 s)",
    )
    add_precision(parser)
    parser.add_argument("--seconds", default=2.0, type=float, help="spent on each row (default: 2)")
    parser.add_argument("--no-training", action="store_true", help="time inference only")


def run(options: argparse.Namespace) -> None:
    from odr_jax.experiments import timing
    from odr_jax.experiments.run_folder import CONFIG
    from odr_jax.methods.network.spec import NetworkSpec
    from odr_jax.methods.saving import load
    from odr_jax.training.devices import Devices
    from odr_jax.training.idle_gpus import describe

    model = load(options.folder, **custom_parts(options)) if options.folder else None
    runs_own = options.folder and (options.folder / CONFIG).exists()
    options.config = options.config or (options.folder / CONFIG if runs_own else "oulp_age")
    config = read_config(options)
    if model is None and config.method != "network":
        raise InputError(f"Only a trained {config.method} model can be timed. Give its run folder.")
    model = model or timing.untrained(config)
    spec = model.spec.in_precision(options.precision) if options.precision else model.spec
    predictor = dataclasses.replace(model, spec=spec)
    print(f"{model}\nDevices: {describe(Devices())}")

    precision = f" in {spec.network['precision']}" if isinstance(spec, NetworkSpec) else ""
    inputs = timing.describe_inputs(model)
    print(f"\nInference{precision}, from {inputs} on the host to ages on the host")
    print(f"{'batch':>16} {_HEADINGS}")
    each = 0.0
    for size in options.batch_sizes or _BATCHES:
        if not options.batch_sizes and size * each > _LONGEST_CALL:
            print(f"A batch of {size} would take {size * each:.0f} s. --batch-sizes asks for it.")
            break
        _print_row(f"{size:>16}", found := timing.time_inference(predictor, size, options.seconds))
        each = found.milliseconds_per_sample() / 1000

    if isinstance(model.spec, NetworkSpec) and not options.no_training:
        print(f"\nTraining, global batch {config.train.batch_size}")
        print(f"{'devices':>7} {'parallel':>8} {_HEADINGS}")
        for devices in timing.device_sets():
            for parallel in ("jit", "pmap"):
                result = timing.time_training(model, config, devices, parallel, options.seconds)
                _print_row(f"{len(devices):>7} {parallel:>8}", result)


def _print_row(label: str, timing: Any) -> None:
    low, median, high = (timing.milliseconds_per_sample(percentile) for percentile in (25, 50, 75))
    quartiles = f"{low:.4g}-{high:.4g}"
    print(
        f"{label} {median:>12.4g} {quartiles:>17} {1000 / median:>10,.0f} {timing.first:>9.2f} s",
        flush=True,
    )
