import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from odr_jax.data import Dataset, Sample
from odr_jax.evaluation.caveats import caveats
from odr_jax.evaluation.metrics import score, score_threshold
from odr_jax.evaluation.predictions import Predictions

FACTS = {"simulated": False, "trained_on_simulated": False, "left_out": {}}


def people(ages, subjects=None):
    names = range(len(ages)) if subjects is None else subjects
    rows = zip(names, ages, strict=True)
    return Dataset.from_samples(Sample("", {}, f"p{name}", (age, age)) for name, age in rows)


def test_by_hand():
    labels = [(3.3, "female", "x"), (8.0, "", "x"), (45.0, "male", "y"), (90.0, "male", "x")]
    samples = Dataset.from_samples(
        Sample("", {}, "", (age, age), g, columns={"site": site}) for age, g, site in labels
    )
    predictions = Predictions(np.array([8.3, 8, 39, 61]), np.array([-1.0, 1, 1, -1]))
    metrics = score(samples, predictions, baseline=10.0, group_by=["site"])
    assert (metrics["mae"], metrics["cs5"]) == (10, 0.5)
    assert metrics["baseline_mae"] == pytest.approx((6.7 + 2 + 35 + 80) / 4)
    assert (metrics["gender_accuracy"], metrics["gender_count"]) == (2 / 3, 3)
    assert list(metrics["by_age"]) == ["0-9", "40-49", "90-99"]  # empty decades are left out
    assert metrics["mae_over_decades"] == pytest.approx((2.5 + 6 + 29) / 3)
    assert metrics["by_column"]["site"]["y"]["mae"] == 6
    assert metrics["baseline_gender_accuracy"] == 2 / 3
    assert "f1" not in metrics


def test_f1_and_confusion_agree_with_scikit_learn():
    ages, guesses = np.random.default_rng(0).integers(0, 40, (2, 300)).astype(float)
    predictions = Predictions(guesses).with_cuts([10, 20, 30])
    metrics = score(people(ages), predictions, 20.0)
    true, predicted = ages // 10, guesses // 10
    assert metrics["f1"] == pytest.approx(reference.f1_score(true, predicted, average="micro"))
    assert metrics["f1_approx"] == np.mean(np.abs(true - predicted) <= 1)
    assert metrics["baseline_f1"] == np.mean(true == 2)
    assert metrics["confusion"] == {
        "intervals": ["[0, 10)", "[10, 20)", "[20, 30)", "[30, inf)"],
        "counts": reference.confusion_matrix(true, predicted).tolist(),
    }


def test_confidence_intervals_agree_with_scipy():
    ages, guesses = np.random.default_rng(0).uniform(10, 40, (2, 400))
    metrics = score(people(ages), Predictions(guesses), 20.0)
    errors = np.abs(ages - guesses)
    for name, values in {"mae": errors, "cs5": errors <= 5, "bias": guesses - ages}.items():
        expected = stats.bootstrap([values * 1.0], np.mean, method="percentile", random_state=1)
        close = pytest.approx(expected.confidence_interval, abs=0.25 * expected.standard_error)
        assert tuple(metrics["confidence"][name]) == close


def test_more_samples_of_the_same_people_do_not_narrow_an_interval():
    ages, guesses = np.random.default_rng(0).uniform(10, 40, (2, 30))
    once = score(people(ages), Predictions(guesses), 20.0)
    repeated = people(ages.repeat(9), np.arange(30).repeat(9))
    often = score(repeated, Predictions(guesses.repeat(9)), 20.0)
    assert often["confidence"]["mae"] == pytest.approx(once["confidence"]["mae"])
    assert (often["count"], often["subjects"]) == (270, 30)


def test_no_interval_claims_what_resampling_cannot_know():
    guesses = Predictions(20 + np.arange(8) / 2)
    assert score(people([20] * 8, [0, 1, 2, 3] * 2), guesses, 20.0)["confidence"] == {}
    all_within_five = score(people([20] * 8), guesses, 20.0)
    assert all_within_five["confidence"].keys() == {"mae", "bias"}


