"""The result files that training and evaluation both write."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from odr_jax.data.samples import FACE, Sample
from odr_jax.errors import InputError
from odr_jax.evaluation.caveats import caveats
from odr_jax.evaluation.embedding import embedding_of
from odr_jax.evaluation.findings import Findings
from odr_jax.evaluation.outcome import Outcome
from odr_jax.evaluation.population import age_histogram
from odr_jax.evaluation.predictions import interval_name
from odr_jax.evaluation.threshold import score_threshold
from odr_jax.evaluation.thumbnails import thumbnails
from odr_jax.experiments.run_folder import METRICS, PREDICTIONS, REPORT
from odr_jax.methods.interface import Model
from odr_jax.spreadsheets import write_csv
from odr_jax.storage import read_json, write_json, writing

FIGURES = "figures.npz"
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
        if "interval_coverage" in metrics:
            figures.append(f"{metrics['interval_coverage']:.1%} inside their range")
        headline = f"On {metrics['count']:,} test samples: {', '.join(figures)}."
        return "\n".join([headline, *caveats(metrics), f"Report: {self.folder / REPORT}"])


def write_results(
    folder: Path,
    outcome: Outcome,
    metrics: dict[str, Any],
    settings: Mapping[str, Any],
    model: Model,
    dataset: Sequence[Sample],
) -> Results:
    """`metrics` holds the outcome's scores, and `dataset` every sample, tested or not.

    `settings` are shown in the report, and its `report.` and `range.` fields are followed.
    """
    from odr_jax.evaluation import report  # brings Matplotlib

    metrics = metrics | {
        "threshold": score_threshold(outcome, settings["report.threshold"]),
        "age_histogram": age_histogram(dataset),
    }
    if "interval_coverage" in metrics:
        metrics["nominal_coverage"] = settings["range.coverage"]
    faces = settings["report.faces"]
    findings = _findings(outcome, metrics, model, faces)
    withheld = not faces and any(FACE in sample.inputs for sample in outcome.samples)
    page = report.render(folder.absolute().name, findings, settings, withheld)

    columns = _columns(outcome)
    with writing(folder / PREDICTIONS) as file:
        write_csv(file, [columns, *zip(*columns.values(), strict=True)])
    findings.write_arrays(folder / FIGURES)
    with writing(folder / REPORT) as file:
        file.write(page)
    write_json(folder / METRICS, metrics)
    return Results(folder, metrics)


def read_findings(run: Results | str | os.PathLike) -> Findings:
    folder = run.folder if isinstance(run, Results) else Path(run).expanduser()
    if missing := [name for name in (METRICS, PREDICTIONS) if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} has no {' or '.join(missing)}. Give the folder of a finished run or of an "
            "evaluation."
        )
    return Findings.read(read_json(folder / METRICS), folder / PREDICTIONS, folder / FIGURES)


def _findings(outcome: Outcome, metrics: Mapping[str, Any], model: Model, faces: bool) -> Findings:
    samples = outcome.samples
    findings = Findings(
        metrics,
        ids=[sample.id for sample in samples],
        ages=outcome.ages,
        predicted=outcome.predictions.age,
        genders=outcome.genders,
        embedding=embedding_of(samples, model.embed),
    )
    shown = {int(row): samples[row] for rows in findings.examples().values() for row in rows}
    return dataclasses.replace(findings, pictures=thumbnails(shown, faces))


def _columns(outcome: Outcome) -> dict[str, list]:
    samples, cuts = outcome.samples, outcome.predictions.interval_cuts
    columns = {name: [getattr(sample, name) for sample in samples] for name in _LABELS}
    for name, cells in outcome.predictions.columns().items():
        columns[name] = [None if isinstance(x, float) and math.isnan(x) else x for x in cells]
    if cuts is not None and outcome.intervals is not None:
        columns["interval"] = list(map(interval_name, cuts, outcome.intervals))
        columns["interval_cuts"] = [f"[{' '.join(f'{cut:g}' for cut in row)}]" for row in cuts]
    for name in samples[0].columns:
        columns.setdefault(name, [sample.columns.get(name) for sample in samples])
    return columns
