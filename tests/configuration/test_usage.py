import dataclasses
import json

import pytest

import odr_jax
from odr_jax import configs, registry
from odr_jax.configuration.fields import FIELDS
from odr_jax.configuration.loading import overridden
from odr_jax.configuration.usage import traits, used_settings
from odr_jax.data import Dataset, Sample
from odr_jax.inputs import Input
from odr_jax.ordinal import ODL


def config_of(name, **fields):
    typed = {field.replace("__", "."): value for field, value in fields.items()}
    return overridden(odr_jax.config(name), {"data.path": "somewhere"} | typed)


def data_of(modality, parts=("",)):
    return Dataset.from_samples(Sample("", {modality: Input("x")}, part=part) for part in parts)


def sections(used):
    return {name.partition(".")[0] for name in used}


def test_a_network_lists_nothing_of_other_methods_protocols_or_optimisers():
    used = used_settings(odr_jax.config("gait_demo"))
    assert json.loads(json.dumps(used)) == used
    assert sections(used).isdisjoint({"svm", "parafac2", "ridge", "nystroem", "weights", "sweep"})
    unused = {"protocol.folds", "data.alignment", "optimizer.decay_epochs", "objective.mean_weight"}
    assert unused.isdisjoint(used)
    assert (used["network.hidden"], used["objective.emd_weight"]) == ([256, 256], 10)
    assert {"protocol.test_fraction", "optimizer.beta2", "data.simulated_subjects"} <= used.keys()


def test_a_users_loss_is_listed_by_its_own_fields():
    @dataclasses.dataclass(frozen=True)
    class Focal(ODL):
        gamma: float = 2.0

    config = odr_jax.config("gait_demo")
    config.objective.custom = Focal(gamma=3.0)
    used = used_settings(config)
    assert (used["objective.gamma"], "objective.name" in used) == (3, False)


@pytest.mark.parametrize(
    ("config", "dataset", "weights"),
    [
        (config_of("bimodal_best"), None, {"siglip", "dinov2", "whisper", "wav2vec2"}),
        (config_of("bimodal_best"), data_of("speech"), {"whisper", "wav2vec2"}),
        (config_of("bimodal_best", data__modalities="face"), None, {"siglip", "dinov2"}),
        (config_of("fgnet_ridge"), None, set()),
        (config_of("morph2"), None, {"vgg16"}),
        (config_of("morph2", network__pretrained="false"), None, set()),
        (config_of("morph2", train__init_from="run"), None, set()),
    ],
)
def test_only_weights_that_are_loaded_are_listed(config, dataset, weights):
    used = used_settings(config, dataset)
    assert {name for name in registry.WEIGHTS if f"weights.{name}" in used} == weights


@pytest.mark.parametrize(
    ("fields", "parts", "expected"),
    [
        ({}, [""], {"name", "own_split", "folds", "validation_fraction"}),
        ({}, ["train", "test"], {"own_split", "validation_fraction"}),
        ({"protocol__name": "hold_out"}, [""], {"name", "test_fraction", "validation_fraction"}),
        ({"protocol__name": "hold_out"}, ["validation", "test"], {"name"}),
        (
            {"protocol__name": "leave_one_out"},
            ["test"],
            {"name", "own_split", "validation_fraction"},
        ),
    ],
)
def test_the_protocols_fields_are_those_of_the_one_that_runs(fields, parts, expected):
    used = used_settings(config_of("bimodal_best", **fields), data_of("face", parts))
    listed = {name.removeprefix("protocol.") for name in used if name.startswith("protocol.")}
    assert listed == expected | {"seed"}


def test_every_need_is_a_trait_that_some_run_has():
    runs = [
        *map(config_of, configs.names()),
        *(config_of("bimodal_parafac2", method=method) for method in registry.METHODS),
        config_of("bimodal_parafac2", svm__years="regression", data__noise="hum.wav"),
        odr_jax.config("gait_demo"),
    ]
    marked = data_of("face", ["test"])
    found = {trait for run in runs for data in (None, marked) for trait in traits(run, data)}
    assert {need for field in FIELDS.values() for need in field.needs.split()} <= found
