import numpy as np
import pytest
from scipy.stats import norm

from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.uncertainty import Calibration, with_distribution
from odr_jax.ordinal import RankScale
from odr_jax.ordinal.calibration import distribution, on_years

SCALE = RankScale(0.0, 1.0, 91)


def overconfident(count, seed):
    """Simulated answers that pull towards 25, and claim half of their real spread."""
    random = np.random.default_rng(seed)
    ages = random.gamma(2.5, 11, count).round().clip(0, 90)
    spreads = random.choice([2.0, 6.0], count)
    estimates = (25 + 0.8 * (ages - 25) + spreads * random.normal(size=count)).round().clip(0, 90)
    exceedance = norm.cdf((estimates[:, None] - SCALE.thresholds) / (spreads[:, None] / 2))
    return with_distribution(Predictions(estimates), exceedance, SCALE), ages, spreads


def test_scores_out_of_order_give_a_proper_distribution_by_hand():
    answers = with_distribution(
        Predictions(np.array([19.0])), np.array([[0.3, 0.6]]), RankScale(18.0, 1.0, 3)
    )
    np.testing.assert_allclose(answers.distribution[0, 17:22], [0, 0.4, 0.3, 0.3, 0], atol=1e-6)
    assert answers.rises.tolist() == [1]


@pytest.mark.parametrize("scale", [RankScale(2.0, 0.5, 60), RankScale(10.0, 5.0, 2), SCALE])
def test_any_scores_give_a_proper_distribution(scale):
    scores = np.random.default_rng(0).uniform(-0.2, 1.2, (50, scale.count - 1))
    by_year = distribution(on_years(scores, scale))
    assert by_year.min() >= 0
    np.testing.assert_allclose(by_year.sum(axis=1), 1, atol=1e-5)


def test_ranges_cover_every_age_and_widen_with_doubt():
    raw, ages, _ = overconfident(2000, seed=0)
    calibration = Calibration.fit(raw, ages, 0.9)
    raw, ages, spreads = overconfident(8000, seed=1)
    answers = calibration(raw)
    inside = (answers.age_low <= ages) & (ages <= answers.age_high)
    assert 0.88 < inside.mean() < 0.93
    for youngest, oldest in [(0, 14), (15, 39), (40, 59), (60, 90)]:
        assert 0.84 < inside[(youngest <= ages) & (ages <= oldest)].mean() < 0.96
    widths = answers.age_high - answers.age_low
    assert widths[spreads == 6].mean() > 1.3 * widths[spreads == 2].mean()
    assert ((answers.age_low <= answers.age) & (answers.age <= answers.age_high)).all()

    adult, raw_chances = ages >= 18, raw.distribution[:, 18:].sum(axis=1)
    assert np.mean((answers.over(18) - adult) ** 2) < np.mean((raw_chances - adult) ** 2)
    for low in (0.0, 0.25, 0.5, 0.75):
        band = (low <= answers.over(18)) & (answers.over(18) <= low + 0.25)
        assert answers.over(18)[band].mean() == pytest.approx(adult[band].mean(), abs=0.07)


@pytest.mark.parametrize("count", [12, 60, 150])
def test_few_held_apart_samples_still_cover_on_average(count):
    raw, ages, _ = overconfident(500, seed=99)
    fits = (Calibration.fit(*overconfident(count, seed)[:2], 0.9)(raw) for seed in range(12))
    assert np.mean([(fit.age_low <= ages) & (ages <= fit.age_high) for fit in fits]) > 0.875


def test_too_few_give_no_range():
    assert Calibration.fit(*overconfident(8, seed=0)[:2], 0.9) is None
    assert Calibration.fit(*overconfident(9, seed=0)[:2], 0.9) is not None
