import numpy as np
import pytest
from sklearn.linear_model import Ridge

from odr_jax.ordinal.ridge import Spectrum


@pytest.mark.parametrize("length", [5, 80])
@pytest.mark.parametrize("form", ["gram", "features"])
def test_weights_and_left_out_answers_equal_scikit_learns(form, length):
    random = np.random.default_rng(length)
    features = (3 + random.normal(size=(40, length))).astype("f4")
    targets, people = random.random((40, 3)).astype("f4"), random.integers(0, 12, 40)
    if form == "gram":
        centred = features - 3
        spectrum = Spectrum.of_gram(centred @ centred.T)
    else:
        spectrum = Spectrum.of_features(features)
    assert spectrum.variance == pytest.approx(features.var(axis=0).sum(), rel=1e-4)

    for penalty, answers in zip([0.1, 3.0], spectrum.left_out(targets, people, [0.1, 3.0])):  # noqa: B905
        peer = Ridge(alpha=penalty * spectrum.variance)
        weights = features.T @ spectrum.dual(targets, penalty)
        np.testing.assert_allclose(weights, peer.fit(features, targets).coef_.T, atol=1e-4)
        for person in np.unique(people):
            own = people == person
            expected = peer.fit(features[~own], targets[~own]).predict(features[own])
            np.testing.assert_allclose(answers[own], expected, atol=1e-3)
