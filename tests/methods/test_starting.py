import flax.linen as nn
import numpy as np
import pytest

import odr_jax
from odr_jax.training import optimizers

STILL = {"optimizer__learning_rate": 1e-12, "train__epochs": 1}


class Flat(nn.Module):
    num_outputs: int

    @nn.compact
    def __call__(self, images):
        return nn.Dense(self.num_outputs)(nn.Dense(4)(images.reshape(len(images), -1)))


def test_another_age_range_keeps_the_classifiers_that_it_shares(quick, tiny_run, walkers, tmp_path):
    config = quick(
        train__init_from=tiny_run,
        network__name="glcnn",
        scale__youngest=20,
        scale__oldest=110,
        **STILL,
    )
    old, new = odr_jax.load(tiny_run), odr_jax.load(odr_jax.train(config, tmp_path).folder)
    _, theirs, ours = np.intersect1d(
        old.scale.thresholds, new.scale.thresholds, return_indices=True
    )
    assert 10 < len(ours) < new.scale.count - 1
    before, after = (model.outputs(walkers / "GEI") for model in (old, new))
    np.testing.assert_allclose(after[:, ours], before[:, theirs], atol=1e-5)
    np.testing.assert_allclose(after[:, -1], before[:, -1], atol=1e-5)


def test_another_objective_keeps_all_but_the_last_layer(quick, tiny_run, walkers, tmp_path):
    config = quick(
        train__init_from=tiny_run, network__name="glcnn", objective__name="coral", **STILL
    )
    old, new = odr_jax.load(tiny_run), odr_jax.load(odr_jax.train(config, tmp_path).folder)
    np.testing.assert_allclose(*(m.features(walkers / "GEI") for m in (old, new)), atol=1e-5)
    assert new.outputs(walkers / "GEI").shape == (60, new.scale.count - 1)


def test_a_users_module_keeps_its_gender_output(quick, walkers, tmp_path):
    old = odr_jax.train(quick(), tmp_path / "old", module=Flat).folder
    config = quick(train__init_from=old, scale__youngest=20, **STILL)
    new = odr_jax.train(config, tmp_path / "new", module=Flat).folder
    scores = (odr_jax.load(run, Flat).predict(walkers / "GEI").gender_score for run in (old, new))
    np.testing.assert_allclose(*scores, atol=1e-5)


def test_what_cannot_be_fine_tuned_is_named(quick, tiny_run, fusion_run, tmp_path):
    for changes, message in [
        ({"train__init_from": tiny_run, "network__hidden": 8}, r"hidden is \[16\] there and \[8\]"),
        ({"train__init_from": fusion_run}, "parafac2 model, not a network"),
        ({"train__init_from": tmp_path}, "not a run folder"),
    ]:
        with pytest.raises(odr_jax.InputError, match=message):
            odr_jax.train(quick(network__name="glcnn", **changes), tmp_path / "run")


def test_sgd_with_step_decay_by_hand():
    sgd = optimizers.optimizer("sgd", optimizers.schedule("step", 1.0, 9, 2), 0.9, 0, 0.5)
    weight, steps = np.array(2.0), []
    state = sgd.init(weight)
    for _ in range(3):  # the weight is held still, so the gradient with decay stays 1 + 0.5 × 2
        step, state = sgd.update(np.array(1.0), state, weight)
        steps.append(float(step))
    assert steps == pytest.approx([-2, -3.8, -0.542])
