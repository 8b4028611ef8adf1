"""Estimate age and gender, as CSV."""

import argparse
import functools

from odr_jax.cli.options import add_run, custom_parts, path, whole_number
from odr_jax.constants import OLDEST_AGE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", type=path, help="files, folders or manifests"
    )
    parser.add_argument("--out", metavar="FILE", type=path, help="default: standard output")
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
    from odr_jax.data.arguments import samples_from_inputs
    from odr_jax.experiments.prediction import require_replaceable, write_predictions
    from odr_jax.experiments.run_folder import RunFolder
    from odr_jax.methods import saving

    folder = RunFolder(options.folder).model_folder()
    if options.out:
        require_replaceable(options.out)
    card = saving.read_card(folder)
    if card.simulated:
        console.say("This model was trained on simulated walkers.")
    if card.learnt_ages:
        youngest, oldest = card.learnt_ages
        console.say(f"The model knows only ages {youngest:g} to {oldest:g}.")
    model = saving.load_model(folder, **custom_parts(options), one_use=True)
    samples = samples_from_inputs(model.modalities, options.inputs)
    write_predictions(model, samples, options.out, options.over)
