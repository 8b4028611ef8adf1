import numpy as np
import pytest
from PIL import Image
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import SVR

import odr_jax
from odr_jax.methods.nystroem import fit
from odr_jax.methods.nystroem.fit import Trial, best_process

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(260, 3))
AGES = 40 + 15 * np.sin(POINTS[:, 0]) + 8 * POINTS[:, 1] * POINTS[:, 2] + RANDOM.normal(0, 2, 260)
TRAIN, NEW = np.split(np.arange(260), [200])
GAMMA, NOISE = 0.2, 0.05


def answers(solve, landmarks):
    config = odr_jax.config()
    config.svm.costs, config.svm.epsilons = (4.0,), (0.1,)
    kernel = Nystroem(gamma=GAMMA, n_components=len(landmarks), random_state=0).fit(landmarks)
    trial = Trial(kernel, kernel.transform(POINTS), NOISE, 0)
    head, *_ = solve(config, trial, AGES, TRAIN, NEW[:0])
    return head(trial.features[NEW])


@pytest.mark.parametrize(("landmarks", "years"), [(200, 1e-3), (80, 0.2)])
def test_gpr_is_the_exact_gaussian_process_with_every_landmark_and_near_it_with_few(
    landmarks, years
):
    kernel = RBF(np.sqrt(0.5 / GAMMA), "fixed")
    exact = GaussianProcessRegressor(kernel, alpha=NOISE, normalize_y=True)
    expected = exact.fit(POINTS[TRAIN], AGES[TRAIN]).predict(POINTS[NEW])
    assert np.abs(answers(fit._process, POINTS[:landmarks]) - expected).mean() < years


def test_svr_is_near_libsvm():
    mean, spread = AGES[TRAIN].mean(), AGES[TRAIN].std()
    exact = SVR(gamma=GAMMA, C=4.0, epsilon=0.1).fit(POINTS[TRAIN], (AGES[TRAIN] - mean) / spread)
    expected = mean + spread * exact.predict(POINTS[NEW])
    assert np.abs(answers(fit._support_vectors, POINTS[TRAIN]) - expected).mean() < 0.1


def test_validation_finds_the_noise():
    clean = best_process(POINTS, POINTS[TRAIN], 40 + 10 * np.sin(POINTS[:, 0]), TRAIN, NEW)
    noisy = best_process(POINTS, POINTS[TRAIN], RANDOM.normal(40, 10, 260), TRAIN, NEW)
    assert clean.noise <= 1e-3 < 0.1 <= noisy.noise
    assert clean.error < 0.1


def test_on_walkers_it_beats_the_baseline_says_what_it_is_and_refuses_a_photo(tiny, tmp_path):
    run = odr_jax.train(tiny(method="gpr", nystroem__landmarks=20), tmp_path / "run")
    assert run.metrics["mae"] < 0.95 * run.metrics["baseline_mae"]
    assert run.metrics["nystroem"]["landmarks"] == 20
    assert "Nyström" in repr(run)
    Image.fromarray(RANDOM.integers(0, 256, (128, 88), np.uint8)).save(tmp_path / "photo.png")
    with pytest.raises(odr_jax.InputError, match="does not look like a gait energy image"):
        odr_jax.load(run.folder).predict(tmp_path / "photo.png")
