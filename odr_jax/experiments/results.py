"""The three result files that training and evaluation both write."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from odr_jax.evaluation import report
from odr_jax.evaluation.metrics import Outcome
from odr_jax.evaluation.predictions import PREDICTED_COLUMNS, write_csv
from odr_jax.experiments.run_folder import METRICS, PREDICTIONS, REPORT
from odr_jax.storage import write_json, writing

_COLUMNS = ("id", "subject", "age", "gender", *PREDICTED_COLUMNS)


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
        if "gender_accuracy" in metrics:
            figures.append(f"gender accuracy {metrics['gender_accuracy']:.1%}")
        headline = f"On {metrics['count']:,} test samples: {', '.join(figures)}."
        return "\n".join([headline, *report.caveats(metrics), f"Report: {self.folder / REPORT}"])


def write_results(
    folder: Path, outcome: Outcome, metrics: dict[str, Any], settings: Mapping[str, Any]
) -> Results:
    others = [name for name in outcome.samples[0].columns if name not in _COLUMNS]
    rows = (
        (s.id, s.subject, s.age, s.gender, *predicted, *map(s.columns.get, others))
        for s, predicted in zip(outcome.samples, outcome.predictions.rows(), strict=True)
    )
    with writing(folder / PREDICTIONS) as file:
        write_csv(file, [(*_COLUMNS, *others), *rows])
    with writing(folder / REPORT) as file:
        file.write(report.render(folder.absolute().name, outcome, metrics, settings))
    write_json(folder / METRICS, metrics)
    return Results(folder, metrics)
