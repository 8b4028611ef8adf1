"""Train and test a model. The same command carries on an interrupted run."""

import argparse

import odr_jax
from odr_jax import configs
from odr_jax.cli import cluster
from odr_jax.cli.options import path, read_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="NAME_OR_FILE",
        help=f"{', '.join(configs.names())}, or a file of your own",
    )
    parser.add_argument(
        "--workdir", required=True, metavar="RUN", type=path, help="for the results"
    )
    cluster.add_arguments(parser)
    parser.epilog = (
        "Change any config field with --config.FIELD=VALUE: --config.train.epochs=5. "
        "Try several values with --config.sweep.FIELD=A,B,C, and seeds with --config.sweep.seeds."
    )


def run(options: argparse.Namespace) -> None:
    config = read_config(options)
    with cluster.joined(options):
        print(odr_jax.train(config, options.workdir))
