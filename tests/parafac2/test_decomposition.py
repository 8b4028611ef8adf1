import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from odr_jax import parafac2


def test_the_papers_formulas(model, slices):
    bases = [
        u @ model.shared @ np.diag(s) for u, s in zip(model.projections, model.weights, strict=True)
    ]
    sketches = np.linalg.pinv(bases[0]) @ slices[0]
    assert_allclose(model.basis(0), bases[0])
    assert_allclose(model.sketch(0, slices[0]), sketches)
    assert_allclose(model.ranking(1, sketches), bases[1] @ sketches)
    assert_allclose(model.ranking(1, model.sketch(0, slices[0][:, 5])), bases[1] @ sketches[:, 5])


@pytest.mark.parametrize("n", [0, 1])
def test_projecting_a_fitted_slice_finds_its_part_of_the_model(model, slices, n):
    projected = model.project(5 * slices[n])
    assert_array_equal(projected.scores, model.scores)
    assert_allclose(projected.reconstruct()[0] / 5, model.reconstruct()[n], atol=1e-3)


def test_an_unseen_slice_of_the_same_model_is_explained(planted):
    *known, unseen = planted(noise=0, rows=(60, 8, 10, 9, 11, 10, 8)).slices
    assert parafac2.fit(known, 3, restarts=2).project(unseen).relative_error < 1e-4


@pytest.mark.parametrize("classes", [3, 4], ids=["all classes", "one class empty"])
def test_either_modality_alone_ranks_the_class_of_held_out_samples(classes):
    generator = np.random.default_rng(0)
    labels, training = np.arange(60) % 3, np.arange(60) < 45
    modalities = []
    for rows in (200, 120):
        values = generator.normal(size=(rows, 3))[:, labels] + generator.normal(0, 0.5, (rows, 60))
        modalities.append(values / np.linalg.norm(values, axis=0))
    grams = [parafac2.Gram.of(values) for values in modalities]
    model = parafac2.fit([*grams, np.eye(4)[:, labels]], classes, mask=training)
    for n, gram in enumerate(grams):
        coefficients = model.sketch_coefficients(n)
        assert not coefficients[:, ~training].any()
        scores = model.ranking(2, coefficients @ gram.matrix)
        assert_array_equal(scores[:3].argmax(axis=0), labels)


def test_the_repr_is_a_summary(model):
    assert repr(model).startswith("Decomposition(slices=6, columns=24, rank=3, relative_error=0.0")
    assert repr(model).endswith("converged=True)")
