"""Score a trained model on other labelled data."""

import argparse

import odr_jax
from odr_jax.cli.options import add_run, custom_parts, path, whole_number
from odr_jax.constants import OLDEST_AGE, THRESHOLD


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--data", required=True, type=path, help="a manifest, or a data folder")
    parser.add_argument("--out", required=True, metavar="DIR", type=path, help="for the results")
    parser.add_argument("--layout", help="the folder's layout, if it is not recognised")
    parser.add_argument("--gender-codes", help="for numbered genders, such as 0=male,1=female")
    parser.add_argument(
        "--views",
        metavar="ANGLES",
        type=lambda text: [whole_number(angle.strip(), 0, 360) for angle in text.split(",")],
        help="of OU-MVLP, such as 75,90 (default: the run's)",
    )
    parser.add_argument(
        "--all-rows", action="store_true", help="score every row, even if some are marked as test"
    )
    parser.add_argument(
        "--group-by", action="append", default=[], metavar="COLUMN", help="of the manifest"
    )
    parser.add_argument("--faces", action="store_true", help="show faces in the report's examples")
    parser.add_argument(
        "--threshold",
        default=THRESHOLD,
        metavar="AGE",
        type=lambda text: whole_number(text, most=OLDEST_AGE),
        help="at which to give error rates (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> None:
    results = odr_jax.evaluate(
        options.folder,
        options.data,
        options.out,
        layout=options.layout,
        gender_codes=options.gender_codes,
        views=options.views,
        all_rows=options.all_rows,
        group_by=options.group_by,
        faces=options.faces,
        threshold=options.threshold,
        **custom_parts(options),
    )
    print(results)
