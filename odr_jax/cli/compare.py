"""Test whether one set of answers is better than another."""

import argparse
from pathlib import Path

from odr_jax.cli.options import path
from odr_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, letter in [("first", "A"), ("second", "B")]:
        parser.add_argument(
            name, metavar=letter, type=path, help="a run, a predictions file, or people's answers"
        )


def run(options: argparse.Namespace) -> None:
    from odr_jax.evaluation.answers import read_answers
    from odr_jax.evaluation.comparison import compare

    first, second = (read_answers(_answers_file(side)) for side in (options.first, options.second))
    comparisons = list(compare(first, second))
    print(f"A: {options.first}\nB: {options.second}")
    for comparison in comparisons:
        print(f"\n{comparison.modality:<24}{'samples':>8}{'A':>9}{'B':>9}{'P(A is better)':>16}")
        for row in comparison.figures:
            better = "" if row.first_better is None else f"{row.first_better:.3f}"
            print(f"{row.name:<24}{row.count:>8,}{row.first:>9.3f}{row.second:>9.3f}{better:>16}")
        for note in comparison.notes:
            print(note)


def _answers_file(place: Path) -> Path:
    from odr_jax.experiments.run_folder import PREDICTIONS

    file = place / PREDICTIONS if place.is_dir() else place
    if not file.is_file():
        raise InputError(f"{file} does not exist. Give a finished run, or a CSV file of answers.")
    return file
