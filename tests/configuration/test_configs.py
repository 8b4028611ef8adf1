import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_collections import ConfigDict

import odr_jax
from odr_jax import InputError, configs
from odr_jax.configuration.checking import checked
from odr_jax.configuration.fields import FIELDS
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
        "decay_epochs": 15,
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


@pytest.mark.parametrize("name", ["oulp_age_vgg16", "ou_mvlp_vgg16", "morph2"])
def test_the_vgg16_configs_have_the_papers_recipe(name):
    config = odr_jax.config(name)
    optimizer, network = config.optimizer, config.network
    assert (optimizer.name, optimizer.learning_rate, optimizer.weight_decay) == ("sgd", 1e-4, 1e-4)
    assert (optimizer.schedule, optimizer.decay_epochs) == ("step", 15)
    assert (config.train.epochs, config.train.batch_size) == (100, 300)
    assert (network.name, network.pretrained, network.precision) == ("vgg16", True, "float32")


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


def test_numpy_numbers_in_lists_are_taken_too():
    config = odr_jax.config()
    config.network.hidden = list(2 ** np.arange(3, 5))
    assert json.dumps(checked(config).network.hidden) == "[8, 16]"


def test_a_tied_field_follows_an_override_and_the_base_stays(tmp_path):
    (tmp_path / "tied.py").write_text(
        "import odr_jax\ndef get_config():\n    config = odr_jax.config()\n"
        "    config.optimizer.decay_epochs = config.train.get_ref('epochs') // 2\n"
        "    return config\n"
    )
    base = odr_jax.config(tmp_path / "tied.py")
    assert overridden(base, {"train.epochs": "40"}).optimizer.decay_epochs == 20
    assert base.optimizer.decay_epochs == 5
    with pytest.raises(InputError, match="decay_epochs must be at least 1"):
        overridden(base, {"train.epochs": "1"})


def test_a_misspelt_field_in_a_file_gets_a_short_message(tmp_path):
    (tmp_path / "typo.py").write_text(
        "import odr_jax\ndef get_config():\n    odr_jax.config().train.epoch = 3\n"
    )
    with pytest.raises(
        InputError, match=r'line 3: The config has no field epoch there. Did.*"epochs'
    ):
        odr_jax.config(tmp_path / "typo.py")


def test_no_field_is_hidden_by_a_method_of_the_config():
    assert {key for name in FIELDS for key in name.split(".")}.isdisjoint(dir(ConfigDict))


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("objective.emd_weight", "0,1,10", (0, 1, 10)),
        ("objective.name", "['odl', 'mae']", ("odl", "mae")),
        ("data.image_size", "32x32, 64x44", ((32, 32), (64, 44))),
        ("network.hidden", "(8,8),(16)", ((8, 8), (16,))),
        ("network.hidden", "(8,8)", ((8, 8),)),
        ("scale.oldest", "none,80", (None, 80)),
    ],
)
def test_values_to_sweep(name, text, values):
    assert overridden(odr_jax.config(), {f"sweep.{name}": text}).sweep.grid == ((name, values),)


def test_one_value_takes_a_field_out_of_the_sweep():
    lists = {"sweep.train.epochs": "1,2", "sweep.scale.step": "1,2", "sweep.seeds": "0,1"}
    config = overridden(overridden(odr_jax.config(), lists), {"train.epochs": "7", "seed": "4"})
    assert (config.sweep.grid, config.sweep.seeds) == ((("scale.step", (1, 2)),), None)


def test_a_config_error_does_not_wait_for_jax(walkers):
    train = "train --workdir=x --config=utkface"
    commands = [
        f"{train} --config.sed=1",
        train,
        f"{train} --config.data.path=nowhere",
        f"{train} --config.data.path=. --config.data.layout=utk",
        f"{train} --config.data.path=. --config.scale.youngest=9 --config.scale.oldest=3",
        f"{train} --config.data.path=. --config.sweep.protocol.validation_fraction=0.1,0",
        f"reproduce gait-3 --workdir=x --data={walkers} --rows=vg",
    ]
    script = (
        "import sys; from odr_jax.cli import main;"
        f"assert all(main(command.split()) == 1 for command in {commands});"
        "assert 'jax' not in sys.modules"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).returncode
        == 0
    )


@pytest.mark.parametrize("name", configs.names())
def test_a_config_that_cross_validates_respects_the_datas_own_split(name):
    protocol = odr_jax.config(name).protocol
    assert protocol.own_split == (protocol.name != "hold_out")


@pytest.mark.parametrize(
    ("typed", "own_split"),
    [
        ({"protocol.folds": "3"}, True),
        ({"protocol.name": "k_fold"}, False),
        ({"sweep.protocol.name": "k_fold,leave_one_out"}, False),
        ({"protocol.name": "k_fold", "protocol.own_split": "true"}, True),
    ],
)
def test_a_protocol_that_is_typed_is_the_one_that_runs(typed, own_split):
    assert overridden(odr_jax.config("bimodal_best"), typed).protocol.own_split is own_split


def test_only_the_papers_recipes_add_its_most_chosen_cost():
    with_eight = {name for name in configs.names() if 8 in odr_jax.config(name).svm.costs}
    assert with_eight == {"nist_parafac2", "tcdsa_parafac2"}
