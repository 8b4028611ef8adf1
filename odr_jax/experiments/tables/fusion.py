"""The five tables of the PARAFAC2 paper, for whatever faces and voices the data has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from odr_jax.configuration.fields import FIELDS
from odr_jax.constants import FACE, SPEECH
from odr_jax.errors import InputError
from odr_jax.experiments.runner import Runner
from odr_jax.experiments.tables import published
from odr_jax.experiments.tables.table import NO_FIGURE, Table, cell
from odr_jax.spreadsheets import column_name

_F1_COLUMNS = ("samples", "F1", "published", "F1 within one", "published within one")


class Setting(NamedTuple):
    """A row of the paper's comparisons. `rankings` are those that PARAFAC2 gives its SVMs."""

    name: str
    method: str
    modalities: tuple[str, ...]
    rankings: tuple[str, ...] | None = None
    changes: Mapping[str, Any] = {}
    """The fields in which one table's row differs from the plain one."""

    def varied(self, suffix: str, changes: Mapping[str, Any]) -> "Setting":
        return self._replace(name=self.name + suffix, changes=changes)

    @property
    def label(self) -> tuple[str, str]:
        method = {"parafac2": "PARAFAC2 + SVM", "svm": "SVM", "random": "random"}[self.method]
        inputs = " + ".join(self.modalities) if self.method != "random" else NO_FIGURE
        return method, f"{inputs}, {self.rankings[0]} ranking" if self.rankings else inputs


