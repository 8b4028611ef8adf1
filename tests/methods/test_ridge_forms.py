"""Each way to factorise gives the ridge that a direct solve gives."""

import itertools

import numpy as np
import pytest

from odr_jax.data import Dataset, Examples
from odr_jax.data.dataset import Sample
from odr_jax.methods.ridge import factorisation, nuisance
from odr_jax.methods.ridge.fit import PENALTIES, best_penalties, solve
from odr_jax.ordinal import RankScale

RANDOM = np.random.default_rng(0)
HIDDEN, MIXING = RANDOM.normal(size=(200, 20)), RANDOM.normal(size=(20, 100))
VECTORS = (1 + HIDDEN @ MIXING).astype("f4")
AGES, MALES = 30 + 5 * HIDDEN[:, 0].round(1), HIDDEN[:, 1] > -0.5
SCALE, TRAIN = RankScale.from_ages(AGES), np.arange(150)
FORMS = {"features": {}, "gram": {"LANDMARKS": 40}}
FORMS["landmarks"] = {"LANDMARKS": 40, "MOST_FACTORISED": 100}


def solved(monkeypatch, form):
    """Only a third of the people have a gender."""
    for name, value in FORMS[form].items():
        monkeypatch.setattr(factorisation, name, value)
    genders = np.where(np.arange(200) % 3, "", np.where(MALES, "male", "female"))
    dataset = Dataset.from_samples(
        Sample(str(n), {}, str(n // 2), (age, age), genders[n]) for n, age in enumerate(AGES)
    )
    return solve(Examples(dataset, {"bif": VECTORS}, {}), "bif", TRAIN, SCALE)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("count", [0, 12])
def test_the_changes_of_training_rows_are_a_penalty_on_the_weights(monkeypatch, form, count):
    rows = np.arange(count) * 15  # the last two are not trained on
    changes = (np.random.default_rng(1).normal(size=(count, 20)) @ MIXING).astype("f4")
    products = (VECTORS - VECTORS.mean(axis=0)) @ changes.T
    monkeypatch.setattr(
        nuisance, "_changes", lambda *_: (rows, changes, products, changes @ changes.T)
    )
    solution = solved(monkeypatch, form)

    own, penalty = changes[rows < 150].astype(float), np.eye(100)
    if count:
        penalty += own.T @ own / (0.15 * np.mean(np.sum(own**2, axis=1)))
    centred = VECTORS.astype(float) - VECTORS[TRAIN].mean(axis=0)
    moments = centred[TRAIN].T @ centred[TRAIN]
    strength = solution.penalties["age"] * np.trace(np.linalg.solve(penalty, moments)) / 150
    older = AGES[TRAIN, None] > SCALE.thresholds
    weights = np.linalg.solve(moments + strength * penalty, centred[TRAIN].T @ older)
    outputs = VECTORS[150:] @ solution.params["weights"] + solution.params["bias"]
    expected = centred[150:] @ weights + older.mean(axis=0)
    np.testing.assert_allclose(outputs[:, :-1], expected, atol=2e-3)
    assert np.mean((outputs[:, -1] > 0) == MALES[150:]) > 0.7


@pytest.mark.parametrize("samples", [10, 10_000])
def test_the_search_finds_each_tasks_best_penalty_wherever_it_lies(samples):
    for best in itertools.product(PENALTIES, repeat=2):
        found = best_penalties(lambda x, best=best: 1 + np.log(np.divide(x, best)) ** 2, samples)
        assert tuple(found) == best


def test_the_search_passes_a_rise_only_if_chance_could_explain_it():
    errors = dict(zip(PENALTIES, [0.9, 1.1, 1.1, 1.1, 1, 1.1, 1.1, 1.1, 1.1], strict=True))
    assert best_penalties(lambda x: [errors[x]], 100) == [PENALTIES[0]]
    assert best_penalties(lambda x: [errors[x]], 10_000) == [PENALTIES[4]]
