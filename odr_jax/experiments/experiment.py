"""What a config asks to be studied: its samples, method and splits, and the facts about them."""

from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from odr_jax.data import layouts, selection
from odr_jax.data.labels import Labels
from odr_jax.data.samples import Dataset, ages_of
from odr_jax.data.simulated import simulated_samples
from odr_jax.evaluation.outcome import Outcome
from odr_jax.evaluation.predictions import Predictions
from odr_jax.data.splits import Protocol, Split, count_linked
from odr_jax.experiments.run_folder import SPLIT, RunFolder
from odr_jax.experiments.split_file import Entry, count_among, read_seen, write_split
from odr_jax.methods.interface import Method
from odr_jax.methods.registry import method_class
from odr_jax.methods.saving import MODEL, Card, read_card


class Study:
    """Making one reads labels and hashes files, but decodes nothing."""

    def __init__(self, config: ConfigDict) -> None:
        self.config = config
        self.dataset, self.method = _dataset_and_method(config)
        self.samples = self.dataset.samples
        self.group_by = selection.grouping_columns(self.dataset, config.report.group_by)
        self.folds, self.final = Protocol(**config.protocol).splits(self.samples)
        if copies := len(self.samples) - sum(self.final.sizes().values()):
            self.dataset.left_out["copy of a held-out file"] = copies
        self._tested = self.folds or [self.final]
        self._trained_on_simulated = self.dataset.simulated
        self._inherited: list[Entry] = []
        if config.train.init_from is not None:
            parent = RunFolder(config.train.init_from).model_folder().resolve()
            self._trained_on_simulated |= read_card(parent).simulated
            self._inherited = read_seen((parent.parent if parent.name == MODEL else parent) / SPLIT)

    def __str__(self) -> str:
        counts = [f"{size:,} {part}" for part, size in self.final.sizes().items()]
        if self.folds:
            counts = [f"{len(self.samples):,} in {len(self.folds):,} folds"]
        counts += [f"{count:,} left out ({why})" for why, count in self.dataset.left_out.items()]
        return (
            f"{'Simulated samples' if self.dataset.simulated else 'Samples'}: {', '.join(counts)}"
        )

    def write_split(self, path: Path) -> None:
        write_split(path, self.samples, self.final, self._inherited)

    def card(self) -> Card:
        data, ages = self.config.data, self._fitted_ages(self.final)
        median, span = float(np.median(ages)), (float(ages.min()), float(ages.max()))
        facts = data.layout, median, self._trained_on_simulated, data.age_intervals
        return Card(self.config.method, *facts, learnt_ages=span)

    def outcome(self, answers: Predictions) -> Outcome:
        """The tested samples in the dataset's order, from answers in the order of the splits."""
        rows = np.concatenate([split.test for split in self._tested])
        medians = [np.median(self._fitted_ages(split)) for split in self._tested]
        baseline, order = np.repeat(medians, [len(s.test) for s in self._tested]), np.argsort(rows)
        answers = answers.with_cuts(self.config.data.age_intervals)
        return Outcome([self.samples[row] for row in rows[order]], answers[order], baseline[order])

    def facts(self) -> dict[str, Any]:
        """What metrics.json says of the data, once the method has prepared it."""
        facts = {
            "simulated": self.dataset.simulated,
            "trained_on_simulated": self._trained_on_simulated,
            "identities_known": self.dataset.identities_known,
            "linked_subjects": count_linked(self.samples),
            "left_out": dict(self.dataset.left_out),
            "faces_not_found": self.method.faceless,
            "parts": self.final.sizes(),
        }
        if self._inherited:
            tested = [self.samples[row] for split in self._tested for row in split.test]
            facts |= count_among(self._inherited, tested)
        if self.config.protocol.name == "random_k_fold":
            facts["test_subjects_seen"] = self._test_subjects_seen()
        return facts

    def _fitted_ages(self, split: Split) -> np.ndarray:
        """Of everyone whom a fit may look at."""
        rows = (*split.train, *split.validation)
        return ages_of([self.samples[row] for row in rows])

    def _test_subjects_seen(self) -> float:
        subjects = np.unique([str(s.subject) for s in self.samples], return_inverse=True)[1]
        seen = [np.isin(np.unique(subjects[f.test]), subjects[f.train]) for f in self.folds]
        return float(np.concatenate(seen).mean())


def _dataset_and_method(config: ConfigDict) -> tuple[Dataset, Method]:
    """The config's method, and the labelled samples that it can use."""
    data = config.data
    if data.path is not None:
        dataset = layouts.read(data.path, data.layout, Labels(data.gender_codes), data.views)
    else:
        dataset = Dataset(list(simulated_samples(data.simulated_subjects)), simulated=True)
    method = method_class(config.method)(config, selection.modalities_in(dataset, data.modalities))
    dataset.keep(lambda sample: sample.inputs.keys() >= set(data.required or ()), "incomplete")
    selection.require_subjects(dataset, data.one_row_per_subject)
    selection.select_labelled(dataset, method.modalities, method.answers_from)
    return dataset, method
