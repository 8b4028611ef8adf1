import numpy as np
import pytest
from sklearn.linear_model import Ridge

from odr_jax.ordinal.ridge import DualRidge, PrimalRidge


@pytest.mark.parametrize("length", [5, 80])
@pytest.mark.parametrize("form", ["gram", "features"])
def test_weights_and_left_out_answers_equal_scikit_learns(form, length):
    random = np.random.default_rng(length)
    features = (3 + random.normal(size=(40, length))).astype("f4")
    targets, people = random.random((40, 3)).astype("f4"), random.integers(0, 12, 40)
    if form == "gram":
        centred = features - 3
        ridge = DualRidge(centred @ centred.T)
    else:
        ridge = PrimalRidge(features)
    assert ridge.variance == pytest.approx(features.var(axis=0).sum(), rel=1e-4)

    for penalty in [0.003, 0.1, 100.0]:
        answers, dual = ridge.fit(targets, people, penalty)
        peer = Ridge(alpha=penalty * ridge.variance)
        weights = features.T @ dual
        np.testing.assert_allclose(weights, peer.fit(features, targets).coef_.T, atol=1e-4)
        for person in np.unique(people):
            own = people == person
            expected = peer.fit(features[~own], targets[~own]).predict(features[own])
            np.testing.assert_allclose(answers[own], expected, atol=1e-3)


@pytest.mark.parametrize("noise", [0, 1e-7])
def test_inner_products_that_are_all_rounding_error_give_finite_fits(noise):
    random = np.random.default_rng(0)
    errors = noise * random.normal(size=(40, 40))
    ridge = DualRidge((1 + errors + errors.T).astype("f4"))
    targets = random.random((40, 3)).astype("f4")
    fits = [ridge.fit(targets, np.arange(40) // 2, penalty) for penalty in (0.003, 1.0)]
    assert np.isfinite(fits).all()
