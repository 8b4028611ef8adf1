"""Estimate age and gender, as CSV."""

import argparse
import functools

from odr_jax.cli.options import add_precision, add_run, custom_parts, path, whole_number
from odr_jax.constants import OLDEST_AGE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add_precision(parser)
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        type=path,
        help="photos, recordings, videos, folders or manifests",
    )
    parser.add_argument("--out", metavar="FILE", type=path, help="default: standard output")
    parser.add_argument(
        "--draw",
        metavar="DIR",
        type=path,
        help="write each photo or video's frame there, with ages",
    )
    parser.add_argument(
        "--over",
        action="append",
        default=[],
        metavar="AGE",
        type=functools.partial(whole_number, most=OLDEST_AGE),
        help="add the probability of being at least this old",
    )


def run(options: argparse.Namespace) -> None:
    from odr_jax import console
    from odr_jax.data.arguments import from_inputs
    from odr_jax.experiments.prediction import stream_predictions
    from odr_jax.methods import saving

    model = saving.load(options.folder, precision=options.precision, **custom_parts(options))
    if model.card.simulated:
        console.say("This model was trained on simulated walkers.")
    if model.card.learnt_ages:
        youngest, oldest = model.card.learnt_ages
        console.say(f"The model knows only ages {youngest:g} to {oldest:g}.")
    dataset = from_inputs(model.modalities, options.inputs)
    stream_predictions(model, dataset, options.out, options.over, options.draw)
