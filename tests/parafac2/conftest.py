"""Problems of few shapes, since each new shape compiles the loop again."""

from types import SimpleNamespace

import numpy as np
import pytest

from odr_jax import parafac2


@pytest.fixture(scope="session")
def planted():
    """Makes a rank-3 model with known factors. By default the first slice takes the Gram form."""

    def make(seed=0, noise=0.1, rows=(60, 8, 10, 9, 11, 10), columns=24):
        generator = np.random.default_rng(seed)
        shared = np.eye(3) + 0.3 * generator.normal(size=(3, 3))
        weights = generator.uniform(0.5, 2, (len(rows), 3))
        scores = generator.normal(size=(columns, 3))
        slices = []
        for count, weight in zip(rows, weights, strict=True):
            signal = (
                np.linalg.qr(generator.normal(size=(count, 3))).Q @ (shared * weight) @ scores.T
            )
            slices.append(signal + noise * signal.std() * generator.normal(size=signal.shape))
        return SimpleNamespace(slices=slices, weights=weights, scores=scores)

    return make


@pytest.fixture
def slices(planted):
    return planted().slices


@pytest.fixture(scope="session")
def model(planted):
    return parafac2.fit(planted().slices, 3)
