import subprocess
import sys
from pathlib import Path

import pytest

import odr_jax
from odr_jax import InputError, configs
from odr_jax.configuration.checking import checked
from odr_jax.configuration.loading import overridden


@pytest.mark.parametrize("name", configs.names())
def test_built_in_configs_pass_their_checks(name):
    assert checked(odr_jax.config(name)).to_dict() == odr_jax.config(name).to_dict()


def test_oulp_age_is_the_papers_recipe():
    config = odr_jax.config("oulp_age")
    assert dict(config.optimizer) == {
        "name": "adam",
        "learning_rate": 1e-4,
        "schedule": "constant",
        "beta1": 0.5,
        "beta2": 0.999,
        "weight_decay": 1e-5,
    }
    assert (config.train.epochs, config.train.batch_size, config.train.select) == (300, 300, "last")
    assert (config.objective.emd_weight, config.protocol.validation_fraction) == (10, 0)
    assert config.data.image_size == (128, 88)
    assert not any(config.augment.values())
    assert not config.network.gender_head
    assert odr_jax.config("oulp_age_gender").network.gender_head


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("data.path", "some/where", "some/where"),
        ("scale.oldest", "80", 80.0),
        ("data.age_intervals", "(8, 11.5, 16)", (8, 11.5, 16)),
        ("data.image_size", "64x44", (64, 44)),
        ("data.modalities", "['face', 'speech']", ("face", "speech")),
        ("network.hidden", "512", (512,)),
        ("augment.mirror", "True", True),
        ("data.simulated_subjects", "None", None),
    ],
)
def test_overrides(name, text, value):
    assert overridden(odr_jax.config("gait_demo"), {name: text})[name] == value


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train.epoch", "3", "Did you mean train.epochs?"),
        ("learning_rate", "1", "Did you mean optimizer.learning_rate?"),
        ("train.epochs", "2.5", "takes a whole number"),
        ("train.batch_size", "0", "must be at least 1"),
        ("optimizer.learning_rate", "nan", "must be above 0"),
        ("train.parallel", "vmap", "must be jit or pmap"),
        ("data.age_intervals", "30,20", "rising ages"),
    ],
)
def test_bad_overrides(name, text, message):
    with pytest.raises(InputError, match=message):
        overridden(odr_jax.config("gait_demo"), {name: text})


def test_a_misspelt_name_and_a_faulty_file(tmp_path):
    with pytest.raises(InputError, match="Did you mean gait_demo"):
        odr_jax.config("gait-demo")
    (tmp_path / "mine.py").write_text("def get_config():\n    return 1 / 0\n")
    with pytest.raises(InputError, match=r"mine\.py, line 2: ZeroDivisionError"):
        odr_jax.config(tmp_path / "mine.py")


def test_a_runs_config_can_be_used_again(tiny, tiny_run):
    assert odr_jax.config(tiny_run / "config.json").to_dict() == tiny().to_dict()


def test_python_values_are_taken_as_they_come():
    config = odr_jax.config()
    config.data.path, config.data.image_size, config.scale.step = Path("a"), [32, 32], 5
    config = checked(config)
    assert (config.data.path, config.data.image_size, config.scale.step) == ("a", (32, 32), 5.0)


def test_a_config_error_does_not_wait_for_jax():
    script = (
        "import sys; from odr_jax.cli import main;"
        "assert main(['train', '--config=utkface', '--config.sed=1', '--workdir=x']) == 1;"
        "assert 'jax' not in sys.modules"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).returncode
        == 0
    )
