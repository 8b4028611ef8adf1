"""Measure one of the papers' tables on your data, beside the published figures."""

import argparse

from odr_jax.cli.options import path, read_config, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        metavar="TABLE",
        help="fusion-1 (gender), -2 (age interval), -3 (noise), -4 (quality) or -5 (MAE by decade)",
    )
    parser.add_argument(
        "--data", required=True, type=path, help="a manifest, an FG-NET folder or a Kaldi folder"
    )
    parser.add_argument(
        "--workdir", required=True, metavar="DIR", type=path, help="for the runs and the table"
    )
    parser.add_argument(
        "--seeds", default=[], type=_seeds, help="how many, or a list such as 0,1,2 (default: 1)"
    )
    parser.add_argument("--config", default="", help="default: the one that fits the data")


def run(options: argparse.Namespace) -> None:
    from odr_jax.experiments.reproduction import config_for, reproduce

    options.config = options.config or config_for(options.data)
    options.overrides["data.path"] = str(options.data)
    table = reproduce(options.table, read_config(options), options.workdir, options.seeds)
    print(f"{table.markdown()}\nWritten to {options.workdir / options.table}.md, .csv and .tex")


def _seeds(text: str) -> list[int]:
    if "," not in text:
        return list(range(whole_number(text, most=100)))
    return sorted({whole_number(seed, least=0) for seed in text.rstrip(",").split(",")})
