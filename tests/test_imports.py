import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"kernels"},
    {"ordinal", "models", "parafac2", "features", "simulation"},
    {"inputs"},
    {"data"},
    {"training", "evaluation"},
    {"figures"},
    {"methods"},
    {"configuration"},
    {"experiments"},
    {"cli"},
]


def test_imports_point_one_way():
    level = {package: place for place, layer in enumerate(LAYERS) for package in layer}
    for package in level:
        for file in (ROOT / "odr_jax" / package).rglob("*.py"):
            nodes = [
                n for n in ast.walk(ast.parse(file.read_bytes())) if isinstance(n, ast.ImportFrom)
            ]
            paths = [
                f"{node.module}.{name.name}".split(".") for node in nodes for name in node.names
            ]
            used = {path[1] for path in paths if path[0] == "odr_jax"} - {package}
            assert all(level.get(other, -1) < level[package] for other in used), file


def test_prediction_and_the_core_need_neither_tfds_nor_ml_collections(tiny_run, walkers):
    script = f"""
import sys
sys.modules["tensorflow_datasets"] = sys.modules["ml_collections"] = None
import odr_jax.experiments.timing, odr_jax.parafac2, odr_jax.training.loop
from jax._src import xla_bridge
assert not xla_bridge.backends_are_initialized()
print(len(odr_jax.load({str(tiny_run)!r}).predict({str(walkers / "GEI")!r})))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "60\n", done.stderr


def test_the_methods_without_a_network_predict_without_jax():
    specs = ", ".join(f"odr_jax.methods.{name}.spec" for name in ("ridge", "linear", "nystroem"))
    script = f"import sys; sys.modules['jax'] = None; import odr_jax.experiments.scoring, {specs}"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_the_ridge_trains_on_geis_without_jax_or_scikit_learn(walkers, tmp_path):
    script = f"""
import sys, odr_jax.figures.report
odr_jax.figures.report._draw = lambda *_: None
config = odr_jax.config("gait_demo")
config.method, config.data.path = "ridge", {str(walkers)!r}
odr_jax.train(config, {str(tmp_path / "run")!r})
assert not {{"jax", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
