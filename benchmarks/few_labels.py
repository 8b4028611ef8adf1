"""Measures the ridge on SigLIP with a few labelled faces, on the people whom it has not seen.

    python -m benchmarks.few_labels DATA/fgnet [--labels=50] [--draws=10]

Each draw takes its faces from half of the people, and tests on every face of the others.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np

import odr_jax
from odr_jax.cli.process import tune_process
from odr_jax.data.splits import Split
from odr_jax.experiments.experiment import Experiment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", type=int, default=50)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--features", nargs="+", help="default: those of bimodal_best")
    options = parser.parse_args()
    tune_process()
    config = odr_jax.config("bimodal_best")
    config.data.path, config.ridge.features = (
        options.data,
        tuple(options.features or config.ridge.features),
    )
    experiment, errors = Experiment(config), []
    people, ages = experiment.dataset.people, experiment.dataset.ages
    for random in map(np.random.default_rng, range(options.draws)):
        known = np.isin(people, np.array_split(random.permutation(np.unique(people)), 2)[0])
        labelled = np.sort(random.permutation(np.flatnonzero(known))[: options.labels])
        split = Split(labelled, labelled[:0], np.flatnonzero(~known))
        with tempfile.TemporaryDirectory() as folder:
            model, _ = experiment.fit(split, Path(folder))
        errors.append(np.abs(experiment.test(model, split).age - ages[split.test]).mean())
    print(f"MAE {statistics.mean(errors):.2f}, from {min(errors):.2f} to {max(errors):.2f}.")


if __name__ == "__main__":
    main()
