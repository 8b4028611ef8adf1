import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tensorly.decomposition import parafac2 as tensorly_parafac2
from tensorly.parafac2_tensor import parafac2_to_slices

from odr_jax import parafac2
from odr_jax.parafac2 import als
from odr_jax.parafac2.stacks import takes_gram_form

MASK = np.arange(24) % 4 != 1


def residual(slices, reconstruction):
    whole = np.vstack(slices)
    return np.linalg.norm(whole - np.vstack(reconstruction)) / np.linalg.norm(whole)


def assert_sound(model, slices):
    for projection in model.projections:
        assert_allclose(projection.T @ projection, np.eye(model.rank), atol=1e-12)
    assert model.relative_error == pytest.approx(residual(slices, model.reconstruct()), abs=1e-6)
    assert np.isfinite(model.sketch(0, slices[0])).all()


def test_the_model_is_sound_and_in_standard_form(model, slices):
    assert_sound(model, slices)
    assert (np.diff(np.linalg.norm(model.weights, axis=0)) < 0).all()
    assert_allclose(np.linalg.norm(model.scores, axis=0), 1)
    assert_array_equal(model.scores.max(axis=0), np.abs(model.scores).max(axis=0))


@pytest.mark.parametrize("seed", range(3))
def test_the_error_is_no_higher_than_tensorlys(planted, seed):
    slices = planted(seed).slices
    theirs = parafac2_to_slices(tensorly_parafac2(slices, 3, init="svd", n_iter_max=200))
    ours = parafac2.fit(slices, 3).reconstruct()
    assert residual(slices, ours) < residual(slices, theirs) + 1e-5


def test_known_factors_are_recovered(planted):
    truth = planted(noise=0)
    model = parafac2.fit(truth.slices, 3)
    assert model.relative_error < 1e-5
    lengths = np.linalg.norm(truth.scores, axis=0)
    likeness = np.abs((truth.scores / lengths).T @ model.scores)
    assert_allclose(likeness.max(axis=1), 1, atol=1e-6)
    ratios = np.abs(model.weights[:, likeness.argmax(axis=1)]) / truth.weights
    assert_allclose(ratios / ratios[0], 1, atol=1e-3)


@pytest.mark.parametrize("start", ["svd", "random"])
def test_the_error_never_rises(slices, start):
    report = parafac2.fit(slices, 3, start=start).convergence
    assert report.converged
    assert report.iterations == len(report.errors) > 5
    assert (np.diff(report.errors) <= 0).all()


def test_a_fit_that_reaches_the_limit_says_so(slices):
    model = parafac2.fit(slices, 3, max_iterations=2)
    assert (model.convergence.iterations, model.convergence.converged) == (2, False)
    assert_sound(model, slices)


def test_a_looser_tolerance_stops_sooner(model, slices):
    loose = parafac2.fit(slices, 3, tolerance=1e-3)
    assert loose.convergence.iterations < model.convergence.iterations


