import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import odr_jax
from odr_jax.data.arguments import from_inputs
from odr_jax.registry import METHODS
from odr_jax.storage import FORMAT_VERSION

HERE = Path(__file__).parent
FORMATS = [HERE / f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]
STORED = sorted(str(file.relative_to(HERE)) for file in HERE.glob("format-*/*.json"))


def test_every_method_is_stored_in_the_present_format():
    assert {file.stem for file in FORMATS[-1].glob("*.json")} == set(METHODS)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_answers_as_it_did(name):
    file = HERE / name
    stored = json.loads(file.read_text())
    model = odr_jax.load(file.with_suffix(""))
    # Unscreened, since the voice of the earlier formats is a hum.
    answers = model.answer(from_inputs(model.modalities, file.parent / stored["inputs"])).arrays()
    for column, expected in stored["answers"].items():
        np.testing.assert_allclose(
            answers[column], np.array(expected, float), atol=1e-3, err_msg=column
        )


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_run_carries_on(folder, tmp_path):
    run = shutil.copytree(folder / "network", tmp_path / "run")
    before = json.loads((run / "metrics.json").read_text())["history"]
    config = odr_jax.config(run / "config.json")
    config.data.path, config.train.epochs = folder / "simulated/walkers.csv", len(before) + 1
    assert odr_jax.train(config, run).metrics["history"][:-1] == before


def test_an_interrupted_run_of_format_2_ends_as_its_unbroken_twin_did(tmp_path, capsys):
    run = shutil.copytree(HERE / "format-2/interrupted", tmp_path / "run")
    config = odr_jax.config(run / "config.json")
    config.data.path = HERE / "format-2/simulated/walkers.csv"
    losses = [epoch["loss"] for epoch in odr_jax.train(config, run).metrics["history"]]
    assert "Resuming from step 4" in capsys.readouterr().err
    assert losses == pytest.approx(json.loads((run / "unbroken.json").read_text())["loss"], 1e-4)


def test_an_instance_that_took_the_configs_values_in_format_2_still_loads():
    class Wide(odr_jax.models.CNN):
        pass

    class Mine(odr_jax.ordinal.ODL):
        pass

    model = odr_jax.load(HERE / "format-2/own-parts", Wide(1), Mine(7.0))
    expected = json.loads((HERE / "format-2/own-parts/answers.json").read_text())["outputs"]
    np.testing.assert_allclose(
        model.outputs(HERE / "format-2/simulated/1.png")[0], expected, atol=1e-4
    )


def test_a_run_of_format_1_counts_as_having_the_newer_fields_at_their_defaults(tmp_path):
    run = shutil.copytree(HERE / "format-1/network", tmp_path / "run")
    config = odr_jax.config(run / "config.json")
    config.data.path = HERE / "format-1/simulated/walkers.csv"
    config.network.precision = "bfloat16"
    with pytest.raises(odr_jax.InputError, match="precision was auto and is now bfloat16"):
        odr_jax.train(config, run)
    config.network.precision, before = "float32", json.loads((run / "metrics.json").read_text())
    assert odr_jax.train(config, run).metrics["mae"] == before["mae"]
    config.train.init_from = HERE / "format-2/network"
    with pytest.raises(odr_jax.InputError, match="init_from was None"):
        odr_jax.train(config, run)


def test_a_newer_format_is_refused(tmp_path):
    card = shutil.copytree(FORMATS[-1] / "random", tmp_path / "model") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format_version": 99}))
    with pytest.raises(odr_jax.InputError, match=r"format version 99.*Upgrade odr-jax"):
        odr_jax.load(card.parent)
