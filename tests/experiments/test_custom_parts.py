"""A user's own module and objective."""

import dataclasses
import textwrap

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

import odr_jax
from odr_jax import InputError
from odr_jax.experiments.experiment import Study
from odr_jax.methods.network.parts import build_module, build_objective
from odr_jax.training import precision


class Perceptron(nn.Module):
    num_outputs: int
    width: int = 8

    @nn.compact
    def __call__(self, images, train):
        hidden = nn.Dense(self.width)(images.reshape(len(images), -1))
        hidden = nn.BatchNorm(use_running_average=not train, momentum=0.5)(hidden)
        return nn.Dense(self.num_outputs)(nn.Dropout(0.1, deterministic=not train)(hidden))


class RowMeans(nn.Module):
    def __call__(self, images):
        return images.mean(axis=2)


@dataclasses.dataclass
class Absolute:
    unit: float = 30.0

    def num_outputs(self, scale):
        return 1

    def loss(self, outputs, ages, scale):
        return jnp.abs(self.decode(outputs, scale) - ages)

    def decode(self, outputs, scale):
        return self.unit * (1 + outputs[:, 0])


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    return odr_jax.train(tiny(), tmp_path_factory.mktemp("custom"), Perceptron, Absolute()).folder


def test_they_train_save_and_load(run, walkers, read_rows):
    model = odr_jax.load(run, module=Perceptron, objective=Absolute())
    saved = [float(row["predicted_age"]) for row in read_rows(run / "predictions.csv")]
    np.testing.assert_allclose(model.predict(walkers / "GEI").age[1::2], saved, atol=1e-3)
    assert model.params["Dense_1"]["kernel"].shape == (8, 2)
    assert np.any(model.variables["batch_stats"]["BatchNorm_0"]["mean"] != 0)


def test_loading_says_which_is_missing(run):
    with pytest.raises(InputError, match="needs the module Perceptron"):
        odr_jax.load(run)
    with pytest.raises(InputError, match="needs the objective Absolute"):
        odr_jax.load(run, module=Perceptron)
    with pytest.raises(InputError, match="not those that were trained"):
        odr_jax.load(run, module=Perceptron(1, width=9), objective=Absolute())


def test_an_edited_objective_does_not_pass_for_the_finished_run(run, tiny):
    assert odr_jax.train(tiny(), run, Perceptron, Absolute()).metrics["count"] == 30
    with pytest.raises(InputError, match="differs in its module or objective"):
        odr_jax.train(tiny(), run, Perceptron, Absolute(unit=31.0))


def test_a_module_without_num_outputs_gets_a_head(tiny, tmp_path, walkers):
    odr_jax.train(tiny(), tmp_path, module=RowMeans())
    assert odr_jax.load(tmp_path, module=RowMeans()).features(walkers / "GEI").shape == (60, 16)


def test_a_loss_that_is_already_averaged_is_refused_before_training(tiny, tmp_path):
    class Averaged(Absolute):
        def loss(self, outputs, ages, scale):
            return super().loss(outputs, ages, scale).mean()

    with pytest.raises(InputError, match=r"losses should have shape \(3,\), not \(\)"):
        odr_jax.train(tiny(), tmp_path / "run", objective=Averaged())
    assert not (tmp_path / "run").exists()


def test_a_config_file_brings_them_to_the_command_line(odr, tiny_flags, tmp_path, walkers):
    source = """
        import odr_jax

        class Halved(odr_jax.ordinal.ODL):
            def loss(self, outputs, ages, scale):
                return super().loss(outputs, ages, scale) / 2

        def get_config():
            config = odr_jax.config("gait_demo")
            config.objective.custom = Halved()
            return config
    """
    (tmp_path / "mine.py").write_text(textwrap.dedent(source))
    mine, run = f"--config={tmp_path / 'mine.py'}", tmp_path / "run"
    assert odr("train", *tiny_flags, mine, f"--workdir={run}")[0] == 0
    assert "needs the objective Halved" in odr("predict", run, walkers / "GEI")[2]
    assert len(odr("predict", run, walkers / "GEI", mine)[1].splitlines()) == 61


class Unusual(nn.Module):
    num_outputs: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, images):
        hidden = nn.WeightNorm(nn.Dense(4))(images.reshape(len(images), -1))  # "/" in its names
        return self.gain * nn.Dense(self.num_outputs, param_dtype=jnp.bfloat16)(hidden)


def test_unusual_variables_are_saved_and_a_lookalike_module_is_refused(tiny, tmp_path):
    odr_jax.train(tiny(), tmp_path, module=Unusual)
    assert odr_jax.load(tmp_path, Unusual).params["Dense_1"]["kernel"].dtype == jnp.bfloat16
    with pytest.raises(InputError, match="its outputs differ"):
        odr_jax.load(tmp_path, Unusual(1, gain=2.0))


def test_a_subclass_takes_the_configs_values_for_fields_it_leaves_alone():
    class Mine(odr_jax.ordinal.ODL):
        pass

    class Narrow(odr_jax.models.CNN):
        hidden: tuple = (5,)

    assert build_objective({"emd_weight": 3.0}, Mine()).emd_weight == 3
    assert build_objective({"emd_weight": 3.0}, Mine(7.0)).emd_weight == 7
    settings = {"name": "glcnn", "hidden": [9], "filters": [2, 2, 2]}
    module = build_module(settings, Narrow, 4, gender_head=False)
    assert (module.hidden, module.filters) == ((5,), (2, 2, 2))


def test_a_run_of_a_users_code_is_the_same_run_on_a_gpu(tiny, monkeypatch):
    for part, custom in {"network": Perceptron, "objective": Absolute()}.items():
        config, digests = tiny(), []
        config[part].custom = custom
        study = Study(config)
        prepared = study.method.prepare(study.samples)
        for native in (False, True):
            monkeypatch.setattr(precision, "has_native_bfloat16", lambda _, native=native: native)
            digests.append(study.method.other_inputs(prepared, study.final.train))
        assert digests[0] and digests[0] == digests[1]
