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

    places = options.first, options.second
    first, second = (read_answers(_answers_file(place)) for place in places)
    cuts = [cut for place in places for cut in _cuts(place)]
    print(f"A: {options.first}\nB: {options.second}")
    # People's answers may come in sets, by what they were shown.
    asked = [answer.modality for answer in (*first, *second) if answer.age is None]
    for modality in dict.fromkeys(asked or [""]):
        a, b = (
            [x for x in side if x.age is not None or x.modality == modality]
            for side in (first, second)
        )
        results = compare(a, b, cuts)
        print(f"\n{modality:<24}{'samples':>8}{'A':>9}{'B':>9}{'P(A is better)':>16}")
        for r in results:
            print(
                f"{r.name:<24}{r.count:>8,}{r.first:>9.3f}{r.second:>9.3f}{r.first_better:>16.3f}"
            )
        for mean, low, high, _ in (r.difference for r in results if r.difference):
            print(
                f"MAE of A less B: {mean:+.2f} years (95% over subjects: {low:+.2f} to {high:+.2f})"
            )
        if unpaired := {x.id for x in a} ^ {x.id for x in b}:
            print(f"Left out, because only one side has them: {len(unpaired):,} ids.")


def _answers_file(place: Path) -> Path:
    from odr_jax.experiments.run_folder import PREDICTIONS

    file = place / PREDICTIONS if place.is_dir() else place
    if not file.is_file():
        raise InputError(f"{file} does not exist. Give a finished run, or a CSV file of answers.")
    return file


def _cuts(place: Path) -> list[float]:
    from odr_jax.experiments.run_folder import MODEL
    from odr_jax.methods.saving import read_card

    return list(read_card(place / MODEL).age_intervals or []) if (place / MODEL).is_dir() else []
