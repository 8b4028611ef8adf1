"""Measure one of the papers' tables on your data, beside the published figures."""

import argparse
import dataclasses

from odr_jax.cli import cluster
from odr_jax.cli.options import path, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        metavar="TABLE",
        help="gait-1 (methods), -2 (other datasets), -3 (networks), -4 (losses), -5 (gender) or "
        "-6 (faces); fusion-1 (gender), -2 (age interval), -3 (noise), -4 (quality) or -5 (MAE by "
        "decade)",
    )
    parser.add_argument("--data", required=True, type=path, help="a manifest or a dataset's folder")
    parser.add_argument(
        "--workdir", required=True, metavar="DIR", type=path, help="for the runs and the table"
    )
    parser.add_argument(
        "--test-data",
        default=[],
        action="extend",
        nargs="+",
        metavar="PATH",
        type=path,
        help="for gait-2: the datasets to test on",
    )
    parser.add_argument(
        "--seeds", default=[], type=_seeds, help="how many, or a list such as 0,1,2 (default: 1)"
    )
    parser.add_argument(
        "--rows",
        default=[],
        metavar="WORDS",
        type=lambda text: text.replace(",", " ").split(),
        help="for gait tables: run only the rows with one of these words, such as svr,glcnn",
    )
    parser.add_argument("--config", default="", help="default: the paper's recipe")
    cluster.add_arguments(parser)
    parser.epilog = "Change any config field with --config.FIELD=VALUE: --config.train.epochs=5."


def run(options: argparse.Namespace) -> None:
    from odr_jax.experiments.reproduction import Request, reproduce

    request = Request(*(getattr(options, field.name) for field in dataclasses.fields(Request)))
    with cluster.joined(options):
        table = reproduce(request)
        print(f"{table.markdown()}\nWritten to {options.workdir / options.table}.md, .csv and .tex")


def _seeds(text: str) -> list[int]:
    if "," not in text:
        return list(range(whole_number(text, most=100)))
    return sorted({whole_number(seed, least=0) for seed in text.rstrip(",").split(",")})
