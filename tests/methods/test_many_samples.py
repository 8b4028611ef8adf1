"""The SVM methods above the size at which they stop holding matrices over pairs of samples."""

import numpy as np
import pytest

import odr_jax
from odr_jax.data.samples import Sample, ages_of
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear import forms, parafac2
from odr_jax.methods.linear.method import Vectors
from odr_jax.methods.linear.raw import RawSvmMethod

COUNT = 300
TRAIN, VALIDATION, TEST = np.split(np.arange(COUNT), [200, 240])


def vectors():
    """Features that show the age, in three groups, and the gender."""
    random = np.random.default_rng(0)
    groups, males = np.arange(COUNT) % 3, np.arange(COUNT) % 2
    samples = [
        Sample(
            str(n), {"face": np.zeros(0)}, str(n % 30), 10.0 + 20 * group, ["female", "male"][male]
        )
        for n, (group, male) in enumerate(zip(groups, males, strict=True))
    ]
    signs = np.hstack([np.eye(3)[groups], 0.5 * np.eye(2)[males]]) @ random.normal(size=(5, 20))
    features = signs + random.normal(0, 0.5, signs.shape)
    return Vectors({"face": features / np.linalg.norm(features, axis=1)[:, None]}, samples)


def method_of(kind):
    config = odr_jax.config()
    config.data.age_intervals = (20, 40)
    return kind(config, ("face",))


@pytest.mark.parametrize("kind", [parafac2.Parafac2Method, RawSvmMethod])
def test_the_linear_form_answers_like_the_paired_one(kind, monkeypatch, tmp_path):
    method, answers = method_of(kind), []
    for most_paired in (COUNT, COUNT - 1):
        monkeypatch.setattr(forms, "MOST_PAIRED", most_paired)
        prepared = vectors()
        model = method.fit(prepared, TRAIN, VALIDATION, tmp_path).model
        answers.append(method.predict(model, prepared, TEST))
        monkeypatch.delattr(forms.KernelForm, "design", raising=False)
    assert "grams" not in vars(prepared)
    assert np.mean(answers[1].age == ages_of(prepared.samples)[TEST]) > 0.95
    assert np.mean(answers[0].age == answers[1].age) > 0.95


def test_the_direct_form_gives_the_gram_forms_rankings(monkeypatch):
    method, prepared, margins = method_of(parafac2.Parafac2Method), vectors(), []
    intervals = Intervals.fit(prepared.ages, method.config.data)
    for most_paired in (COUNT, COUNT - 1):
        monkeypatch.setattr(forms, "MOST_PAIRED", most_paired)
        view = method.view(prepared, TRAIN, {"gender": None}, intervals)
        head = forms.Head(np.eye(3), np.zeros(3))
        margins.append(view.on_features(head, ("face",), "age").margins(prepared.features["face"]))
    np.testing.assert_allclose(*margins, atol=1e-5)


def test_people_share_rows_only_with_their_gender(monkeypatch):
    monkeypatch.setattr(parafac2, "_MOST_PEOPLE_ROWS", 4)
    rows = parafac2._pooled_people(vectors().samples, np.arange(COUNT) < 24)
    assert not rows[:, 24:].any()
    assert [set(np.flatnonzero(row) % 2) for row in rows] == [{0}, {0}, {1}, {1}]
    np.testing.assert_allclose(rows @ rows.T, np.eye(4), atol=1e-12)


def test_without_a_validation_part_there_is_one_view(monkeypatch, tmp_path):
    method, fitted_rows = method_of(RawSvmMethod), []
    view = method.view
    monkeypatch.setattr(method, "view", lambda *a: fitted_rows.append(len(a[1])) or view(*a))
    details = method.fit(vectors(), TRAIN, VALIDATION[:0], tmp_path).details
    assert fitted_rows == [len(TRAIN)]
    assert details["chosen"]["age from face"] == {"C": 16.0}
    assert "validation_mae" not in details
