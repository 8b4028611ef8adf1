"""Make a gait energy image from each sequence of silhouettes under a folder."""

import argparse

from odr_jax.cli.options import path
from odr_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", type=path, help="a folder of frames, or a tree of such folders"
    )
    parser.add_argument(
        "--out", required=True, metavar="DIR", type=path, help="FOLDER/a/b/ gives DIR/a/b.png"
    )


def run(options: argparse.Namespace) -> None:
    from odr_jax.inputs.gei_export import export_geis

    written, problems = export_geis(options.folder, options.out)
    print(f"Wrote {written:,} GEI{'s' * (written != 1)} to {options.out}.")
    if problems:
        # All of them, unlike elsewhere: nothing else says which sequences are missing.
        heading = f"No GEI for {len(problems):,} of {written + len(problems):,} sequences:"
        raise InputError("\n  ".join([heading, *problems]))
