"""The six tables of the gait paper."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import odr_jax
from odr_jax.custom import name_of
from odr_jax.data.samples import Dataset
from odr_jax.errors import InputError
from odr_jax.experiments.sweep import once
from odr_jax.experiments.tables import gait_published as published
from odr_jax.experiments.tables.gait_cells import ERRORS, Runs, errors, marked, milliseconds
from odr_jax.experiments.tables.gait_runs import GaitRuns, network_row
from odr_jax.experiments.tables.table import Table, cell, percent

if TYPE_CHECKING:
    from odr_jax.experiments.results import Results

_LABELS = {"glcnn": "GL-CNN", "cnn": "CNN", "vgg16": "VGG16"}
_SPLITS = {"random": "random_k_fold", "subjects": "k_fold"}
_CITED = 'Methods marked "published only" are cited by the paper, and are not part of odr-jax.'
_NYSTROEM = "Rows marked Nyström approximate the RBF kernel, and choose settings on validation."


@dataclasses.dataclass
class GaitTables:
    runs: GaitRuns
    dataset: Dataset
    test_data: Mapping[Path, str]
    """Other datasets, with their layouts."""

    def methods(self) -> Table:
        rows = [
            [marked(label, runs), *errors(runs, published.METHODS[label])]
            for label, runs in self._methods(published.METHODS).items()
        ]
        return Table("Methods (Table 1)", ["method", *ERRORS], rows, [_CITED, _NYSTROEM])

    def other_datasets(self) -> Table:
        subsets, rows = published.USF_SUBSETS, []
        methods = self._methods(published.USF)
        for place, data in enumerate(self.test_data):
            for label, runs in methods.items():
                tests = runs and [self._test(run.folder, data, place) for run in runs]
                figures = published.USF[label][place] if place < len(subsets) else None
                rows.append([str(data), marked(label, runs), *errors(tests, figures)])
        source = (
            "The published figures are for USF: its gallery beside the first test set, and its "
            "probe A beside the second. Other test sets are not comparable with them."
        )
        header = ["test set", "method", *ERRORS]
        return Table("Tests on other data (Table 2)", header, rows, [source, _CITED, _NYSTROEM])

    def networks(self) -> Table:
        results = self.runs.run(dict(network_row(n, "cross_entropy") for n in published.NETWORKS))
        from odr_jax.training.devices import Devices, describe

        size, rows = self.runs.sweep.base.train.batch_size, []
        for (name, (figures, time)), runs in zip(
            published.NETWORKS.items(), results.values(), strict=True
        ):
            measured = once(milliseconds, runs[0].folder, size) if runs else None
            times = cell([measured], 4), cell([time], 4)
            rows.append([marked(_LABELS[name], runs), *errors(runs, figures), *times])
        note = (
            f"Times are medians in batches of {size}, from pixels to ages on the host, on "
            f"{describe(Devices())}. The paper used GTX 1080 Ti GPUs."
        )
        header = ["network", *ERRORS, "ms a sample", "published"]
        return Table("Networks, with cross-entropy (Table 3)", header, rows, [note])

    def losses(self) -> Table:
        results = self.runs.run(dict(self._configured(name) for name in published.LOSSES))
        rows = [
            [marked(label, runs), *errors(runs, figures)]
            for (label, figures), runs in zip(
                published.LOSSES.values(), results.values(), strict=True
            )
        ]
        return Table(f"Losses, with {self._label} (Table 4)", ["loss", *ERRORS], rows, [])

    def gender(self) -> Table:
        if len({sample.gender for sample in self.dataset.samples} - {None}) < 2:
            raise InputError("gait-5 needs data with labels of both genders.")
        pairs = [
            [network_row(*row, gender) for gender in (False, True)] for row in published.GENDER
        ]
        results, rows = self.runs.run(dict(row for pair in pairs for row in pair)), []
        for pair, (label, *figures) in zip(pairs, published.GENDER.values(), strict=True):
            alone, joint = (results[name] for name, _ in pair)
            measured = [
                *(cell([run.metrics["mae"] for run in runs], 2) for runs in (alone, joint)),
                percent([run.metrics.get("gender_accuracy") for run in joint], 2),
            ]
            cells = [x for m, f in zip(measured, figures, strict=True) for x in (m, cell([f], 2))]
            rows.append([marked(label, alone or joint), *cells])
        columns = ("MAE without gender", "MAE with gender", "gender accuracy %")
        header = ["method", *(x for column in columns for x in (column, "published"))]
        note = "The paper gives CNN + cross-entropy an MAE of 5.40 here, and of 5.45 in Table 3."
        return Table("Learning gender too (Table 5)", header, rows, [note])

    def faces(self) -> Table:
        stem, fields = self._configured("odl")
        variants = {
            f"{stem}-lambda{weight:g}-{split}": (weight, split)
            for split in _SPLITS
            for weight in published.FACE_ODL
        }
        results = self.runs.run(
            {
                name: fields | {"objective.emd_weight": weight, "protocol.name": _SPLITS[split]}
                for name, (weight, split) in variants.items()
            }
        )
        rows = [
            [marked(label, None), "random", *errors(None, figures)]
            for label, figures in published.FACE_METHODS.items()
        ]
        for name, (weight, split) in variants.items():
            label = marked(f"{self._label} + ODL, λ = {weight:g}", results[name])
            figures = published.FACE_ODL[weight] if split == "random" else None
            rows.append([label, split, *errors(results[name], figures)])
        notes = [
            'A "random" split deals out photos, so a person can be in both training and test. '
            'A split by "subjects" keeps people apart; the paper has none.',
            "Faces are aligned on the two eyes, where the paper uses five points.",
            'Rows marked "published only" were not run. The paper read the CS of OR-CNN, '
            "Ranking-CNN and mean-variance from their curves.",
        ]
        return Table("Faces (Table 6)", ["method", "split", *ERRORS], rows, notes)

    @property
    def _network_name(self) -> str:
        network = self.runs.sweep.base.network
        return name_of(network.custom) or network.name

    @property
    def _label(self) -> str:
        return _LABELS.get(self._network_name, self._network_name)

    def _configured(self, objective: str) -> tuple[str, dict[str, Any]]:
        """A row of a table that does not compare networks, and so takes the config's."""
        name, fields = network_row(self._network_name, objective)
        del fields["network.name"]
        return name, fields

    def _methods(self, labels: Mapping[str, Any]) -> dict[str, Runs]:
        ours = {
            published.SVR: ("svr", {"method": "svr"}),
            published.GPR: ("gpr", {"method": "gpr"}),
            published.MEAN_VARIANCE: network_row("vgg16", "mean_variance"),
            published.ODR_GLCNN: network_row("glcnn", "odl"),
        }
        results = self.runs.run(dict(row for label, row in ours.items() if label in labels))
        return {label: results[ours[label][0]] if label in ours else None for label in labels}

    def _test(self, run: Path, data: Path, place: int) -> "Results":
        sweep = self.runs.sweep
        out = sweep.folder.parent / "tests" / f"{run.name}-on-{place + 1}"
        codes = sweep.base.data.gender_codes
        options = {"layout": self.test_data[data], "gender_codes": codes}
        results = once(lambda: odr_jax.evaluate(run, data, out, **options))
        sweep.note(results)
        return results


TABLES: dict[str, Callable[[GaitTables], Table]] = {
    "gait-1": GaitTables.methods,
    "gait-2": GaitTables.other_datasets,
    "gait-3": GaitTables.networks,
    "gait-4": GaitTables.losses,
    "gait-5": GaitTables.gender,
    "gait-6": GaitTables.faces,
}
