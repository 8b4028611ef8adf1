import contextlib
import os
from pathlib import Path

import nbclient
import nbformat
import pytest
from jupyter_client import KernelManager
from nbformat.v4 import new_code_cell

ROOT = Path(__file__).parents[1]
SMALLER = {
    "simulated_subjects = 600": "simulated_subjects = 260",
    "epochs = 10": "epochs = 2",
    "epochs = 16": "epochs = 3",
    "config.network.filters = (8, 16, 32)": "config.network.filters = (4, 4, 4)",
    "SUBJECTS, EPOCHS = 1000, 8": "SUBJECTS, EPOCHS = 80, 3",
    "filters=(8, 16, 32)": "filters=(8,), kernel_sizes=(3,)",
}


@contextlib.contextmanager
def started_kernel(folder):
    manager = KernelManager()
    settings = {
        "TMPDIR": str(folder),
        "OMP_NUM_THREADS": "1",
        "XLA_FLAGS": "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true",
        "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    manager.start_kernel(cwd=ROOT, env=os.environ | settings)
    try:
        yield manager
    finally:
        manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    """One for most notebooks, so that imports and compilations are paid for once."""
    with started_kernel(tmp_path_factory.mktemp("notebooks")) as manager:
        yield manager


@pytest.fixture
def kernel(path, request, tmp_path):
    """The number of devices can be set only before JAX starts, so that takes a fresh kernel."""
    if "jax_num_cpu_devices" in path.read_text("utf-8"):
        with started_kernel(tmp_path) as manager:
            yield manager
    else:
        yield request.getfixturevalue("shared_kernel")


def smaller(source):
    for large, small in SMALLER.items():
        source = source.replace(large, small)
    return source


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_every_cell_runs_twice_and_draws_its_plot_each_time(path, kernel):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "clear the outputs before you commit"
    twice = [new_code_cell(smaller(cell.source)) for cell in code for _ in range(2)]
    notebook.cells = [new_code_cell("%reset -f"), *twice]
    cells = nbclient.execute(notebook, km=kernel).cells[1:]
    plots = [sum("image/png" in out.get("data", {}) for out in cell.outputs) for cell in cells]
    assert plots[::2] == plots[1::2]
    assert max(plots) == 1
