"""Estimate age and gender, as CSV."""

import argparse
import contextlib
import sys
from pathlib import Path

from odr_jax.cli.options import add_run, custom_parts, path
from odr_jax.errors import InputError, raise_if_any

_HEADER_START = b"id,predicted_age"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", type=path, help="files, folders or manifests"
    )
    parser.add_argument("--out", metavar="FILE", type=path, help="default: standard output")


def run(options: argparse.Namespace) -> None:
    """Answers every input that it can. The others get an empty row, and an error at the end."""
    from odr_jax import console, storage
    from odr_jax.data.arguments import samples_from_inputs
    from odr_jax.experiments.run_folder import RunFolder
    from odr_jax.methods import saving
    from odr_jax.spreadsheets import write_csv

    folder = RunFolder(options.folder).model_folder()
    if options.out:
        _require_replaceable(options.out)
    model = saving.load_model(folder, **custom_parts(options))
    samples = samples_from_inputs(model.modalities, options.inputs)
    if saving.read_card(folder).simulated:
        console.say("This model was trained on simulated walkers.")

    problems: list[str] = []
    output = storage.writing(options.out) if options.out else contextlib.nullcontext(sys.stdout)
    with output as file, console.progress(total=len(samples), disable=not options.out) as bar:
        for number, part in enumerate(model.stream(samples)):
            columns = part.predictions.columns()
            if number == 0:
                write_csv(file, [("id", *columns)])
            for place, answer in enumerate(zip(*columns.values(), strict=True)):
                cells = [None] * len(answer) if place in part.problems else answer
                write_csv(file, [(part.samples[place].id, *cells)])
            problems += part.problems.values()
            bar.update(len(part.samples))
    raise_if_any(problems)


def _require_replaceable(out: Path) -> None:
    if out.exists():
        if not out.is_file():
            raise InputError(f"{out} is not a file. Name a file for the predictions.")
        with out.open("rb") as file:
            if file.read(len(_HEADER_START)) not in (b"", _HEADER_START):
                raise InputError(f"{out} exists, and is not from `odr predict`. Name another file.")
    out.parent.mkdir(parents=True, exist_ok=True)
