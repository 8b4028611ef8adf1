"""Options that several commands share."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from odr_jax.constants import PRECISIONS

_OVERRIDE = "--config."


def split_overrides(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Separates `--config.a.b=VALUE` and `--config.a.b VALUE` from the other arguments."""
    others, overrides, rest = [], {}, list(arguments)
    while rest:
        argument = rest.pop(0)
        if not argument.startswith(_OVERRIDE):
            others.append(argument)
            continue
        name, equals, value = argument.removeprefix(_OVERRIDE).partition("=")
        if not equals:
            value = rest.pop(0) if rest and not rest[0].startswith("--") else "true"
        overrides[name] = value
    return others, overrides


def add_run(parser: argparse.ArgumentParser, what: str = "a finished run, or ready") -> None:
    parser.add_argument("folder", metavar="RUN", type=path, help=f"the workdir of {what}")
    parser.add_argument("--config", help="the file that defines the run's own module or objective")


def add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision", choices=PRECISIONS, help="for a network to predict in (default: the run's)"
    )


def read_config(options: argparse.Namespace) -> Any:
    from odr_jax.configuration import loading

    return loading.overridden(loading.config(options.config), options.overrides)


def custom_parts(options: argparse.Namespace) -> dict[str, Any]:
    """The `module` and `objective` arguments that loading a run needs."""
    if not options.config:
        return {}
    config = read_config(options)
    return {"module": config.network.custom, "objective": config.objective.custom}


def path(text: str) -> Path:
    """A shell leaves the tilde in `--out=~/file` alone."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def whole_number(text: str, least: int = 1, most: int = 1_000_000) -> int:
    if not (text.isdecimal() and least <= int(text) <= most):
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number from {least} to {most:,}')
    return int(text)
