"""The `odr` command. A command imports its work only when it runs, so that help is instant."""

import argparse
import sys
from collections.abc import Sequence

from odr_jax.cli import (
    benchmark,
    compare,
    evaluate,
    export,
    gei,
    predict,
    reproduce,
    simulate,
    train,
)
from odr_jax.cli.options import split_overrides
from odr_jax.cli.process import tune_program
from odr_jax.errors import OdrError

_COMMANDS = (train, evaluate, predict, benchmark, gei, simulate, reproduce, compare, export)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status. Without arguments, this is the program."""
    parser = _parser()
    others, overrides = split_overrides(sys.argv[1:] if arguments is None else arguments)
    options = parser.parse_args(others, argparse.Namespace(overrides=overrides))
    if overrides and getattr(options, "config", None) is None:
        parser.error("--config.FIELD=VALUE needs a --config to change")
    if arguments is None:
        tune_program(options.command)
    try:
        options.run(options)
    except BrokenPipeError:
        sys.stdout = None  # the reader has left, as `head` does; there is nothing to flush to
        return 1
    except (OdrError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"Stopped. {interrupt}", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("odr", description="Age and gender estimation in JAX.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        name, summary = command.__name__.rpartition(".")[2], command.__doc__
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run, command=name)
    return parser
