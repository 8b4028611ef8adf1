"""Write simulated walkers in the OULP-Age layout, half in each list."""

import argparse
import functools

from odr_jax.cli.options import path, whole_number
from odr_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=path, help="a new or empty folder")
    parser.add_argument(
        "--subjects", required=True, metavar="N", type=functools.partial(whole_number, least=2)
    )
    parser.add_argument("--seed", default=0, type=functools.partial(whole_number, least=0))


def run(options: argparse.Namespace) -> None:
    from odr_jax.data.layouts.oulp_age import write_simulated
    from odr_jax.data.walkers import samples

    folder = options.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Name a new or empty folder.")
    write_simulated(folder, samples(options.subjects, options.seed))
    print(f"Wrote {options.subjects:,} simulated walkers to {folder}.")
