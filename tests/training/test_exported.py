"""One picture is answered from an export in the cache, in a process that never imports Flax."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import odr_jax
from odr_jax.methods.network import exported

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 16, 12, 1), np.uint8)


def test_an_export_answers_as_the_network_does_and_is_rebuilt_if_damaged(
    tiny_run, tmp_path, monkeypatch
):
    monkeypatch.setenv("ODR_CACHE", str(tmp_path))
    model = odr_jax.load(tiny_run)
    expected = model.spec.predict(model.variables, {"gei": PIXELS})
    for _ in range(2):
        found = exported.predict_step(model.spec)(jax.device_get(model.variables), PIXELS)
        jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-5), found, expected)
        (file,) = (tmp_path / "exported").iterdir()
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])


def test_a_second_process_does_without_flax(tiny_run, walkers, tmp_path):
    picture = walkers / "GEI/00000001.png"
    script = "import odr_jax, sys; age = odr_jax.load(sys.argv[1]).predict(sys.argv[2]).age[0]"
    command = [sys.executable, "-c", f"{script}; print(age, 'flax' in sys.modules)"]
    env = os.environ | {"ODR_CACHE": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    for imports_flax in ("True", "False"):
        output = subprocess.check_output([*command, tiny_run, picture], env=env, text=True)
        age, imported = output.split()
        assert imported == imports_flax
        assert float(age) == pytest.approx(odr_jax.load(tiny_run).predict(picture).age[0])