def test_restarts_keep_the_best(slices):
    errors = [
        parafac2.fit(slices, 3, start="random", restarts=count, max_iterations=2).relative_error
        for count in range(8)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < errors[0]


@pytest.mark.parametrize("start", ["svd", "random"])
def test_a_seed_fixes_the_factors(slices, start):
    first, again, other = (parafac2.fit(slices, 3, start=start, seed=seed) for seed in (1, 1, 2))
    for name in ("shared", "weights", "scores"):
        assert_array_equal(getattr(first, name), getattr(again, name))
    assert_array_equal(np.vstack(first.projections), np.vstack(again.projections))
    assert not np.array_equal(first.scores, other.scores)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scale_does_not_matter(model, slices, scale):
    scaled = parafac2.fit([scale * x for x in slices], 3)
    assert scaled.relative_error == pytest.approx(model.relative_error, abs=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_dtype_does_not_matter(slices, dtype):
    whole = [np.round(1000 * x) for x in slices]
    narrow = parafac2.fit([x.astype(dtype) for x in whole], 3)
    assert narrow.relative_error == parafac2.fit(whole, 3).relative_error


DEGENERATE = {
    "zero row": lambda x: np.vstack([0 * x[:1], x[1:]]),
    "repeated columns": lambda x: np.repeat(x[:, :2], 12, axis=1),
    "rank one": lambda x: np.outer(x[:, 0], x[0]),
    "constant": np.ones_like,
}


@pytest.mark.parametrize("spoil", DEGENERATE.values(), ids=DEGENERATE)
@pytest.mark.parametrize("spoilt", [[0], [1], range(6)], ids=["gram", "direct", "all"])
def test_degenerate_slices_give_a_sound_model(slices, spoil, spoilt):
    slices = [spoil(x) if n in spoilt else x for n, x in enumerate(slices)]
    assert_sound(parafac2.fit(slices, 3), slices)


@pytest.mark.parametrize("n", [0, 1])
def test_a_slice_may_be_all_zero(slices, n):
    slices[n][:] = 0
    assert_sound(parafac2.fit(slices, 3), slices)


def test_weak_components_survive_the_gram_form(planted):
    slices = [x + 1e4 for x in planted(noise=0).slices]
    grams = parafac2.fit([parafac2.Gram.of(x) for x in slices], 3)
    model = parafac2.fit(slices, 3)
    assert_sound(model, slices)
    assert grams.relative_error == pytest.approx(model.relative_error, rel=0.05)


def test_the_form_follows_the_shape():
    shapes = [(13188, 1002), (7, 1002), (90, 1002), (13188, 50000)]
    forms = [takes_gram_form(np.broadcast_to(0.0, shape), 7) for shape in shapes]
    assert forms == [True, False, False, False]


def test_gram_matrices_give_the_direct_result(model, slices):
    grams = parafac2.fit([parafac2.Gram(x.T @ x, rows=len(x)) for x in slices], 3)
    assert_allclose(grams.weights, model.weights, atol=1e-6)
    assert_allclose(grams.scores, model.scores, atol=1e-6)
    for n, x in enumerate(slices):
        assert_allclose(grams.sketch_coefficients(n) @ x.T @ x, model.sketch(n, x), atol=1e-6)


def test_slices_of_indicators_give_the_result_of_any_rotation_of_them(slices):
    random = np.random.default_rng(0)
    marks = [np.eye(rows)[:, random.integers(0, rows, 24)] * slices[1][0] for rows in (4, 7)]
    marks[0][:, 2] = 0
    turns = [np.linalg.qr(random.normal(size=(len(x), len(x)))).Q for x in marks]
    options = {"mask": MASK, "restarts": 0, "max_iterations": 20}
    sparse = parafac2.fit([slices[1], *marks], 3, **options)
    dense = parafac2.fit([slices[1], *map(np.matmul, turns, marks)], 3, **options)
    assert sparse.relative_error == pytest.approx(dense.relative_error, abs=1e-10)
    for n, turn in enumerate(turns, 1):
        assert_allclose(turn @ sparse.basis(n), dense.basis(n), atol=1e-6)


@pytest.mark.parametrize("start", ["svd", "random"])
def test_a_mask_gives_the_fit_of_its_columns(slices, start):
    subset = parafac2.fit([x[:, MASK] for x in slices], 3, start=start)
    for x in slices:
        x[:, ~MASK] *= 1000
    masked = parafac2.fit(slices, 3, mask=MASK, start=start)
    assert masked.relative_error == pytest.approx(subset.relative_error, abs=1e-10)
    assert_allclose(masked.scores[MASK], subset.scores, atol=1e-6)
    assert not masked.scores[~MASK].any()
    for n in range(len(slices)):
        assert_allclose(masked.basis(n), subset.basis(n), atol=1e-6)


def test_folds_share_one_compiled_loop(slices):
    slices[0] = parafac2.Gram.of(slices[0])
    parafac2.fit(slices, 3)
    with jax.no_tracing(True):
        parafac2.fit(slices, 3, mask=MASK, restarts=1, seed=5, tolerance=1e-4)


def test_many_slices_keep_their_order(planted):
    slices = planted(rows=np.random.default_rng(0).integers(3, 40, 200)).slices
    model = parafac2.fit(slices, 3)
    assert_sound(model, slices)
    assert model.relative_error < 0.1


def test_the_inputs_and_the_global_precision_are_untouched(slices):
    copies, before = [x.copy() for x in slices], jax.config.jax_enable_x64
    model = parafac2.fit(slices, 3, mask=MASK)
    assert jax.config.jax_enable_x64 == before
    assert model.scores.dtype == np.float64
    assert_array_equal(np.vstack(slices), np.vstack(copies))


def test_by_default_a_local_minimum_is_left_behind():
    random = np.random.default_rng(2)
    shared, scores = random.normal(size=(3, 3)), random.normal(size=(20, 3))
    slices = [
        np.linalg.qr(random.normal(size=(10, 3))).Q @ shared * random.uniform(0.5, 2, 3) @ scores.T
        for _ in range(8)
    ]
    assert parafac2.fit(slices, 3, restarts=0).relative_error > 1e-3
    assert parafac2.fit(slices, 3).relative_error < 1e-5


def test_the_loop_runs_on_the_cpu_whatever_the_default_device(slices, monkeypatch):
    places, alternate = [], als.alternate

    def watched(stacks, start, *settings):
        places.append({x.device for x in jax.tree.leaves((stacks, start))})
        return alternate(stacks, start, *settings)

    def without_cpu(backend=None):
        return jax.devices("absent") if backend else jax.devices()

    monkeypatch.setattr(als, "alternate", watched)
    with jax.default_device(jax.devices()[-1]):  # stands for a GPU
        parafac2.fit(slices, 3, restarts=0)
    monkeypatch.setattr(jax, "local_devices", without_cpu)
    parafac2.fit(slices, 3, restarts=0)
    assert places == [{jax.devices("cpu")[0]}] * 2
