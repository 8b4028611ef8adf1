"""The three result files that training and evaluation both write."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from odr_jax.data.samples import Sample
from odr_jax.evaluation import report
from odr_jax.evaluation.caveats import caveats
from odr_jax.evaluation.metrics import Outcome
from odr_jax.evaluation.predictions import interval_name
from odr_jax.experiments.run_folder import METRICS, PREDICTIONS, REPORT
from odr_jax.methods.interface import Model
from odr_jax.spreadsheets import write_csv
from odr_jax.storage import write_json, writing

_LABELS = ("id", "subject", "age", "gender")


@dataclasses.dataclass(frozen=True, repr=False)
class Results:
    """The figures of metrics.json, and the folder that holds it."""

    folder: Path
    metrics: dict[str, Any]

    def __repr__(self) -> str:
        metrics = self.metrics
        figures = [
            f"MAE {metrics['mae']:.2f} years (baseline {metrics['baseline_mae']:.2f})",
            f"{metrics['cs5']:.1%} within 5 years",
        ]
        if "f1" in metrics:
            figures.append(
                f"F1 {metrics['f1']:.3f} ({metrics['f1_approx']:.3f} within one interval)"
            )
        if "gender_accuracy" in metrics:
            figures.append(f"gender accuracy {metrics['gender_accuracy']:.1%}")
        headline = f"On {metrics['count']:,} test samples: {', '.join(figures)}."
        return "\n".join([headline, *caveats(metrics), f"Report: {self.folder / REPORT}"])


def write_results(
    folder: Path,
    outcome: Outcome,
    metrics: dict[str, Any],
    settings: Mapping[str, Any],
    model: Model | None = None,
    dataset: Sequence[Sample] = (),
) -> Results:
    columns = _columns(outcome)
    with writing(folder / PREDICTIONS) as file:
        write_csv(file, [columns, *zip(*columns.values(), strict=True)])
    with writing(folder / REPORT) as file:
        file.write(report.render(folder.absolute().name, outcome, metrics, settings))
    write_json(folder / METRICS, metrics)
    return Results(folder, metrics)


def _columns(outcome: Outcome) -> dict[str, list]:
    samples, cuts = outcome.samples, outcome.predictions.interval_cuts
    columns = {name: [getattr(sample, name) for sample in samples] for name in _LABELS}
    columns |= outcome.predictions.columns()
    if cuts is not None and outcome.intervals is not None:
        columns["interval"] = list(map(interval_name, cuts, outcome.intervals))
        columns["interval_cuts"] = [f"[{' '.join(f'{cut:g}' for cut in row)}]" for row in cuts]
    for name in samples[0].columns:
        columns.setdefault(name, [sample.columns.get(name) for sample in samples])
    return columns