class FusionTables:
    """Runs are named after their settings, so the tables share them."""

    def __init__(self, runner: Runner, modalities: Sequence[str]) -> None:
        self._runner = runner
        self._modalities = tuple(name for name in (SPEECH, FACE) if name in modalities)
        if not self._modalities:
            raise InputError("The fusion tables need faces or voices.")
        nearest: dict[tuple, str] = {(FACE,): "FG-NET", (SPEECH,): "NIST SRE 2008"}
        self._papers_data = nearest.get(self._modalities, "TCDSA")

    def gender(self) -> Table:
        rows = []
        for setting in self._settings():
            metrics = self._run(setting)
            if "gender_accuracy" not in metrics[0]:
                raise InputError("fusion-1 needs data with gender labels.")
            rows.append([*setting.label, cell([m.get("gender_accuracy") for m in metrics], 3)])
        note = "The paper's figures for this table are not included."
        return Table("Gender (Table 1)", ["method", "input", "F1"], rows, [note])

    def age(self) -> Table:
        figures = published.AGE[self._papers_data]
        rows = [[*s.label, *_f1_cells(self._run(s), figures.get(s.name))] for s in self._settings()]
        header = ["method", "input", *_F1_COLUMNS]
        return Table("Age interval (Table 2)", header, rows, [_source(self._papers_data)])

    def noise(self) -> Table:
        data = self._runner.base.data
        if data.noise is None or SPEECH not in self._modalities:
            raise InputError("fusion-3 needs speech, and a recording in --config.data.noise=FILE.")
        rows, noise = [], {"data.noise": data.noise, "data.noise_snr": data.noise_snr}
        for setting in self._settings():
            heard = SPEECH in setting.modalities and setting.method != "random"
            noisy = setting.varied(f"-snr{data.noise_snr:g}", noise)
            metrics = self._run(noisy if heard else setting)
            rows.append([*setting.label, *_f1_cells(metrics, published.NOISY_TCDSA[setting.name])])
        notes = [
            f"{data.noise} is mixed into the speech at {data.noise_snr:g} dB.",
            _source("TCDSA"),
        ]
        return Table(
            "Age interval in noise (Table 3)", ["method", "input", *_F1_COLUMNS], rows, notes
        )

    def quality(self) -> Table:
        column = column_name((self._runner.base.report.group_by or ["quality"])[0])
        settings = [s.varied("", {"report.group_by": (column,)}) for s in self._settings()]
        runs = list(map(self._run, settings))
        values = {value: None for m in runs[0] for value in m["by_column"][column]}
        rows = []
        for value in values:
            figures = published.TCDSA_BY_QUALITY.get(value.lower(), {})
            for setting, metrics in zip(settings, runs, strict=True):
                groups = [m["by_column"][column].get(value, {}) for m in metrics]
                cells = _f1_cells(groups, figures.get(setting.name))
                rows.append([value or NO_FIGURE, *setting.label, *cells])
        header = [column, "method", "input", *_F1_COLUMNS]
        return Table("Age interval by image quality (Table 4)", header, rows, [_source("TCDSA")])

    def decades(self) -> Table:
        settings = [s for s in self._settings() if s.modalities == self._modalities]
        runs = {}
        for setting in (s for s in settings if s.method != "random" and not s.rankings):
            runs[setting.label[0]] = self._run(setting)
            regression = self._run(setting.varied("-regression", {"svm.years": "regression"}))
            runs[setting.label[0].replace("SVM", "SVR")] = regression
        measured = {n: [m["by_age"] | {"all": m} for m in metrics] for n, metrics in runs.items()}
        found = {decade for groups in measured.values() for group in groups for decade in group}
        columns = [*sorted((found | set(published.DECADES)) - {"all"}, key=_first_age), "all"]

        def row(groups: Sequence[Mapping], key: str, digits: int) -> list[str]:
            return [cell([g.get(c, {}).get(key) for g in groups], digits) for c in columns]

        rows = [["samples", "measured", *row(measured["SVM"][:1], "count", 0)]]
        for name, figures in published.FGNET_MAE.items():
            if name in measured:
                rows.append([name, "measured", *row(measured[name], "mae", 2)])
            by_decade = {d: {"mae": mae} for d, mae in zip(published.DECADES, figures, strict=True)}
            rows.append([name, "published", *row([by_decade], "mae", 2)])
        header = ["method", "source", *(column.replace("-", " to ") for column in columns)]
        return Table("MAE in years, by decade (Table 5)", header, rows, [_source("FG-NET")])

    def _settings(self) -> Iterator[Setting]:
        both = self._modalities
        yield Setting("random", "random", both)
        for method in ("parafac2", "svm"):
            yield from (Setting(f"{method}-{name}", method, (name,)) for name in both)
            if len(both) > 1 and method == "parafac2":
                yield from (Setting(f"{method}-both-{n}", method, both, (n,)) for n in both)
            if len(both) > 1:
                yield Setting(f"{method}-both", method, both)

    def _run(self, setting: Setting) -> list[dict[str, Any]]:
        """The metrics for each seed."""
        fields = {
            "method": setting.method,
            "data.modalities": setting.modalities,
            "parafac2.rankings": setting.rankings,
            "svm.years": "interval",
            "data.required": self._modalities,  # so that every row tests the same samples
            "data.noise": None,
            "data.noise_snr": FIELDS["data.noise_snr"].default,
            **setting.changes,
        }
        return [run.metrics for run in self._runner.run(setting.name, fields)]


TABLES: dict[str, Callable[[FusionTables], Table]] = {
    "fusion-1": FusionTables.gender,
    "fusion-2": FusionTables.age,
    "fusion-3": FusionTables.noise,
    "fusion-4": FusionTables.quality,
    "fusion-5": FusionTables.decades,
}


def _f1_cells(metrics: Sequence[Mapping], figures: tuple[float, float] | None) -> list[str]:
    return [cell([metrics[0].get("count")], 0)] + [
        text
        for key, figure in zip(("f1", "f1_approx"), figures or (None, None), strict=True)
        for text in (cell([m.get(key) for m in metrics], 3), cell([figure], 3))
    ]


def _source(dataset: str) -> str:
    return (
        f"The published figures are for {dataset}, leaving one person out. "
        "On other data or under another protocol, the measured ones are not comparable with them."
    )


def _first_age(decade: str) -> int:
    return int(decade.partition("-")[0])
