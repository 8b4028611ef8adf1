"""Test whether one set of answers is better than another."""

import argparse
from pathlib import Path

from odr_jax.cli.options import path
from odr_jax.errors import InputError

_ROW = "{:<24}{:>8}{:>9}{:>9}{:>16}{:>10}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, letter in [("first", "A"), ("second", "B")]:
        parser.add_argument(
            name, metavar=letter, type=path, help="a run, a predictions file, or people's answers"
        )


def run(options: argparse.Namespace) -> None:
    from odr_jax.evaluation.comparison import compare
    from odr_jax.evaluation.predictions_csv import read_predictions

    sides = [read_predictions(_answers_file(side)) for side in (options.first, options.second)]
    comparisons = list(compare(*sides))
    print(f"A: {options.first}\nB: {options.second}")
    for comparison in comparisons:
        print()
        print(_ROW.format(comparison.modality, "samples", "A", "B", "P(A is better)", "subjects"))
        for row in comparison.figures:
            better = "" if row.first_better is None else f"{row.first_better:.3f}"
            means = f"{row.first:.3f}", f"{row.second:.3f}"
            print(_ROW.format(row.name, f"{row.samples:,}", *means, better, f"{row.subjects:,}"))
        for note in comparison.notes:
            print(note)


def _answers_file(place: Path) -> Path:
    from odr_jax.evaluation.report_data import PREDICTIONS

    file = place / PREDICTIONS if place.is_dir() else place
    if not file.is_file():
        raise InputError(f"{file} does not exist. Give a finished run, or a CSV file of answers.")
    return file