def test_ranges_and_rises_by_hand_with_a_fold_that_has_none():
    low, high = np.array([[10, 13, 20, np.nan], [12, 19, 30, np.nan]])
    rises = np.array([0, 3, 1, np.nan])
    predictions = Predictions(np.array([11.0, 16, 25, 70]), age_low=low, age_high=high, rises=rises)
    metrics = score(people([12, 12, 20, 60]), predictions, 20.0)
    assert (metrics["interval_coverage"], metrics["calibrated_count"]) == (2 / 3, 3)
    assert (metrics["interval_width"], metrics["by_age"]["10-19"]["interval_width"]) == (6, 4)
    assert [group.get("interval_coverage") for group in metrics["by_age"].values()] == [
        0.5,
        1,
        None,
    ]
    assert (metrics["out_of_order"], metrics["rises"]) == (2 / 3, [1, 1, 0, 1])
    assert metrics["cumulative_score"][:6] == [0, 0.25, 0.25, 0.25, 0.5, 0.75]


def test_the_threshold_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    chance = random.random(500)
    adult, guesses = random.random(500) < chance, np.round(13 + 10 * chance)
    distribution = np.zeros((500, 126))
    distribution[:, 17], distribution[:, 18] = 1 - chance, chance
    low = guesses.copy()
    low[:50] = distribution[:50] = np.nan  # a fold without calibration
    predictions = Predictions(
        guesses, distribution=distribution, calibrated_ages=low[:, None] * 0 + [1, 90]
    )
    scores = score_threshold(people(np.where(adult, 18, 17.9)), predictions, 18)

    def agree(row, truth, said):
        rates = reference.confusion_matrix(truth, said, normalize="true")
        ours = row["minors_taken_for_adults"], row["adults_taken_for_minors"]
        return ours == pytest.approx((rates[0, 1], rates[1, 0]))

    assert agree(scores, adult, guesses >= 18)
    adult, chance = adult[50:], chance[50:]
    assert all(agree(row, adult, chance >= row["cut_off"]) for row in scores["by_probability"])
    assert scores["brier"] == pytest.approx(reference.brier_score_loss(adult, chance))
    curve = [[row[key] for row in scores["calibration"]] for key in ("observed", "probability")]
    np.testing.assert_allclose(
        curve, calibration_curve(adult, chance, n_bins=10, strategy="uniform")
    )


def test_a_rate_of_nobody_is_none():
    scores = score_threshold(people([30, 40]), Predictions(np.array([17.0, 40])), 18)
    assert (scores["minors_taken_for_adults"], scores["adults_taken_for_minors"]) == (None, 0.5)


def test_a_range_that_rules_nothing_out_is_counted_apart():
    low, high = np.array([[10, 20, np.nan, np.nan], [14, 22, np.nan, np.nan]])
    calibrated = np.array([[5, 60]] * 3 + [[np.nan] * 2])
    said = Predictions(np.full(4, 12.0), age_low=low, age_high=high, calibrated_ages=calibrated)
    metrics = score(people([12, 12, 30, 60]), said, 20.0)
    names = "calibrated_count", "no_range_count", "interval_coverage", "interval_width"
    assert [metrics[name] for name in names] == [2, 1, 0.5, 3]
    assert [group.get("no_range_count") for group in metrics["by_age"].values()] == [None, 1, None]
    too_wide, uncalibrated = caveats(metrics | FACTS)
    assert "learnt: 1. Coverage and width are those of the 2" in too_wide
    assert "Only 3 samples are calibrated" in uncalibrated


@pytest.mark.parametrize(
    ("fact", "value", "words"),
    [
        ("own_split_used", True, "set --config.protocol.own_split=false"),
        ("marked_test_trained_on", 1200, "has seen 1,200 rows that are marked as test"),
        ("validation_seen_in_training", 7, "choice of epoch and narrow the ranges: 7."),
        ("validation_subject_seen_in_training", 8, "choice of epoch and narrow the ranges: 8."),
    ],
)
def test_a_fact_about_the_split_is_a_caveat_only_if_it_applies(fact, value, words):
    (caveat,) = caveats(FACTS | {fact: value})
    assert words in caveat
    assert not list(caveats(FACTS | {fact: 0}))
