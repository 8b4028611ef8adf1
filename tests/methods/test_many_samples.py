"""The SVM methods above the size at which they stop holding matrices over pairs of samples."""

import numpy as np
import pytest

import odr_jax
from odr_jax.data import Dataset, Examples, Sample
from odr_jax.data.splits import Split
from odr_jax.inputs import Input, Preprocessor
from odr_jax.methods import solvers
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear import parafac2
from odr_jax.methods.linear.fit import SVM

COUNT = 300
TRAIN, VALIDATION, TEST = np.split(np.arange(COUNT), [200, 240])
GENDERS = np.array(["female", "male"])
CONFIG = odr_jax.config()
CONFIG.data.age_intervals = (20, 40)


def vectors():
    """Features that show the age, in three groups, and the gender."""
    random = np.random.default_rng(0)
    groups, males = np.arange(COUNT) % 3, np.arange(COUNT) % 2
    dataset = Dataset.from_samples(
        Sample(str(n), {"face": Input(np.array(n))}, str(n % 30), [10 + 20 * group] * 2, gender)
        for n, (group, gender) in enumerate(zip(groups, GENDERS[males], strict=True))
    )
    signs = np.hstack([np.eye(3)[groups], 0.5 * np.eye(2)[males]]) @ random.normal(size=(5, 20))
    features = signs + random.normal(0, 0.5, signs.shape)
    return Examples(dataset, {"bif": features / np.linalg.norm(features, axis=1)[:, None]}, None)


def fit(method, examples, validation=VALIDATION):
    return method.fit(
        CONFIG, Preprocessor(("face",)), examples, Split(TRAIN, validation, TEST), None
    )


@pytest.mark.parametrize("method", [parafac2.PARAFAC2, SVM], ids=["parafac2", "svm"])
def test_the_linear_form_answers_like_the_paired_one(method, monkeypatch):
    answers = []
    for most_paired in (COUNT, COUNT - 1):
        monkeypatch.setattr(solvers, "MOST_PAIRED", most_paired)
        examples = vectors()
        spec, variables, *_ = fit(method, examples)
        answers.append(spec.predict(variables, {"bif": examples.arrays["bif"][TEST]}))
        monkeypatch.delattr(solvers.KernelForm, "design", raising=False)
        monkeypatch.delattr(parafac2, "_gram", raising=False)
    assert np.mean(answers[1].age == examples.dataset.ages[TEST]) > 0.95
    assert np.mean(answers[0].age == answers[1].age) > 0.95


def test_the_direct_form_gives_the_gram_forms_rankings(monkeypatch):
    examples, margins = vectors(), []
    intervals = Intervals.fit(examples.dataset.age_bounds, CONFIG.data)
    for most_paired in (COUNT, COUNT - 1):
        monkeypatch.setattr(solvers, "MOST_PAIRED", most_paired)
        view = parafac2.Rankings(CONFIG, examples, TRAIN, {"gender": None}, intervals)
        head = solvers.Head(np.eye(3), np.zeros(3))
        margins.append(view.on_features(head, ("face",)).margins(examples.arrays["bif"]))
    np.testing.assert_allclose(*margins, atol=1e-5)


def test_people_share_rows_only_with_their_gender(monkeypatch):
    monkeypatch.setattr(parafac2, "_MOST_PEOPLE_ROWS", 4)
    rows = parafac2._pooled_people(vectors().dataset, np.arange(COUNT) < 24)
    assert not rows[:, 24:].any()
    assert [set(np.flatnonzero(row) % 2) for row in rows] == [{0}, {0}, {1}, {1}]
    np.testing.assert_allclose(rows @ rows.T, np.eye(4), atol=1e-12)


def test_without_a_validation_part_the_middle_cost_is_taken():
    details = fit(SVM, vectors(), VALIDATION[:0]).details
    assert details["chosen"]["age from face"] == {"C": 16.0}
    assert "validation_mae" not in details
