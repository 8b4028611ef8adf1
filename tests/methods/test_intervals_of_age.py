"""Labels that are intervals, from the arithmetic to a whole run."""

import jax
import numpy as np
import pytest
from flax import linen as nn

import odr_jax
from odr_jax import figures, ordinal, registry, training
from odr_jax.data import Batch, Dataset, Sample
from odr_jax.evaluation.metrics import age_histogram, score, score_threshold
from odr_jax.evaluation.predictions import Predictions
from odr_jax.ordinal import bounds


def labelled(*ages):
    return Dataset.from_samples(Sample("", {}, f"p{n}", age) for n, age in enumerate(ages))


def test_targets_are_the_mean_of_those_of_the_years():
    random = np.random.default_rng(0)
    for step in (1.0, 0.5, 5.0):
        scale, low = ordinal.RankScale(0.0, step, 30), random.integers(0, 20, 20)
        labels = np.column_stack([low, low + random.integers(0, 12, 20)])
        expected = [scale.encode(np.arange(a, b + 1)).mean(axis=0) for a, b in labels]
        np.testing.assert_allclose(bounds.share_above(labels, scale.thresholds), expected)
    exact = random.uniform(0, 30, 20)
    shares = bounds.share_above(np.column_stack([exact, exact]), scale.thresholds)
    np.testing.assert_array_equal(shares, scale.encode(exact))


def test_an_open_end_is_cut_and_an_exact_age_is_not():
    ages = labelled((60, 125), (90, 125), (80, 89), (125, 125), (0, 17))
    assert ages.closed_bounds.tolist() == [[60, 85], [90, 95], [80, 89], [125, 125], [0, 17]]


def test_a_step_takes_the_mean_loss_over_an_intervals_years_under_any_objective():
    scale, rows, module = ordinal.RankScale(18.0, 1.0, 8), 4000, nn.Dense(1)
    ends, weights = np.tile(np.float32([20, 23]), (rows, 1)), np.full(rows, 1 / rows, np.float32)
    batch = Batch(np.zeros((rows, 1), np.float32), ends, weights, weights)
    params = {"kernel": np.zeros((1, 1), np.float32), "bias": np.zeros(1, np.float32)}
    loss, _ = jax.jit(training.make_loss_fn(module, ordinal.Euclidean(), scale))(params, batch)
    assert loss == pytest.approx(np.mean((np.arange(20, 24) - 21.5) ** 2), abs=0.05)


def test_figures_by_hand():
    tested = labelled((3, 9), (10, 19), (20, 29), (20, 29), (70, 125), (40, 40))
    ages = np.array([9.4, 3, 37, 41, 90, 44])
    said = Predictions(ages, age_low=ages.round() - 5, age_high=ages.round() + 5).with_cuts([15])
    metrics = score(tested, said, 25.0)
    assert (metrics["count"], metrics["grouped_count"]) == (6, 5)
    assert (metrics["mae"], metrics["bias"], metrics["baseline_mae"]) == (4, 4, 15)
    assert metrics["distance"] == pytest.approx((0.4 + 7 + 8 + 12 + 0 + 4) / 6)
    # The data has no thirties, so the twenties reach ten years further, and not to the seventies.
    assert (metrics["in_group"], metrics["within_one_group"]) == (2 / 5, 4 / 5)
    assert metrics["baseline_in_group"] == 2 / 5
    assert metrics["interval_coverage"] == pytest.approx((6 / 7 + 1 / 16 + 1) / 6)
    assert list(metrics["by_age"]) == ["3-9", "10-19", "20-29", "40-49", "70+"]
    assert "mae" not in metrics["by_age"]["20-29"]
    assert metrics["confusion"]["counts"] == [[1, 0], [0, 4]]  # the cut divides 10-19
    threshold = score_threshold(tested, said, 18)
    assert (threshold["minors"], threshold["adults"]) == (1, 4)
    histogram = age_histogram(labelled((3, 6), (5, 5)))
    assert histogram == {"youngest": 3, "counts": {"unknown": [0.25, 0.25, 1.25, 0.25]}}


@pytest.fixture(scope="module")
def decades(walkers, read_rows, tmp_path_factory):
    """The walkers, of whom only the decade is known."""
    path, lines = tmp_path_factory.mktemp("decades") / "manifest.csv", ["subject,age,gender,gei"]
    for row in read_rows(walkers / "Age_gender_info.csv"):
        low, file = int(row["Age"]) // 10 * 10, walkers / f"GEI/{int(row['ID']):08}.png"
        age = "50+" if low >= 50 else f"{low}-{low + 9}"
        lines.append(f"{row['ID']},{age},{row['Gender']},{file}")
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("method", registry.METHODS)
def test_every_method_takes_them_and_never_speaks_of_an_mae(
    method, quick, decades, tmp_path, capsys
):
    config = quick(data__path=decades.parent, method=method, protocol__validation_fraction=0.3)
    run = odr_jax.train(config, tmp_path / "run")
    page = (run.folder / "report.html").read_text().replace("count in no MAE", "")
    assert "MAE" not in page + capsys.readouterr().err + str(run).partition("\n")[0]
    assert "mae" not in (run.folder / "metrics.json").read_text()
    assert ("validation_distance" in run.metrics) == (method != "random")
    if method == "ridge":
        assert run.metrics["distance"] < run.metrics["baseline_distance"] / 2
        tested = figures.predicted_against_true(run).axes[0].collections[-1].get_segments()
        assert {line[1, 0] - line[0, 0] for line in tested} <= {9, 35}


def test_sweeps_and_comparisons_use_the_distance(tiny, decades, tmp_path, odr):
    config = tiny(data__path=decades, sweep__method="random,ridge")
    ranking = odr_jax.train(config, tmp_path)
    assert "MAE" not in str(ranking).replace("count in no MAE", "")
    runs = [variant.runs[0] for variant in ranking.variants]
    _, output, _ = odr("compare", *(run.folder for run in runs))
    (line,) = (x for x in output.splitlines() if x.startswith("distance to the label"))
    assert line.split()[5:7] == [f"{run.metrics['distance']:.3f}" for run in runs]
