import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import odr_jax
from odr_jax.methods.registry import NAMES
from odr_jax.storage import FORMAT_VERSION

HERE = Path(__file__).parent
FORMATS = [HERE / f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]
STORED = sorted(str(file.relative_to(HERE)) for file in HERE.glob("format-*/*.json"))


def test_every_method_is_stored_in_the_present_format():
    assert {file.stem for file in FORMATS[-1].glob("*.json")} == set(NAMES)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_answers_as_it_did(name):
    file = HERE / name
    stored = json.loads(file.read_text())
    answers = odr_jax.load(file.with_suffix("")).predict(file.parent / stored["inputs"]).arrays()
    for column, expected in stored["answers"].items():
        np.testing.assert_allclose(answers[column], expected, atol=1e-3, err_msg=column)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_run_carries_on(folder, tmp_path):
    run = shutil.copytree(folder / "network", tmp_path / "run")
    before = json.loads((run / "metrics.json").read_text())["history"]
    config = odr_jax.config(run / "config.json")
    config.data.path, config.train.epochs = folder / "simulated/walkers.csv", len(before) + 1
    assert odr_jax.train(config, run).metrics["history"][:-1] == before


def test_a_newer_format_is_refused(tmp_path):
    card = shutil.copytree(FORMATS[-1] / "random", tmp_path / "model") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format_version": 99}))
    with pytest.raises(odr_jax.InputError, match=r"format version 99.*Upgrade odr-jax"):
        odr_jax.load(card.parent)
