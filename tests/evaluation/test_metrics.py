import numpy as np
import pytest
from sklearn import metrics as reference

from odr_jax.data.samples import Sample
from odr_jax.evaluation.metrics import Outcome, score
from odr_jax.evaluation.predictions import Predictions


def test_by_hand():
    labels = [(3.3, "female", "x"), (8.0, None, "x"), (45.0, "male", "y"), (90.0, "male", "x")]
    samples = [Sample("", {}, age=age, gender=g, columns={"site": site}) for age, g, site in labels]
    predictions = Predictions(np.array([8.3, 8, 39, 61]), np.array([-1.0, 1, 1, -1]))
    metrics = score(Outcome(samples, predictions, baseline=10.0), group_by=["site"])
    assert (metrics["mae"], metrics["cs5"]) == (10, 0.5)
    assert metrics["baseline_mae"] == pytest.approx((6.7 + 2 + 35 + 80) / 4)
    assert (metrics["gender_accuracy"], metrics["gender_count"]) == (2 / 3, 3)
    assert list(metrics["by_age"]) == ["0-9", "40-49", "90-99"]  # empty decades are left out
    assert metrics["mae_over_decades"] == pytest.approx((2.5 + 6 + 29) / 3)
    assert metrics["by_column"]["site"]["y"]["mae"] == 6
    assert "f1" not in metrics


def test_f1_and_confusion_agree_with_scikit_learn():
    ages, guesses = np.random.default_rng(0).integers(0, 40, (2, 300)).astype(float)
    predictions = Predictions(guesses).with_cuts([10, 20, 30])
    metrics = score(Outcome([Sample("", {}, age=age) for age in ages], predictions, 20.0))
    true, predicted = ages // 10, guesses // 10
    assert metrics["f1"] == pytest.approx(reference.f1_score(true, predicted, average="micro"))
    assert metrics["f1_approx"] == np.mean(np.abs(true - predicted) <= 1)
    assert metrics["confusion"] == {
        "intervals": ["[0, 10)", "[10, 20)", "[20, 30)", "[30, inf)"],
        "counts": reference.confusion_matrix(true, predicted).tolist(),
    }
